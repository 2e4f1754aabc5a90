"""The seam between the Master and a learning algorithm."""

from typing import Any, Protocol

import numpy as np

from master.learner.replay_buffer import ReplayBuffer
from master.rollout.buffer import Rollout


class Learner(Protocol):
    """Owns a policy and improves it from rollouts."""

    @property
    def replay(self) -> ReplayBuffer | None:
        """The experience that it keeps, which is saved apart from the rest."""

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        """Take what there is to learn from a closed rollout. `played` (bool [T, B, N]) marks this learner's slots."""

    def update(self, progress: float) -> dict[str, float]:
        """Learn from it and report. `progress` runs from 0 to 1 over the budget."""

    def state_dict(self) -> dict[str, Any]:
        """All but the policy, as tensors and plain values."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
