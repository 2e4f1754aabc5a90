"""The seam between the Master and a learning algorithm, and what the built-in algorithms share."""

import functools
from typing import Any, Protocol

import numpy as np
from torch import nn

from master.cluster import Cluster
from master.config.settings import LearnerSettings
from master.learner.backlog import Backlog
from master.learner.optimiser import Optimiser
from master.learner.replay_buffer import ReplayBuffer
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout


class Learner(Protocol):
    """Improves a policy from rollouts. It needs the four methods, and may leave out the attributes."""

    # The experience that it keeps, which is saved apart from the rest.
    replay: ReplayBuffer | None = None
    # The moves that it holds over to a later rollout, which are saved with the games in progress.
    backlog: Backlog | None = None
    # Whether the rollout's observations must hold the game's global "state". It is read from the class.
    needs_state: bool = False
    # None if the policy is to sample its actions. Otherwise it takes the best, or with this chance any.
    greedy_epsilon: float | None = None

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        """Take what there is to learn from a closed rollout. `played` (bool [T, B, N]) marks this learner's slots."""

    def update(self, progress: float) -> dict[str, float]:
        """Learn from it and report. `progress` runs from 0 to 1 over the budget."""

    def state_dict(self) -> dict[str, Any]:
        """All but the policy, as tensors and plain values."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class GradientLearner(Learner):
    """A learner on our `Optimiser`. A subclass's modules and parameters are trained and saved with the policy's.

    They are its attributes that are a `torch.nn.Module` or `Parameter`.
    """

    backlog: Backlog
    _saved_apart: tuple[str, ...] = ()  # the names of modules that a built-in learner looks after itself

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        self.policy, self.settings = policy, settings or LearnerSettings()
        self.backlog = Backlog()
        self._cluster = Cluster.current()
        self._rng = np.random.default_rng(seed)  # the same on every rank, as their batches differ anyway

    @functools.cached_property
    def _optimiser(self) -> Optimiser:
        """Made when first needed, so that a subclass may make its modules before or after it calls `__init__`."""
        return Optimiser(
            self.policy, self.settings.max_grad_norm, self._cluster, self.settings.optimiser, self._own_modules
        )

    @functools.cached_property
    def _own_modules(self) -> nn.Module:
        """The subclass's modules and parameters as one, on the policy's device."""
        own = nn.Module()
        of_policy = {id(part) for part in (*self.policy.network.modules(), *self.policy.network.parameters())}
        for name, part in vars(self).items():
            if (
                isinstance(part, nn.Module | nn.Parameter)
                and id(part) not in of_policy
                and name not in self._saved_apart
            ):
                setattr(own, f"own_{name}", part)  # the prefix keeps clear of the attributes that any module has
        return own.to(self.policy.device)

    def state_dict(self) -> dict[str, Any]:
        state = self._optimiser.state_dict() | {"rng": self._rng.bit_generator.state}
        if modules := self._own_modules.state_dict():
            state["modules"] = dict(modules)
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimiser.load_state_dict(state)
        self._rng.bit_generator.state = state["rng"]
        if "modules" in state:
            self._own_modules.load_state_dict(state["modules"])
