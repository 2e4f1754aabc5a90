"""A tiny PettingZoo game that gives each agent rows for its teammates and its opponents."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv

MOVES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [0, 0]]) * 0.2
SHOOT, RANGE = 5, 0.6


class Skirmish(ParallelEnv):
    """A shot kills the nearest opponent in range. The team with more survivors wins.

    An own row is x, y and the time gone. Another agent's row is its offset in x and y, and a 1.
    """

    metadata = {  # noqa: RUF012
        "name": "skirmish",
        "render_modes": ["rgb_array"],
        "positions": {"own": (0, 1), "teammates": (0, 1), "opponents": (0, 1)},
    }

    def __init__(self, red=3, blue=2, steps=12, render_mode=None):
        self.possible_agents = [f"red_{i}" for i in range(red)] + [f"blue_{i}" for i in range(blue)]
        self.is_red, self.steps, self.render_mode = np.arange(red + blue) < red, steps, render_mode
        same = self.is_red == self.is_red[:, None]
        self.mates = [np.flatnonzero(row) for row in same & ~np.eye(red + blue, dtype=bool)]
        self.rivals = [np.flatnonzero(row) for row in ~same]

    def observation_space(self, agent):
        mates, rivals = self.others(self.possible_agents.index(agent))
        rows = {"teammates": Box(-2, 2, (len(mates), 3)), "opponents": Box(-2, 2, (len(rivals), 3))}
        return Dict({"own": Box(-1, 1, (3,)), **rows})

    def action_space(self, agent):
        return Discrete(len(MOVES))

    def others(self, i):
        return self.mates[i], self.rivals[i]

    def view(self, i):
        rows = (np.column_stack([self.at - self.at[i], self.alive]) * self.alive[:, None]).astype(np.float32)
        mates, rivals = self.others(i)
        own = np.float32([*self.at[i], self.time / self.steps])
        return {"own": own, "teammates": rows[mates], "opponents": rows[rivals]}

    def reset(self, seed=None, options=None):
        self.at = np.random.default_rng(seed).uniform(-1, 1, (len(self.is_red), 2))
        self.agents, self.alive, self.time = list(self.possible_agents), np.ones(len(self.at), bool), 0
        return {agent: self.view(i) for i, agent in enumerate(self.agents)}, {agent: {} for agent in self.agents}

    def step(self, actions):
        acted = {agent: self.possible_agents.index(agent) for agent in self.agents}
        before, reward = self.alive.copy(), np.zeros(len(self.at))
        for i in (i for agent, i in acted.items() if actions[agent] == SHOOT):
            gaps = np.where(before & (self.is_red != self.is_red[i]), np.hypot(*(self.at - self.at[i]).T), np.inf)
            if gaps.min() < RANGE:
                self.alive[gaps.argmin()], reward[i] = False, 1
        for agent, i in acted.items():
            self.at[i] = (self.at[i] + MOVES[actions[agent]]).clip(-1, 1)
        self.time += 1
        red, blue = self.alive[self.is_red].sum(), self.alive[~self.is_red].sum()
        over = self.time >= self.steps or not (red and blue)
        ended = {agent: bool(over or not self.alive[i]) for agent, i in acted.items()}
        self.agents = [agent for agent in acted if not ended[agent]]
        scores = (1 + np.sign(red - blue) * np.where(self.is_red, 1, -1)) / 2
        infos = {agent: {"score": scores[i]} if over else {} for agent, i in acted.items()}
        rewards = {agent: reward[i] - (not self.alive[i]) for agent, i in acted.items()}
        return {agent: self.view(i) for agent, i in acted.items()}, rewards, ended, dict.fromkeys(acted, False), infos

    def render(self):
        picture = np.full((96, 96, 3), 240, np.uint8)
        for (x, y), red in zip((44 * (self.at[self.alive] + 1)).astype(int), self.is_red[self.alive], strict=True):
            picture[88 - y : 96 - y, x : x + 8] = (200, 60, 50) if red else (50, 90, 200)
        return picture


def variant(draws=True, positions=Skirmish.metadata["positions"], render_mode=None, **arguments):
    """The same game, which may not draw, or may say something else about its positions."""
    game = Skirmish(**arguments)
    game.metadata = game.metadata | {"positions": positions}
    game.render = game.render if draws else lambda: None
    return game


parallel_env = Skirmish
