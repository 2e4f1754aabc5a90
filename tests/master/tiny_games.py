"""Games whose right answers are known. In each, perfect play earns 1 an episode."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

ACTIONS = {
    "discrete": spaces.Discrete(3),
    "multi": spaces.MultiDiscrete([3, 4]),
    "continuous": spaces.Box(10, 16, (2,)),
    "mixed": spaces.Dict(pick=spaces.Discrete(3), push=spaces.Box(10, 16, (1,))),
}


def box(*shape):
    return spaces.Box(-np.inf, np.inf, shape)


class Tiny(ParallelEnv):
    """A cue from 0 to 2 is drawn for each episode. By default all see it, and are paid for naming it at the end."""

    metadata = {}  # noqa: RUF012
    possible_agents = ("crew_0", "crew_1")
    length, cut, state_space = 1, False, box(3)

    def __init__(self, **options):
        vars(self).update(options)

    def observation_space(self, agent):
        return box(3)

    def action_space(self, agent):
        return ACTIONS["discrete"]

    def see(self, agent):
        return self.state()

    def pay(self, agent, action):
        return action == self.cue and self.time == self.length

    def info(self, agent):
        return {}

    def state(self):
        return np.eye(3, dtype=np.float32)[self.cue]

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        self.cue, self.time, self.agents = self.rng.integers(3), 0, list(self.possible_agents)
        return self._each(self.see), self._each(self.info)

    def step(self, actions):
        self.time += 1
        over, rewards = self.time == self.length, self._each(lambda agent: float(self.pay(agent, actions[agent])))
        ends = (dict.fromkeys(self.agents, over and self.cut == cut) for cut in (False, True))
        result = self._each(self.see), rewards, *ends, self._each(self.info)
        self.agents = [] if over else self.agents
        return result

    def _each(self, function):
        return {agent: function(agent) for agent in self.agents}


class Echo(Tiny):
    """Answer the cue in every part of an action. The `blind` cannot."""

    action, blind = "discrete", False

    def action_space(self, agent):
        return ACTIONS[self.action]

    def see(self, agent):
        return self.state() * (not self.blind)

    def pay(self, agent, action):
        assert self.action_space(agent).contains(action)
        if self.action == "multi":
            return list(action) == [self.cue, 3 - self.cue]
        if self.action == "continuous":
            return 1 - np.abs(action - [11 + 2 * self.cue, 15 - 2 * self.cue]).mean() / 2
        if self.action == "mixed":
            return (action["pick"] == self.cue) / 2 + 0.5 - abs(action["push"][0] - 11 - 2 * self.cue) / 4
        return action == self.cue


class Unlike(Echo):
    """Teammates with different eyes and hands: one sees a map and picks, the other sees a vector and pushes."""

    def observation_space(self, agent):
        return spaces.Dict(view=box(5, 5, 2), clock=box(1)) if agent == "crew_0" else box(3)

    def action_space(self, agent):
        return ACTIONS["discrete" if agent == "crew_0" else "continuous"]

    def see(self, agent):
        view = np.zeros((5, 5, 2), np.float32)
        view[2 * self.cue, self.rng.integers(5), 0] = not self.blind
        return {"view": view, "clock": np.zeros(1, np.float32)} if agent == "crew_0" else super().see(agent)

    def pay(self, agent, action):
        return action == self.cue if agent == "crew_0" else 1 - np.abs(action - 11 - 2 * self.cue).mean() / 2


class Locked(Tiny):
    """Only the mask tells which actions are open, and a closed one costs 1."""

    told = True

    def see(self, agent):
        return np.zeros(3, np.float32)

    def info(self, agent):
        return {"action_mask": np.arange(3) <= self.cue} if self.told else {}

    def pay(self, agent, action):
        return 1 if action == self.cue else -(action > self.cue).astype(int)


class Recall(Tiny):
    length = 4

    def see(self, agent):
        return self.state() * (self.time == 0)


class Telephone(Tiny):
    """Only one of the two sees the cue."""

    def see(self, agent):
        return self.state() * (agent == "crew_0")


class Spotter(Tiny):
    """The cue is the colour of the one marked opponent among several."""

    def observation_space(self, agent):
        return spaces.Dict(opponents=box(4, 4))

    def see(self, agent):
        rows = np.eye(4, dtype=np.float32)[[self.cue, (self.cue + 1) % 3, (self.cue + 2) % 3, 0]]
        rows[0, 3], rows[3] = 1, 0
        return {"opponents": self.rng.permutation(rows)}


class Faint(Tiny):
    def see(self, agent):
        return 1000 + self.state() / 10


class Treadmill(Tiny):
    """A reward of 1 a step, with nothing to show how many steps are left."""

    length = 3

    def see(self, agent):
        return np.ones(3, np.float32)

    def pay(self, agent, action):
        return 1


class Lottery(Treadmill):
    """The pay is in the global state alone."""

    length = 1

    def pay(self, agent, action):
        return self.cue


class Patience(Tiny):
    """Naming the cue at the first of three steps pays 1 at the last. Anything else pays 0.3 at once."""

    length = 3

    def observation_space(self, agent):
        return box(5)

    def reset(self, seed=None, options=None):
        self.earned = dict.fromkeys(self.possible_agents, False)
        return super().reset(seed)

    def see(self, agent):
        return np.float32([*self.state(), self.time / 2, self.earned[agent]])

    def pay(self, agent, action):
        if self.time == 1:
            self.earned[agent] = action == self.cue
            return 0 if self.earned[agent] else 0.3
        return self.earned[agent] and self.time == 3


class Duel(Tiny):
    """Two teams, or three. At its `fails_at`-th step, a copy of the game raises an error."""

    possible_agents = ("red_0", "red_1", "blue_0")
    fails_at = steps = 0

    def step(self, actions):
        self.steps += 1
        if self.steps == self.fails_at:
            raise RuntimeError("the referee has left")
        return super().step(actions)


class Sides(Tiny):
    """Each team sees the cue in a place of its own and has its own right answer, so its steps teach no other."""

    possible_agents = ("red_0", "red_1", "blue_0", "blue_1")

    def side(self, agent):
        return ("red", "blue", "green").index(agent.split("_")[0])

    def observation_space(self, agent):
        return box(9)

    def see(self, agent):
        return np.eye(9, dtype=np.float32)[3 * self.side(agent) + self.cue]

    def pay(self, agent, action):
        return action == (self.cue + self.side(agent)) % 3
