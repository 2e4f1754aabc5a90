"""A user's own rewards, for training only."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fortattack.envs.arena import Arena, ArenaWrapper, Observation, Transition
from fortattack.envs.entities import standard_obs
from fortattack.utils import plugins
from fortattack.utils.arrays import checked


class ShapedArena(ArenaWrapper):
    """`arena`, with some teams paid by a function `(team, obs, reward, next_obs)` -> rewards [B, N].

    `next_obs` is from before any reset. An agent that was dead before the step keeps the game's own reward.
    """

    def __init__(self, arena: Arena, rewards: Mapping[str, str]) -> None:
        super().__init__(arena)
        self._rewards = {team: (name, plugins.load(name)) for team, name in rewards.items()}
        for team, (name, function) in self._rewards.items():
            obs = self._obs(team)
            plugins.check_takes(function, name, team, obs, obs["own"], obs)
            self._shaped(team, obs, np.zeros(obs["alive"].shape))  # so that a mistake shows before the run is made

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        before = {team: self._obs(team) for team in self._rewards}
        transition = self.inner.step(actions)
        shaped = {
            team: replace(transition.teams[team], reward=self._shaped(team, obs, transition.teams[team].reward))
            for team, obs in before.items()
        }
        return replace(transition, teams=transition.teams | shaped)

    def _obs(self, team: str) -> Observation:
        return standard_obs(self.inner.spaces[team], self.inner.observe(team))

    def _shaped(self, team: str, obs: Observation, reward: np.ndarray) -> np.ndarray:
        (name, function), acted = self._rewards[team], obs["alive"].copy()
        given = function(team, obs, reward.copy(), self._obs(team))
        return np.where(acted, checked(given, reward.shape, "f", f"the reward of {name} for {team}"), reward)
