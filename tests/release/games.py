"""Tiny PettingZoo games. The stored runs were trained on them, so they must never change."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from pettingzoo import ParallelEnv


def box(*shape):
    return Box(-4, 4, shape, np.float32)


class Noise(ParallelEnv):
    """Agents see noise, and are paid for actions that follow its sign. red_1 dies early, and the rest are truncated."""

    metadata = {"name": "noise"}  # noqa: RUF012
    possible_agents = ["red_0", "red_1", "blue_0", "blue_1"]  # noqa: RUF012
    state_space = box(3)

    def __init__(self, length=5):
        self.length = length

    def observation_space(self, agent):
        return box(4)

    def action_space(self, agent):
        return Discrete(3)

    def state(self):
        return self.signal

    def view(self, agent):
        return self.drawn(*self.observation_space(agent).shape)

    def drawn(self, *shape):
        return (self.rng.uniform(-1, 1, shape) + self.signal[0]).astype(np.float32)

    def look(self):
        self.signal = self.rng.uniform(-1, 2, 3).astype(np.float32)
        return {agent: self.view(agent) for agent in self.agents}

    def reset(self, seed=None, options=None):
        self.rng, self.agents, self.steps = np.random.default_rng(seed), list(self.possible_agents), 0
        return self.look(), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.steps += 1
        rewards = {agent: float(np.sum(actions[agent]) * (self.signal[0] - 0.5)) for agent in self.agents}
        terminated = {agent: agent == "red_1" and self.steps == 3 for agent in self.agents}
        truncated = dict.fromkeys(self.agents, self.steps == self.length)
        seen, infos = self.look(), {agent: {} for agent in self.agents}
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return seen, rewards, terminated, truncated, infos


class Rows(Noise):
    """A row of its own, rows for teammates and for opponents, some of which are nobody, and an action mask."""

    def observation_space(self, agent):
        return Dict({"own": box(3), "teammates": box(2, 2), "opponents": box(3, 4), "action_mask": MultiBinary(3)})

    def view(self, agent):
        teammates, opponents = (self.drawn(*shape) for shape in ((2, 2), (3, 4)))
        for rows in (teammates, opponents):
            rows[self.rng.random(len(rows)) < 0.3] = 0
        mask = np.array([1, 1, self.rng.random() < 0.7], np.int8)
        return {"own": self.drawn(3), "teammates": teammates, "opponents": opponents, "action_mask": mask}


class Mixed(Noise):
    """Red has two kinds of agent, one of which sees a map. Blue's actions are continuous."""

    def observation_space(self, agent):
        return Dict({"map": box(4, 4, 2), "rest": box(2)}) if agent == "red_0" else box(4)

    def action_space(self, agent):
        return Box(-2, 2, (2,), np.float32) if "blue" in agent else MultiDiscrete([3, 2 + (agent == "red_0")])

    def view(self, agent):
        return {"map": self.drawn(4, 4, 2), "rest": self.drawn(2)} if agent == "red_0" else self.drawn(4)
