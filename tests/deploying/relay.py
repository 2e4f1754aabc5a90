import random

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv


class Relay(ParallelEnv):
    """crew_1 is born late, and crew_0 dies and comes back. Each sees the time and its last action."""

    metadata = {}  # noqa: RUF012
    possible_agents = ("crew_0", "crew_1", "rival_0")
    lives = ("crew_0",), ("crew_0", "crew_1"), ("crew_1",), ("crew_0", "crew_1"), ("crew_0",), ()

    def __init__(self, masks="info"):
        self.masks = masks

    def observation_space(self, agent):
        return Dict(own=Box(-9, 9, (2,)), action_mask=Box(0, 1, (4,)))

    def action_space(self, agent):
        return Discrete(4, start=1)

    def tables(self, agents, actions):
        mask = {"action_mask": np.arange(4) != self.time % 4}
        seen = {agent: {"own": np.float32([self.time, actions.get(agent, 0)])} for agent in agents}
        in_info = self.masks == "info"
        return {a: own if in_info else own | mask for a, own in seen.items()}, {
            a: mask if in_info else {} for a in seen
        }

    def reset(self, seed=None, options=None):
        random.seed(seed)
        self.time, self.agents = 0, [*self.lives[0], "rival_0"]
        return self.tables(self.agents, {})

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        assert all(action - 1 != self.time % 4 for action in actions.values())
        self.time += 1
        self.agents = [*living, "rival_0"] if (living := self.lives[self.time]) else []
        ended = {agent: agent not in self.agents for agent in (*actions, *self.agents)}
        seen, infos = self.tables(ended, actions)
        return seen, dict.fromkeys(ended, 0.0), ended, dict.fromkeys(ended, False), infos
