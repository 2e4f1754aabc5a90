"""A game with no frames, no positions and no rows, but three teams, mixed kinds of agent and every kind of action."""

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from pettingzoo import ParallelEnv

ACTIONS = {
    "crew_0": Tuple([MultiDiscrete([2, 3]), Box(-1, 1, (2,))]),
    "crew_1": MultiDiscrete([4, 2]),
    "clerk_0": Discrete(40),
    "late_0": Box(0, 5, (1,)),
}


class Medley(ParallelEnv):
    """It lasts four steps. late_0 joins after the first, crew_1 dies in the second, and the clerk earns the most."""

    metadata = {}  # noqa: RUF012
    possible_agents, bots = list(ACTIONS), {"late": ["own"]}

    def __init__(self):
        """It takes no render_mode."""

    def observation_space(self, agent):
        return Box(0, 4, (1,))

    def action_space(self, agent):
        return ACTIONS[agent]

    def reset(self, seed=None, options=None):
        self.agents, self.time = self.possible_agents[:3], 0
        return dict.fromkeys(self.agents, np.zeros(1)), {}

    def step(self, actions):
        self.time += 1
        listed = self.agents + ["late_0"] * (self.time == 1)
        ended = {agent: self.time == 4 or (agent, self.time) == ("crew_1", 2) for agent in listed}
        self.agents = [agent for agent in listed if not ended[agent]]
        rewards = {agent: float(agent == "clerk_0") for agent in listed}
        return dict.fromkeys(listed, np.full(1, self.time)), rewards, ended, dict.fromkeys(listed, False), {}


parallel_env = Medley
