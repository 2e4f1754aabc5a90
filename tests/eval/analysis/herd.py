"""A game for any teams, with mixed kinds of agent, and an action of two choices and a number."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from pettingzoo import ParallelEnv


class Herd(ParallelEnv):
    """An agent earns its number, and some weather. It sees random rows of opponents: two, or three if it is a dog.

    An episode lasts until someone takes option 2 of the first choice, or for four steps. It cannot draw.
    """

    metadata = {}  # noqa: RUF012

    def __init__(self, names="ant_0 ant_1 ape_0 cat_0"):
        self.possible_agents = names.split()

    def observation_space(self, agent):
        return Dict({"own": Box(0, 100, (2,)), "opponents": Box(0, 1, (3 if "dog" in agent else 2, 2))})

    def action_space(self, agent):
        return Tuple([Discrete(3), Discrete(2), Box(-1, 1, (1,))])

    def reset(self, seed=None, options=None):
        self.agents, self.time, self.rng = list(self.possible_agents), 0, np.random.default_rng(seed)
        return self._seen(), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        over = self.time == 4 or actions[self.agents[0]][0] == 2
        rewards = {
            agent: float(action[2][0]) + self.rng.random() + np.random.random()  # noqa: NPY002
            for agent, action in actions.items()
        }
        result = (
            self._seen(),
            rewards,
            dict.fromkeys(actions, over),
            dict.fromkeys(actions, False),
            {a: {} for a in actions},
        )
        self.agents = [] if over else self.agents
        return result

    def _seen(self):
        return {
            agent: {
                "own": np.float32([self.time, 10 * index]),
                "opponents": self.rng.random(self.observation_space(agent)["opponents"].shape, np.float32),
            }
            for index, agent in enumerate(self.agents)
        }


parallel_env = Herd
