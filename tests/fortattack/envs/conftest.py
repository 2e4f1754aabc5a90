"""Tiny games, and arenas for them. A worker takes a while to start, so only tests of processes use real ones."""

import random
import sys
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from fortattack import InputError, PettingZooVenue
from tests.inline import InlinePool

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # a worker could not import this file by its name


class Toy:
    """Plays `script`, which says for some steps what differs from an ordinary one. Step 0 is the reset.

    Ordinarily each agent observes [the step], earns 0 and lives on. An entry may give the new `agents`, lists of the
    `terminated` and `truncated`, tables of `observations`, `rewards` and `infos`, and a function to `call`.
    `seen` and `acts` are one space for all, or a table of them. Other keywords become attributes.
    """

    def __init__(self, agents=("red_0", "blue_0"), script=None, seen=None, acts=None, **attributes):
        self.possible_agents, self.script = list(agents), script or {}
        self._seen, self._acts = Box(-9, 9, (1,)) if seen is None else seen, Discrete(3) if acts is None else acts
        self.resets, self.played = [], []
        vars(self).update(attributes)

    def observation_space(self, agent):
        return self._seen[agent] if isinstance(self._seen, dict) else self._seen

    def action_space(self, agent):
        return self._acts[agent] if isinstance(self._acts, dict) else self._acts

    def reset(self, **keywords):
        self.resets.append(keywords)
        self.steps, self.agents = 0, list(self.possible_agents)
        observations, *_, infos = self._play()
        return observations, infos

    def step(self, actions):
        assert self.agents, "a finished game was stepped"
        assert list(actions) == self.agents
        self.played.append(actions)
        self.steps += 1
        return self._play()

    def _play(self):
        entry = self.script.get(self.steps, {})
        entry.get("call", id)(self)
        terminated, truncated = entry.get("terminated", []), entry.get("truncated", [])
        self.agents = entry.get("agents", [agent for agent in self.agents if agent not in terminated + truncated])
        told = self.agents + terminated + truncated
        return (
            {agent: self.observe(agent) for agent in told} | entry.get("observations", {}),
            dict.fromkeys(told, 0) | entry.get("rewards", {}),
            {agent: agent in terminated for agent in told},
            {agent: agent in truncated for agent in told},
            {agent: {} for agent in told} | entry.get("infos", {}),
        )

    def observe(self, agent):
        return np.array([self.steps], np.float32)


@pytest.fixture
def toy():
    return Toy


@pytest.fixture
def arenas():
    """Opens arenas with real workers, and closes them after the test."""
    opened = []

    def open_arena(factory, arguments=None, games=1, seed=0, state=False, frames=False, workers=1, **options):
        venue = PettingZooVenue(factory, arguments or {}, workers=workers, **options)
        opened.append(venue.open(games, seed, state=state, frames=frames))
        return opened[-1]

    yield open_arena
    for arena in opened:
        arena.close()


@pytest.fixture
def inline(arenas, monkeypatch):
    """The same with no processes. An arena's games are its `envs`."""
    monkeypatch.setattr("fortattack.envs.pettingzoo.arena.WorkerPool", InlinePool)
    for name in ("path", "meta_path"):  # a game's file puts its folder first
        monkeypatch.setattr(sys, name, list(getattr(sys, name)))
    bits, state = np.random.get_bit_generator(), random.getstate()

    def open_arena(*arguments, **options):
        arena = arenas(*arguments, **options)
        arena.envs = [env for batch in arena._pool.batches for env in batch.envs()]
        return arena

    yield open_arena
    np.random.set_bit_generator(bits)
    random.setstate(state)


@pytest.fixture
def training(inline):
    """A tiny run that saves nothing, whose games are in this process."""
    from master import Training

    def make(game, **settings):
        tiny = {"test": True, "width": 16, "threads": 1, "workers": 1, "num_games": 8, "num_frames": 256}
        return Training(env_name=game, **tiny | settings)

    return make


@pytest.fixture
def play():
    def allowed(arena, team, rng):
        seen, actions = arena.observe(team), arena.spaces[team].actions
        if rng is None:
            return np.zeros((*seen["alive"].shape, *actions.shape), actions.dtype)
        if actions.continuous:
            return rng.normal(size=(*seen["alive"].shape, *actions.shape)).astype(np.float32)
        return (rng.random(seen["action_mask"].shape) * seen["action_mask"]).argmax(-1)

    def step(arena, rng=None):
        """One step of zeros, or of random actions that the masks allow."""
        actions = {team: allowed(arena, team, rng) for team in arena.spaces}
        return SimpleNamespace(actions=actions, **vars(arena.step(actions)))

    return step


@pytest.fixture
def refused():
    def check(message, function, *arguments, **keywords):
        with pytest.raises(InputError, match=message) as caught:
            function(*arguments, **keywords)
        assert "\n" not in str(caught.value)

    return check
