"""A team in which every agent has weights of its own."""

from typing import Any

import torch
from torch import Tensor, nn

from models.kinds import TeamNetwork
from models.network import Inputs, Network, Output


class UnsharedNetwork(Network):
    """A `TeamNetwork` for each of `agents` slots. In a larger team, slot i borrows network i modulo `agents`."""

    def __init__(
        self, agents: int, width: int = 64, heads: int = 2, rounds: int = 1, seed: int | None = 0, **options: Any
    ) -> None:
        super().__init__()
        seeds = [None if seed is None else seed + slot for slot in range(agents)]
        members = [TeamNetwork(width, heads, rounds, member_seed, **options) for member_seed in seeds]
        self.members: Any = nn.ModuleList(members)
        self.architecture = members[0].architecture | {"kind": "unshared", "agents": agents}
        self.choices, self.continuous, self.memory_size = (
            members[0].choices,
            members[0].continuous,
            members[0].memory_size,
        )

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        alive = inputs["alive"]
        owner = torch.arange(alive.shape[1], device=alive.device) % len(self.members)
        masks = [owner == index for index in range(len(self.members))]
        outputs = [member(inputs, attention, only=mask) for member, mask in zip(self.members, masks, strict=True)]

        def merged(parts: tuple[Tensor, ...]) -> Tensor:  # in every field, the agent is the last axis but one
            return torch.stack([part * mask[:, None] for part, mask in zip(parts, masks, strict=True)]).sum(0)

        fields: list[Any] = [None if parts[0] is None else merged(parts) for parts in zip(*outputs, strict=True)]
        return Output(*fields)

    def make_uniform(self, side: str) -> None:
        for member in self.members:
            member.make_uniform(side)
