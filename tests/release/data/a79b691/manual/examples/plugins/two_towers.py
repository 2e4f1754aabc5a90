"""A whole network: fortattack train --network examples/plugins/two_towers.py:TwoTowers"""

import torch
from torch import Tensor, nn

from models import Network, Output


class TwoTowers(Network):
    """An actor and a critic that share nothing. Each reads an agent's own row and the sum of its opponents'."""

    def __init__(self, shapes: dict[str, tuple[int, ...]], choices: list[int], width: int) -> None:
        super().__init__()
        size = shapes["own"][0] + shapes["opponents"][1]
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(size, width), nn.Tanh(), nn.Linear(width, outputs)) for outputs in (sum(choices), 2)
        )

    def forward(self, inputs: dict[str, Tensor], attention: bool = False) -> Output:
        seen = torch.cat([inputs["own"], inputs["opponents"].sum(2)], dim=-1)
        return Output(logits=self.actor(seen), values=self.critic(seen))
