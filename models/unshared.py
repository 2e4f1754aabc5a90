"""A team in which every agent has a network of its own, in a game that gives rows by entity."""

from typing import Any

import torch
from torch import Tensor, nn

from models.architecture import Architecture
from models.entity import EntityNetwork
from models.network import Inputs, Network, Output
from models.route import allow_kernels


class UnsharedNetwork(Network):
    """In a larger team, slot i borrows network i modulo their number.

    Such a game shows an agent all that its teammates see, so each network works out their messages by itself.
    """

    def __init__(self, architecture: Architecture, seed: int | None = 0) -> None:
        super().__init__()
        seeds = [None if seed is None else seed + slot for slot in range(architecture.agents)]
        self.members: Any = nn.ModuleList(EntityNetwork(architecture.replace(unshared=False), each) for each in seeds)
        self.architecture, self.choices, self.continuous = architecture, architecture.choices, architecture.continuous
        self.memory_size = architecture.width if architecture.recurrent else 0
        allow_kernels(self, UnsharedNetwork, actors=[f"members.{slot}" for slot in range(architecture.agents)])

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        alive = inputs["alive"]
        owner = torch.arange(alive.shape[1], device=alive.device) % len(self.members)
        masks = [owner == index for index in range(len(self.members))]
        outputs = [member(inputs, attention, only=mask) for member, mask in zip(self.members, masks, strict=True)]

        def merge(parts: tuple[Tensor, ...]) -> Tensor:  # in every field, the agent is the last axis but one
            return torch.stack([part * mask[:, None] for part, mask in zip(parts, masks, strict=True)]).sum(0)

        fields: list[Any] = [None if parts[0] is None else merge(parts) for parts in zip(*outputs, strict=True)]
        return Output(*fields)

    def make_uniform(self, side: str) -> None:
        for member in self.members:
            member.make_uniform(side)
