"""The seam between the Master and a learning algorithm, and what the built-in algorithms share."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from master.cluster import Cluster
from master.config.settings import LearnerSettings
from master.learner.backlog import Backlog
from master.learner.optimiser import Optimiser, mean_report
from master.learner.replay_buffer import ReplayBuffer
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.network import Inputs

# From a batch: the loss, and figures to log by name. Each is for every agent [S, N], or for the whole team [S].
Terms = tuple[Tensor, dict[str, Tensor]]


class Learner(Protocol):
    """Improves a policy from rollouts. It needs the four methods, and may leave out the attributes."""

    # The experience that it keeps, which is saved apart from the rest.
    replay: ReplayBuffer | None = None
    # The moves that it holds over to a later rollout, which are saved with the games in progress.
    backlog: Backlog | None = None
    # What it asks for beside its team's own play: needs.py has the keys that each adds. They are read from the class.
    needs_state: bool = False
    needs_next: bool = False
    needs_others: bool = False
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
    _saved_apart: tuple[str, ...] = ()  # the names of modules that checkpoints hold under keys of their own

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        self.policy, self.settings = policy, settings or LearnerSettings()
        self.backlog = Backlog()
        self._cluster = Cluster.current()
        self._rng = np.random.default_rng(seed)  # the same on every rank, as their batches differ anyway
        self._figures: list[Tensor] = []  # of each `descend` since the last `report`
        self._figure_names: list[str] = []

    def minibatches(self, batch: Inputs) -> Iterator[Tensor]:
        """Rows of `batch`: `num_mini_batch` shuffled parts, `ppo_epoch` times over. Every rank gets as many."""
        rows = len(batch["weight"])
        most_rows = max(self._cluster.gather(rows))
        for _ in range(self.settings.ppo_epoch if most_rows else 0):
            shuffled = self._rng.permutation(most_rows)
            order = self.policy.to_device({"order": shuffled[shuffled < rows]})["order"]
            yield from order.tensor_split(min(self.settings.num_mini_batch, most_rows))

    def descend(self, loss: Callable[[Inputs], Terms], batch: Inputs, rows: Tensor, lr: float) -> None:
        """One step down the mean of `loss` over the moves in these rows of `batch`, on all threads and ranks."""

        def summed(part: Inputs) -> tuple[Tensor, Tensor]:
            losses, figures = loss(part)
            weight = part["weight"] if losses.ndim == 2 else part["weight"].amax(-1)
            self._figure_names = list(figures)
            sums = torch.stack([*figures.values(), weight]).detach().flatten(1) @ weight.flatten()
            return (losses * weight).sum(), sums

        self._figures.append(self._optimiser.step(self._optimiser.autograd(summed), batch, rows, lr))

    def report(self) -> dict[str, float]:
        """The means of the figures that `descend` has been given since the last call."""
        figures, self._figures = self._figures, []
        return mean_report(figures, self._figure_names) if figures else {}

    def _rng_for_rows(self) -> np.random.Generator:
        """It costs one draw, however many rows this rank has, so the ranks' own generators stay alike."""
        return np.random.default_rng(self._rng.integers(2**63))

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
            is_own = id(part) not in of_policy and name not in self._saved_apart
            if isinstance(part, nn.Module | nn.Parameter) and is_own:
                setattr(own, f"own_{name}", part)  # the prefix keeps clear of the attributes that any module has
        return own.to(self.policy.device)

    def state_dict(self) -> dict[str, Any]:
        state = self._optimiser.state_dict() | {"rng": self._rng.bit_generator.state}
        if modules := self._own_modules.state_dict():
            state["modules"] = dict(modules)
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if "modules" in state and _shapes(state["modules"]) != _shapes(self._own_modules.state_dict()):
            # A mixer, for one, is made for a team's size, which a fork may change.
            warnings.warn(f"{type(self).__name__}'s own modules have other shapes, so they start anew", stacklevel=1)
            state = {key: value for key, value in state.items() if not key.startswith("modules")}
        self._optimiser.load_state_dict(state)
        self._rng.bit_generator.state = state["rng"]
        if "modules" in state:
            self._own_modules.load_state_dict(state["modules"])


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
