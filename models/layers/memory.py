"""What an agent remembers within an episode."""

import torch
from torch import Tensor, nn

from models.layers.basic import linear


class Memory(nn.Module):
    """A gated recurrent unit, whose state is added to the hidden state, so that what needs no memory learns as fast."""

    def __init__(self, width: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.from_input = linear(width, 3 * width, generator, gain=1)
        self.from_state = linear(width, 3 * width, generator, gain=1)

    def forward(
        self, hidden: Tensor, state: Tensor, alive: Tensor, remembers: Tensor, waiting: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Run S sequences of T steps: hidden [S · T, N, W] and state [S, N, W] -> the same shapes.

        `alive` and `remembers` are bool [S · T, N]. Where `remembers` is false, a step starts from a blank state.
        An agent that is `waiting` for its turn keeps its state as it is.
        """
        sequences = state.shape[0]  # unlike `len`, this leaves the size free in a traced graph
        steps = 1 if hidden.shape[0] == sequences else len(hidden) // sequences

        def by_step(tensor: Tensor) -> tuple[Tensor, ...]:
            return tensor.unflatten(0, (sequences, steps)).unbind(1)

        states, moving = [], alive if waiting is None else alive & ~waiting
        for inputs, keeps, moves in zip(
            *map(by_step, (self.from_input(hidden), alive & remembers, moving)), strict=True
        ):
            state = torch.where(keeps[..., None], state, 0)
            (reset, update, fresh), recalled = inputs.chunk(3, dim=-1), self.from_state(state).chunk(3, dim=-1)
            candidate = (fresh + (reset + recalled[0]).sigmoid() * recalled[2]).tanh()
            state = torch.where(moves[..., None], torch.lerp(candidate, state, (update + recalled[1]).sigmoid()), state)
            states.append(state)
        return (hidden + torch.stack(states, dim=1).flatten(0, 1)).relu(), state
