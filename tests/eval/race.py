"""A game for any teams, whose results can be worked out in the head."""

import os
from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

with Path("imports.txt").open("a") as log:  # so that tests can tell who imported it
    log.write(f"{os.getpid()}\n")


class Race(ParallelEnv):
    """For three steps, an agent earns its action, 1 to 3, times `prize`. Action 0 is masked, and an error.

    So bot:idle earns 3 prizes, and the game's own bot:best earns 9. The start shows the `weather`, which is always the
    same unless it `varies`, and has no effect.
    """

    metadata = {}  # noqa: RUF012

    def __init__(self, names="red_0 red_1 blue_0", prize=1, varies=False, draws=True, render_mode=None):
        self.possible_agents, self.prize, self.varies, self.draws = names.split(), prize, varies, draws
        self.bots = {agent.partition("_")[0]: ["best"] for agent in self.possible_agents}

    def observation_space(self, agent):
        return spaces.Box(0, 3, (2,))

    def action_space(self, agent):
        return spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        self.weather, self.scripted = (
            self.varies * np.random.default_rng(seed).random(),
            (options or {}).get("bots", {}),
        )
        return self._seen(), self._infos()

    def step(self, actions):
        assert all(actions.values()), "a masked action was played"
        self.time += 1
        moves = {agent: 3 if agent.partition("_")[0] in self.scripted else move for agent, move in actions.items()}
        rewards = {agent: float(move * self.prize) for agent, move in moves.items()}
        ends = dict.fromkeys(self.agents, self.time == 3), dict.fromkeys(self.agents, False)
        result = self._seen(), rewards, *ends, self._infos()
        self.agents = [] if self.time == 3 else self.agents
        return result

    def render(self):
        return np.full((8, 12, 3), (200, 31 + 50 * self.time, 123), np.uint8) if self.draws else None

    def _seen(self):
        return {agent: np.array([self.time, self.weather], np.float32) for agent in self.agents}

    def _infos(self):
        return {agent: {"action_mask": np.array([0, 1, 1, 1], np.int8)} for agent in self.agents}


parallel_env = Race
