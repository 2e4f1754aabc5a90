"""Random small games, with deaths, rebirths, late pay and long waits: what judging counts, training learns from."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv

from eval import match
from fortattack import PettingZooVenue
from master import PPO, LearnerSettings, Master, NetworkPolicy, Player, Roster
from master.master import Budget
from models import Network, Output

pytestmark = pytest.mark.usefixtures("no_workers", "one_thread")

AGENTS = ["red_0", "red_1", "blue_0"]
TEAMS = {"red": [0, 1], "blue": [2]}


class Scripted:
    """Its `story` fixes who lives, moves and is paid. A view holds the move's number, and all the pay to come."""

    possible_agents, metadata = AGENTS, {"name": "scripted"}
    moves = []  # noqa: RUF012  # in all copies: the number of each, and whether its episode has ended

    def __init__(self, story):
        rng = np.random.default_rng(story)
        self.length = int(rng.integers(1, 25))
        self.pay = rng.integers(-3, 4, (self.length, 3)) * (rng.random((self.length, 3)) < 0.4)
        self.write(rng)

    def observation_space(self, agent):
        return Box(-np.inf, np.inf, (2,))

    def action_space(self, agent):
        return Discrete(2)

    def view(self, agent):
        slot = AGENTS.index(agent)
        births = [step for step in range(self.step_count + 1, self.length) if self.is_born(step, slot)]
        to_come = self.pay[self.step_count : min([*births, self.length]), slot].sum()
        return np.float32([self.number(agent), to_come])

    def number(self, agent):
        return (self.episode * 32 + self.step_count) * 4 + AGENTS.index(agent)

    def is_born(self, step, slot):
        return self.alive[step, slot] and not self.alive[step - 1, slot]

    def begin(self):
        self.step_count, self.episode, self.ended = 0, len(Scripted.moves), []
        Scripted.moves.append((None, self.ended))
        self.agents = self.living()

    def living(self):
        return [agent for agent, lives in zip(AGENTS, self.alive[self.step_count], strict=True) if lives]

    def advance(self, movers):
        Scripted.moves.extend((self.number(agent), self.ended) for agent in movers)
        paid = dict(zip(AGENTS, self.pay[self.step_count].tolist(), strict=True))
        self.step_count += 1
        if self.step_count == self.length:
            self.ended.append(True)
        return paid


class Parallel(Scripted, ParallelEnv):
    def write(self, rng):
        self.alive = (rng.random((self.length + 1, 3)) < 0.2).cumsum(0) % 2 == 0
        self.alive[:, rng.integers(3)], self.alive[0], self.alive[-1] = True, True, False

    def reset(self, seed=None, options=None):
        self.begin()
        return {agent: self.view(agent) for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        acted, paid = self.agents, self.advance(self.agents)
        self.agents = self.living()
        shown = [agent for agent in AGENTS if agent in acted or agent in self.agents]
        ended = {agent: agent not in self.agents for agent in shown}
        views = {agent: self.view(agent) for agent in shown}
        return views, paid, ended, dict.fromkeys(shown, False), {agent: {} for agent in shown}


class Turns(Scripted, AECEnv):
    def write(self, rng):
        ends = np.minimum(rng.integers(1, 2 * self.length + 1, 3), self.length)
        ends[rng.integers(3)] = self.length
        self.alive = np.arange(self.length + 1)[:, None] < ends
        self.pay *= self.alive[:-1]
        keenness = rng.random(3) ** 3 + 0.01  # some wait for long
        self.order = [rng.choice(AGENTS, p=keenness * lives / (keenness * lives).sum()) for lives in self.alive[:-1]]

    def observe(self, agent):
        return self.view(agent)

    def reset(self, seed=None, options=None):
        self.begin()
        self.rewards, self._cumulative_rewards = dict.fromkeys(AGENTS, 0), dict.fromkeys(AGENTS, 0)
        self.terminations, self.truncations = dict.fromkeys(AGENTS, False), dict.fromkeys(AGENTS, False)
        self.infos, self.agent_selection = {agent: {} for agent in AGENTS}, str(self.order[0])

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self._cumulative_rewards[self.agent_selection] = 0
        paid = self.advance([self.agent_selection])
        self.rewards = {agent: paid[agent] for agent in self.agents}
        self._accumulate_rewards()
        self.terminations = {agent: agent not in self.living() for agent in self.agents}
        self.agent_selection = str(self.order[self.step_count % self.length])
        self._deads_step_first()


def bare_returns(env):
    """By PettingZoo's own loops."""
    returns = Counter()
    env.reset()
    if isinstance(env, AECEnv):
        for agent in env.agent_iter():
            _, reward, ended, _, _ = env.last()
            returns[agent] += reward
            env.step(None if ended else 0)
    while env.agents:
        returns.update(env.step(dict.fromkeys(env.agents, 0))[1])
    return np.array([returns[agent] for agent in AGENTS])


class Oracle(Network):
    """A perfect critic: any reward that is lost or counted twice leaves a target that differs from its value."""

    choices = (2,)

    def __init__(self):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.zeros(2))

    def forward(self, inputs, attention=False):
        own = inputs["own"]
        return Output(self.logits.expand(*own.shape[:2], 2), own[..., [1, 1]])


class Bookkeeper(PPO):
    """Keeps each move that it is given: its number, the pay to come, and its target."""

    def __init__(self, policy):
        super().__init__(policy, LearnerSettings(gamma=1, gae_lambda=0.7, team_reward=0))
        self.moves = []

    def update(self, progress):
        made = self.batch["weight"] > 0
        self.moves += torch.cat([self.batch["own"][made], self.batch["targets"][made][:, :1]], dim=1).tolist()
        return {}


@pytest.mark.parametrize("game", [Parallel, Turns])
@pytest.mark.parametrize("story", range(12))
def test_returns_are_a_bare_loops_and_every_move_is_learnt_from_once(game, story):
    venue, expected = PettingZooVenue(game, {"story": story}, workers=1), bare_returns(game(story))
    table = match(teams=dict.fromkeys(TEAMS, "bot:random"), venue=venue, episodes=2)
    for team, slots in TEAMS.items():
        assert table.returns(team).item() == pytest.approx(expected[slots].mean())

    learners = {team: Bookkeeper(NetworkPolicy(Oracle())) for team in TEAMS}
    rosters = {team: Roster([Player("learner", each.policy, each)]) for team, each in learners.items()}
    Scripted.moves.clear()
    with closing(venue.open(2)) as arena:
        master = Master(arena, rosters, num_steps=1 + story % 5)
        master.train(Budget(steps=2 * 30))  # an episode, in which a game shows whether it pays the dead
        settled = [len(each.moves) for each in learners.values()]
        master.train(Budget(steps=2 * 80))

    learnt = Counter(number for each in learners.values() for number, _, _ in each.moves)
    assert set(learnt.values()) == {1}
    assert {number for number, ended in Scripted.moves if number is not None and ended} <= learnt.keys()
    for each, first in zip(learners.values(), settled, strict=True):
        for _, to_come, target in each.moves[first:]:
            assert target == pytest.approx(to_come, abs=1e-4)
