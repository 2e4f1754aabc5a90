"""Two learners: fortattack train --algo examples/plugins/learners.py:DualClip"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from master import PPO, LearnerSettings, NetworkPolicy


class DualClip(PPO):
    """PPO whose loss is also bounded where the advantage is negative (Ye and others, 2020)."""

    def action_loss(self, log_ratio: Tensor, advantage: Tensor) -> Tensor:
        loss = super().action_loss(log_ratio, advantage)
        return torch.where(advantage < 0, torch.minimum(loss, -3 * advantage), loss)


class Myopic:
    """A whole learner on torch.optim: the policy gradient of the next reward alone."""

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings, seed: int) -> None:
        self.policy, self.optimiser = policy, torch.optim.AdamW(policy.network.parameters(), settings.lr)

    def wrap_horizon(self, rollout: Any, played: np.ndarray) -> None:
        """A rollout's arrays are [T, B, ...], and `played` [T, B, N] marks this learner's slots."""
        own = {"actions": rollout.actions, "reward": rollout.reward * (played & rollout.alive)}
        self.batch = self.policy.to_device({key: np.concatenate(x) for key, x in (rollout.observations | own).items()})

    def update(self, progress: float) -> dict[str, float]:
        network, batch = self.policy.network, self.batch
        loss = -(network.choice(network(batch), batch).log_prob(batch["actions"]) * batch["reward"]).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return {"loss": loss.item()}

    def state_dict(self) -> dict[str, Any]:
        return self.optimiser.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state)
