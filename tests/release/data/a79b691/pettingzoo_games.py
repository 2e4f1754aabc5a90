"""Tiny PettingZoo games. Stored runs were trained on them, and hold a hash of this file, so it must never change.

What agents see follows from the seed alone, whatever they do.
"""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from pettingzoo import AECEnv, ParallelEnv


def box(*shape):
    return Box(-4, 4, shape, np.float32)


def draw(space, rng, key=""):
    """Any observation in the space. Columns differ in their means, so that a swap of two shows."""
    if isinstance(space, Dict):
        return {key: draw(part, rng, key) for key, part in space.items()}
    if isinstance(space, Discrete):
        return int(rng.integers(space.n))
    if isinstance(space, MultiBinary):
        return np.array([1, *rng.integers(2, size=space.n - 1)], np.int8)
    if space.dtype == np.uint8:
        return rng.integers(256, size=space.shape, dtype=np.uint8)
    values = (rng.uniform(-1, 1, space.shape) + np.linspace(-1, 2, space.shape[-1])).astype(np.float32)
    if key in ("teammates", "opponents"):
        values[rng.random(len(values)) < 0.3] = 0
    return values


def total(action):
    """One number that depends on every part of an action, and on which part is which."""
    if isinstance(action, dict):
        return sum(len(key) * total(part) for key, part in action.items()) / 5
    return float(np.sum(action))


class Plain(ParallelEnv):
    """Agents see a vector. red_1 dies at the third step, and the rest are truncated at the fifth."""

    metadata = {"name": "plain"}  # noqa: RUF012
    possible_agents = ["red_0", "red_1", "red_2", "blue_0", "blue_1"]  # noqa: RUF012
    state_space = box(3)

    def observation_space(self, agent):
        return box(4)

    def action_space(self, agent):
        return Discrete(4)

    def state(self):
        return self.hidden

    def look(self):
        self.hidden = draw(self.state_space, self.rng)
        return {agent: draw(self.observation_space(agent), self.rng) for agent in self.agents}

    def reset(self, seed=None, options=None):
        self.rng, self.agents, self.steps = np.random.default_rng(seed), list(self.possible_agents), 0
        return self.look(), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.steps += 1
        rewards = {agent: total(actions[agent]) * float(self.hidden[1]) for agent in self.agents}
        terminated = {agent: agent == "red_1" and self.steps == 3 for agent in self.agents}
        truncated = dict.fromkeys(self.agents, self.steps == 5)
        seen, infos = self.look(), {agent: {} for agent in self.agents}
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return seen, rewards, terminated, truncated, infos


class Rows(Plain):
    """Rows of both sides, and a mask. Red's last actions point at opponents, and blue's at teammates."""

    metadata = {"name": "rows", "points_at": {"red": "opponents", "blue": "teammates"}}  # noqa: RUF012

    def observation_space(self, agent):
        return Dict({"own": box(3), "teammates": box(2, 2), "opponents": box(3, 4), "action_mask": MultiBinary(4)})


class Keys(Plain):
    """Keys in no alphabetical order, before and after the rows, with two maps. Red's actions have several parts."""

    def observation_space(self, agent):
        vectors = [("speed", box(2)), ("teammates", box(2, 3)), ("ammo", Discrete(3)), ("opponents", box(2, 2))]
        maps = [("view", Box(0, 255, (2, 4, 4), np.uint8)), ("ground", box(3, 3, 1))]
        return Dict([*vectors, *maps, ("gear", Dict([("left", box(1)), ("fuel", box(2))]))])

    def action_space(self, agent):
        if agent.startswith("blue"):
            return Discrete(3)
        return Dict([("throttle", Box(0, 1, (1,))), ("weapon", Discrete(3)), ("aim", Box(-2, 2, (2,)))])


class Kinds(Plain):
    """Red has two kinds of agent, in slots that alternate. Blue has only rows of opponents, and continuous actions."""

    def observation_space(self, agent):
        if agent.startswith("blue"):
            return Dict({"own": box(2), "opponents": box(3, 2)})
        if agent == "red_1":
            return Dict({"map": box(4, 4, 2), "rest": box(2)})
        return Dict({"own": box(3), "teammates": box(2, 2), "wind": box(1)})

    def action_space(self, agent):
        return box(2) if agent.startswith("blue") else MultiDiscrete([3, 2 + (agent == "red_1")])


class Turns(AECEnv):
    """Two players move twice each. The one whose moves add up to more wins."""

    metadata = {"name": "turns"}  # noqa: RUF012
    possible_agents = ["player_0", "player_1"]  # noqa: RUF012

    def observation_space(self, agent):
        return Dict({"observation": box(3), "action_mask": MultiBinary(3)})

    def action_space(self, agent):
        return Discrete(3)

    def observe(self, agent):
        return self.views[len(self.moves)]

    def reset(self, seed=None, options=None):
        rng = np.random.default_rng(seed)
        self.agents, self.agent_selection, self.moves = list(self.possible_agents), "player_0", []
        self.views = [draw(self.observation_space("player_0"), rng) for _ in range(5)]
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations, self.truncations = dict.fromkeys(self.agents, False), dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
            return
        self.moves.append(int(action))
        if len(self.moves) == 4:
            lead = int(np.sign(sum(self.moves[::2]) - sum(self.moves[1::2])))
            self.rewards, self.terminations = {"player_0": lead, "player_1": -lead}, dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = self.possible_agents[len(self.moves) % 2]
