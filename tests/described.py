"""Games that describe themselves, whose every step can be worked out in the head."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from pettingzoo import ParallelEnv

import fortattack

MARKUP = """</script><img src=x> $data"""


class Dash(ParallelEnv):
    """The first to reach 3 wins, but the hare never moves. A row is a rival, the last first, or the post."""

    metadata = {"action_names": {"hare": ["stay", "right"], "fox": ["stay", "right"]}, "render_fps": 50}  # noqa: RUF012
    possible_agents = ["hare_0", "fox_0", "fox_1"]  # noqa: RUF012

    def __init__(self, colour="#00ffff", hare="hare_0", names=None):
        self.colour, self.hare = colour, hare
        self.metadata = self.metadata | ({"action_names": names} if names else {})

    def observation_space(self, agent):
        return Dict({"own": Box(0, 9, (1,)), "opponents": Box(0, 9, (len(self.rivals(agent)) + 1, 2))})

    def action_space(self, agent):
        return Discrete(2)

    def rivals(self, agent):
        return [other for other in reversed(self.possible_agents) if other[0] != agent[0]]

    def reset(self, seed=None, options=None):
        self.agents, self.x, self.time = list(self.possible_agents), dict.fromkeys(self.possible_agents, 0), 0
        self.movers = []
        return self.views(), {agent: {} for agent in self.agents}

    def views(self):
        def rows(agent):
            return np.float32([*((1 + int(other[-1]), self.x[other]) for other in self.rivals(agent)), (5, 3)])

        return {agent: {"own": np.float32([x]), "opponents": rows(agent)} for agent, x in self.x.items()}

    def step(self, actions):
        self.movers, self.time = [agent for agent in self.x if actions[agent] and agent != "hare_0"], self.time + 1
        self.x = {agent: x + (agent in self.movers) for agent, x in self.x.items()}
        is_over = max(self.x.values()) == 3 or self.time == 6
        self.agents = [] if is_over else self.agents
        rewards = {agent: float(x == 3) for agent, x in self.x.items()}
        ends = dict.fromkeys(self.x, is_over), dict.fromkeys(self.x, False)
        return self.views(), rewards, *ends, {agent: {} for agent in self.x}

    def scene(self):
        scene = fortattack.Scene((-1, -1), (9, 5))
        scene.box((5, 0), (6, 1), self.colour, label=MARKUP)
        scene.disc((7, self.time / 2), 0.4, (255, 0, 255), label="clock")
        scene.text((7, 4.5), MARKUP)
        for lane, (agent, x) in enumerate(self.x.items()):
            name = self.hare if agent == "hare_0" else agent
            scene.agent(name, (x, 2 * lane), 0.3, opponents=[*self.rivals(agent), (3, 4.6)])
        for agent in self.movers:
            scene.event(f"{agent} runs")
        scene.ending = f"{max(self.x, key=self.x.get)} is at the post" if 3 in self.x.values() else "nobody arrived"
        return scene


def run(obs, rng):
    return np.ones(obs["alive"].shape, int)


parallel_env = Dash
