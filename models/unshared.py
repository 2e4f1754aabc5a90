"""A team in which every agent has weights of its own."""

import torch
from torch import Tensor, nn

from models.network import Inputs, Network, Output
from models.team import TeamNetwork


class UnsharedNetwork(Network):
    """A `TeamNetwork` for each of `agents` slots. In a larger team, slot i borrows network i modulo `agents`."""

    def __init__(self, agents: int, width: int = 64, heads: int = 2, rounds: int = 1, seed: int | None = 0) -> None:
        super().__init__()
        self.architecture = {"kind": "unshared", "agents": agents, "width": width, "heads": heads, "rounds": rounds}
        seeds = [None if seed is None else seed + slot for slot in range(agents)]
        self.members = nn.ModuleList(TeamNetwork(width, heads, rounds, member_seed) for member_seed in seeds)

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        alive = inputs["alive"]
        owner = torch.arange(alive.shape[1], device=alive.device) % len(self.members)
        masks = [owner == index for index in range(len(self.members))]
        outputs = [member(inputs, attention, only=mask) for member, mask in zip(self.members, masks, strict=True)]

        def merged(parts: tuple[Tensor, ...]) -> Tensor:  # in every field, the agent is the last axis but one
            return torch.stack([part * mask[:, None] for part, mask in zip(parts, masks, strict=True)]).sum(0)

        return Output(*(merged(parts) for parts in zip(*outputs, strict=True) if parts[0] is not None))
