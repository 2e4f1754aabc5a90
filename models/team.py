"""The default network: each agent attends to its opponents and teammates by their geometry relative to itself."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from models.fused.blocks import Decide, Living, Look
from models.geometry import FEATURES, own_features, poses, stacked
from models.layers.attention import KEY_WIDTH, MessageRound, PairAttention, visible_opponents, visible_teammates
from models.layers.memory import Memory
from models.network import NUM_ACTIONS, Inputs, Network, Output, linear, seeded


class TeamNetwork(Network):
    """One set of weights for a team of any size. The dead are not seen, and their outputs are zero.

    The first round looks at geometry. Each further round passes messages between teammates. On a CPU, a `width`
    that is a multiple of 16 runs on compiled kernels. With `seed=None` the weights start at zero, ready to be loaded.
    With `pooling="mean"`, every attention is uniform.
    """

    def __init__(
        self,
        width: int = 64,
        heads: int = 2,
        rounds: int = 1,
        seed: int | None = 0,
        *,
        pooling: str = "attention",
        recurrent: bool = False,
    ) -> None:
        super().__init__()
        self.architecture = {"kind": "team", "width": width, "heads": heads, "rounds": rounds}
        self.architecture |= {"pooling": pooling, "recurrent": recurrent}
        generator, own_width = seeded(seed), KEY_WIDTH * math.ceil(width / 2 / KEY_WIDTH)
        self.encoder = linear(FEATURES, own_width, generator)
        self.opponents = PairAttention(own_width, heads, generator)
        self.teammates = PairAttention(own_width, heads, generator)
        self.mix = linear(own_width + 2 * heads * KEY_WIDTH, width, generator)
        self.rounds = nn.ModuleList(MessageRound(width, heads, generator) for _ in range(rounds - 1))
        self.last = linear(width, width, generator)
        self.head = linear(width, NUM_ACTIONS + 2, generator, gain=0.01)
        self.memory, self.memory_size = Memory(width, generator) if recurrent else None, width * recurrent
        if pooling == "mean":
            self.make_uniform("teammates")
            self.make_uniform("opponents")

    def forward(self, inputs: Inputs, attention: bool = False, only: Tensor | None = None) -> Output:
        """`only` (bool [N]) says that the other agents' outputs will not be read."""
        weight = self.last.weight
        if weight.is_cpu and weight.dtype == torch.float32 and len(weight) % KEY_WIDTH == 0:
            return self._fused(inputs, attention, only)
        return self.plain(inputs, attention)

    def plain(self, inputs: Inputs, attention: bool = False) -> Output:
        """The reference, and the GPU's path: no shape depends on the data, so nothing has to wait for it."""
        alive = inputs["alive"]
        me, rivals = poses(inputs["own"]), poses(inputs["opponents"])
        sees_team, sees_rivals = visible_teammates(inputs), visible_opponents(inputs)
        counts = (visible.sum(-1).to(me.dtype) for visible in (sees_team, sees_rivals))

        own = self.encoder(stacked(own_features(me.unbind(-1), inputs["time_left"][:, None], *counts))).relu()
        from_rivals, on_rivals = self.opponents(own, me, rivals, sees_rivals)
        from_team, on_team = self.teammates(own, me, me, sees_team)
        hidden = self.mix(torch.cat([own, from_rivals, from_team], dim=-1)).relu()
        hidden, later, memory = self._deliberate(hidden, inputs)
        outputs = self.head(self.last(hidden).relu()) * alive[..., None]
        return _output(outputs, (on_rivals, on_team, *later) if attention else (), memory)

    def make_uniform(self, side: str) -> None:
        layers: list[Any] = [self.teammates, *self.rounds] if side == "teammates" else [self.opponents]
        for layer in layers:
            layer.make_uniform()

    def _deliberate(self, hidden: Tensor, inputs: Inputs) -> tuple[Tensor, list[Tensor], Tensor | None]:
        """The further rounds and the memory: new hidden states, each round's attention, and the new memory."""
        attention = []
        for message_round in self.rounds:
            hidden, weights = message_round(hidden, visible_teammates(inputs))
            attention.append(weights)
        memory = None
        if self.memory:
            hidden, memory = self.memory(hidden, inputs["memory"], inputs["alive"], inputs.get("remembers"))
        return hidden, attention, memory

    def _fused(self, inputs: Inputs, attention: bool, only: Tensor | None) -> Output:
        rivals, team = self.opponents, self.teammates
        living = Living(inputs, None if self.rounds else only)
        hidden = Look.apply(living, *_weights(self.encoder, rivals.query, rivals.key, team.query, team.key, self.mix))
        later: list[Tensor] = []
        memory = None
        if self.rounds or self.memory:
            hidden, later, memory = self._deliberate(living.unpack(hidden), inputs)
            hidden = living.pack(hidden)
        outputs = Decide.apply(living, hidden, *_weights(self.last, self.head)).permute(1, 2, 0)
        return _output(outputs, (*living.attention(), *later) if attention else (), memory)


def _weights(*layers: nn.Linear) -> list[Tensor]:
    return [parameter for layer in layers for parameter in (layer.weight, layer.bias)]


def _output(outputs: Tensor, attention: tuple[Tensor, ...], memory: Tensor | None) -> Output:
    """`attention` is empty, or holds the opponents' weights and then the team's for each round."""
    logits, values = outputs.movedim(-1, 0).split([NUM_ACTIONS, 2])  # this way round, no gradient needs transposing
    logits, values = logits.movedim(0, -1), values.movedim(0, -1)
    if not attention:
        return Output(logits, values, memory=memory)
    return Output(logits, values, torch.stack(attention[1:], dim=1), attention[0][:, None], memory)
