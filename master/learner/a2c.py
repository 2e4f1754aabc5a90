"""Advantage actor-critic."""

from typing import Any

from msgspec.structs import replace

from master.config.defaults import default_learner
from master.config.settings import LearnerSettings
from master.learner.ppo import PPO
from master.players.policy import NetworkPolicy


class A2C(PPO):
    """One step along the plain policy gradient for each rollout. Advantages and the critic are as in `PPO`."""

    algo = "a2c"
    _is_clipped = False

    def __init__(self, policy: NetworkPolicy, settings: LearnerSettings | None = None, seed: Any = 0) -> None:
        one_step = replace(settings or default_learner("a2c"), ppo_epoch=1, num_mini_batch=1, clipped_value_loss=False)
        super().__init__(policy, one_step, seed)
