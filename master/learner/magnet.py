"""A pull towards a reference policy that is replaced now and then, as in magnetic mirror descent and NashPG.

Self-play circles round an equilibrium that mixes its actions. An entropy bonus stops that, but at a point that leans
towards uniform play. A reference that follows the policy leaves no such lean.
"""

from typing import Any

import torch
from torch import Tensor

from master.learner.optimiser import as_steps
from master.players.policy import NetworkPolicy
from models.network import Inputs


class Magnet:
    def __init__(self, policy: NetworkPolicy, interval: int) -> None:
        self._network, self._reference, self._interval = policy.network, policy.snapshot().network, interval
        self._updates = 0

    @torch.no_grad()
    def log_ratio(self, batch: Inputs) -> Tensor:
        """log(policy / reference) of each move. Taken off its advantage, it gives the gradient of their divergence.

        Call it once an update.
        """
        if self._updates % self._interval == 0:
            self._reference.load_state_dict(self._network.state_dict())
        self._updates += 1
        steps = as_steps(batch)
        log_prob = self._reference.choice(self._reference(steps), steps).log_prob(steps["actions"])
        return torch.where(batch["weight"] > 0, batch["log_prob"] - log_prob.view_as(batch["log_prob"]), 0)

    def state_dict(self) -> dict[str, Any]:
        return {"reference": dict(self._reference.state_dict()), "updates": self._updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._reference.load_state_dict(state["reference"])
        self._updates = state["updates"]
