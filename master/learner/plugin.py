"""A learner by its name, ours or a user's: made and checked, and held to the run's seed and ranks."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from fortattack.utils import plugins
from fortattack.utils.plugins import PluginError
from master.cluster import Cluster
from master.config.settings import LearnerSettings
from master.learner.a2c import A2C
from master.learner.base import GradientLearner, Learner
from master.learner.dqn import DQN
from master.learner.ppo import PPO
from master.learner.qmix import QMIX
from master.learner.sac import SAC
from master.learner.vdn import VDN
from master.players.policy import NetworkPolicy
from master.rollout.buffer import Rollout
from models.plugins.interface import checked

_BUILT_IN = {"ppo": PPO, "a2c": A2C, "dqn": DQN, "vdn": VDN, "qmix": QMIX, "sac": SAC}
_METHODS = "wrap_horizon", "update", "state_dict", "load_state_dict"
_global_generator = threading.Lock()


def make_learner(policy: NetworkPolicy, settings: LearnerSettings, seed: int) -> Learner:
    """Make the learner that `settings.algo` names, with the arguments that PPO takes, and check its methods."""
    name, policy.trained_values = settings.algo, (False, False)  # unless the learner says that it trains them
    policy.temperature = 1.0  # a learner must play the very distribution that it improves
    arguments = {} if name in _BUILT_IN else copy.deepcopy(settings.algo_args)  # which several learners may be given
    with _seeded(seed, policy.device):
        learner = plugins.make(_class_of(name), name, policy, settings, seed, **arguments)
    if missing := [method for method in _METHODS if not callable(getattr(learner, method, None))]:
        raise PluginError(f"{name} has no method {missing[0]}: a learner needs {', '.join(_METHODS)}")
    if isinstance(learner, PPO):
        log_ratio, advantage = torch.linspace(-1, 1, 12, device=policy.device).view(2, 2, 3)
        checked(learner.action_loss(log_ratio.flip(0), advantage), (2, 3), f"for 2 × 3 agents, {name}'s action_loss")
    return learner if isinstance(learner, GradientLearner) else _Managed(learner, policy, seed)


def needs_state(algo: str) -> bool:
    """Whether the learner of this name asks for the game's global state."""
    return bool(algo and getattr(_class_of(algo), "needs_state", False))


def _class_of(algo: str) -> Any:
    return _BUILT_IN.get(algo) or plugins.load(algo)


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, the CPU's and the device's, and put them back afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with _global_generator, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


class _Managed:
    """A learner that knows nothing of seeds or ranks.

    Torch's global generators are seeded for each call, so that a run repeats. Each rank learns from its own games,
    and the weights are then averaged.
    """

    def __init__(self, learner: Any, policy: NetworkPolicy, seed: int) -> None:
        self.learner = learner
        self._policy, self._rng, self._cluster = policy, np.random.default_rng(seed), Cluster.current()
        self._states: list[Any] = []  # every rank's, as each has an optimiser of its own

    def __getattr__(self, name: str) -> Any:
        """The attributes of a `Learner` are the user's, if it has them."""
        if name not in Learner.__annotations__:
            raise AttributeError(name)
        return getattr(self.learner, name)

    def wrap_horizon(self, rollout: Rollout, played: np.ndarray) -> None:
        with _seeded(int(self._rng.integers(2**62)), self._policy.device):
            self.learner.wrap_horizon(rollout, played)

    def update(self, progress: float) -> dict[str, float]:
        with _seeded(int(self._rng.integers(2**62)), self._policy.device):
            report = self.learner.update(progress) or {}
        for tensor in self._policy.network.state_dict().values() if self._cluster.size > 1 else ():
            if tensor.is_floating_point():
                self._cluster.sum(tensor).div_(self._cluster.size)
        # Gathered now, because a rank whose game fails saves alone, and could not ask the others then.
        self._states = self._cluster.gather(self.learner.state_dict()) if self._cluster.size > 1 else []
        return {name: float(torch.as_tensor(value).detach()) for name, value in report.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "ranks": self._states or [self.learner.state_dict()]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._states = state["ranks"] if len(state["ranks"]) == self._cluster.size > 1 else []
        self.learner.load_state_dict(state["ranks"][self._cluster.rank % len(state["ranks"])])
