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

# The reference judges only a sample of a large batch. That saves time, and adds little to an advantage's noise.
_ENOUGH_STEPS, _LONGEST_STRIDE = 1000, 8


class Magnet:
    def __init__(self, policy: NetworkPolicy, interval: int) -> None:
        self._network, self._reference, self._interval = policy.network, policy.snapshot().network, interval
        self._updates = 0

    @torch.no_grad()
    def log_ratio(self, batch: Inputs) -> Tensor:
        """An unbiased estimate of log(policy / reference) for each move. Call it once an update.

        Taken off a move's advantage, it gives the gradient of their divergence.
        """
        if self._updates % self._interval == 0:
            self._reference.load_state_dict(self._network.state_dict())
        self._updates += 1
        stride = min(max(len(batch["weight"]) // _ENOUGH_STEPS, 1), _LONGEST_STRIDE)
        rows, estimate = slice(self._updates % stride, None, stride), torch.zeros_like(batch["log_prob"])
        steps = as_steps({key: tensor[rows].contiguous() for key, tensor in batch.items()})
        log_prob = self._reference.choice(self._reference(steps), steps).log_prob(steps["actions"])
        log_ratio = torch.where(steps["weight"] > 0, steps["log_prob"] - log_prob, 0)
        estimate[rows] = stride * log_ratio.view_as(estimate[rows])
        return estimate

    def state_dict(self) -> dict[str, Any]:
        return {"reference": dict(self._reference.state_dict()), "updates": self._updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._reference.load_state_dict(state["reference"])
        self._updates = state["updates"]
