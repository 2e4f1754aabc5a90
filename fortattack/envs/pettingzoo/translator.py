"""Between one team's arrays and the dicts of a PettingZoo game that someone else steps."""

import random
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from fortattack.envs.arena import Arena, Observation
from fortattack.envs.pettingzoo import api
from fortattack.envs.pettingzoo.actions import own_mask
from fortattack.envs.pettingzoo.agent_rows import AgentRows
from fortattack.envs.pettingzoo.api import Table
from fortattack.envs.pettingzoo.factory import Recipe
from fortattack.envs.pettingzoo.layout import survey
from fortattack.envs.pettingzoo.memory import Arrays
from fortattack.envs.pettingzoo.observations import MASK
from fortattack.envs.pettingzoo.teams import Teams
from fortattack.utils.errors import InputError


class Translator(Arena):
    """It reads and decodes as a worker does. To learn the spaces, it makes one copy of the game here and closes it."""

    _built_in = True

    def __init__(self, recipe: Recipe, patterns: Teams, team: str, channels: str = "auto") -> None:
        with ExitStack() as stack:
            stack.callback(random.setstate, random.getstate())  # many games seed these, which are the user's
            stack.callback(set_bit_generator, get_bit_generator())
            set_bit_generator(np.random.MT19937(0))
            env = recipe.make()
            stack.callback(getattr(env, "close", lambda: None))
            first = api.reset(env, seed=0)
            self._layout, groups = survey(env, patterns, 0, channels)
        self.spaces = self._layout.spaces
        self.team_sizes = {name: len(self._layout.agents(name)) for name in self.spaces}
        if team not in self.spaces:
            raise InputError(f"there is no team {team}: choose from {', '.join(self.spaces)}")
        arrays: Arrays = {name: np.zeros(*field) for name, field in self._layout.fields(games=1).items()}
        self._obs = self._layout.observation(arrays, team)
        self._known = {key for group in groups for key in group.agents.values()}
        self._groups = [group for group in groups if group.team == team]
        self._agents = [
            AgentRows(group, column, 0, 0, own_mask(group.decoder.actions, self.spaces[team].actions), arrays, 0)
            for group in self._groups
            for column in range(len(group.agents))
        ]
        keys = self._known if self._layout.takes_turns else [rows.key for rows in self._agents]  # only one has a turn
        views = [[table.get(key) for table in first] for key in keys]
        self._needs_infos = any(_has_mask(info) and not _has_mask(seen) for seen, info in views)

    def reset(self, mask: np.ndarray, bots: object = None) -> None:
        """Forget the views that waiting agents keep."""
        for rows in self._agents:
            rows.clear()

    def read(self, observations: Table, infos: Table | None, agents: Collection[Any] | None) -> Observation:
        """The team's observation of one game. An agent moves if it has an observation, and is among any `agents`.

        The others are dead, unless the game is turn-based and they are among the `agents`: then they are waiting.
        """
        if strangers := observations.keys() - self._known:
            cure = "give env_args that make the game that is being played"
            raise InputError(f"{min(map(str, strangers))} is not in the game's possible_agents: {cure}")
        if infos is None and self._needs_infos:
            raise InputError("this game gives its action masks in the infos: call act(observations, infos)")
        for slot, rows in enumerate(self._agents):
            is_listed = agents is None or rows.key in agents
            moves = is_listed and observations.get(rows.key) is not None
            waits = is_listed and not moves and self._layout.takes_turns
            if moves:
                rows.show(observations[rows.key], (infos or {}).get(rows.key))
                rows.check_finite()
            elif waits:
                rows.wait()
            else:
                rows.clear()
            self._obs["alive"][0, slot] = moves or waits
            if self._layout.takes_turns:
                self._obs["waiting"][0, slot] = waits
        return {name: array.copy() for name, array in self._obs.items()}

    def write(self, actions: np.ndarray, moving: np.ndarray) -> dict[Any, Any]:
        """The actions [1, N, ...] of those who are `moving` (bool [1, N]), by agent and as the game takes them."""
        parts = actions.reshape(1, len(self._agents), -1).astype(np.float32)
        decoded = (action for group in self._groups for action in self._layout.decode(group, parts))
        return {rows.key: action for rows, action, moves in zip(self._agents, decoded, moving[0], strict=True) if moves}


def _has_mask(given: Any) -> bool:
    return isinstance(given, Mapping) and given.get(MASK) is not None
