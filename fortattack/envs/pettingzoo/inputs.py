"""Checks on what the arena's caller gives it, so that a game never gets what is outside its spaces."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.envs.arena import Bots
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError, did_you_mean

_LARGEST = float(np.finfo(np.float32).max)


class ActionCheck:
    def __init__(self, team: str, space: TeamSpace) -> None:
        self._team, self._shape = team, space.actions.shape
        self._agents = [agent for kind in space.kinds for agent in kind.agents]
        own = [kind.actions for kind in space.kinds for _ in kind.agents]
        choices = len(space.actions.choices)
        shape = len(own), choices + space.actions.continuous
        self._used, self._low, self._high = np.zeros(shape, bool), np.full(shape, -_LARGEST), np.full(shape, _LARGEST)
        for slot, actions in enumerate(own):
            chosen = slice(len(actions.choices))
            self._used[slot, chosen] = self._used[slot, choices : choices + actions.continuous] = True
            self._low[slot, chosen], self._high[slot, chosen] = 0, np.subtract(actions.choices, 1)

    def rows(self, actions: Any, alive: np.ndarray) -> np.ndarray:
        """The actions as [games, agents, parts], with zeros for the dead and for parts that an agent lacks."""
        if np.shape(actions) != (shape := (*alive.shape, *self._shape)):
            given = "none" if actions is None else list(np.shape(actions))
            raise InputError(f"team {self._team} needs actions of shape {list(shape)}, and was given {given}")
        rows = np.where(alive[..., None] & self._used, np.reshape(actions, (len(alive), *self._used.shape)), 0)
        allowed = (rows >= self._low) & (rows <= self._high)
        if not allowed.all():
            game, slot, part = np.argwhere(~allowed)[0]
            expected = "a finite number" if self._low[slot, part] else f"0 to {self._high[slot, part]:.0f}"
            raise InputError(f"{self._agents[slot]} cannot play {rows[game, slot, part]}: expected {expected}")
        return rows


def bots_by_game(games: list[int], bots: Bots, spaces: Mapping[str, TeamSpace]) -> dict[int, dict[str, str]]:
    """For each of `games`, the teams that the game is to play itself, and with which bot."""
    chosen: dict[int, dict[str, str]] = {game: {} for game in games}
    for team, names in bots.items():
        if len(names) != len(games):
            raise InputError(f"{len(games)} games are being reset, but team {team} has bots for {len(names)}")
        known = spaces[team].bots if team in spaces else ()
        for game, name in zip(games, names, strict=True):
            if name and name not in known:
                hint = did_you_mean(name, known) or f": it has {', '.join(known) or 'none'}"
                raise InputError(f"the game has no bot {name} for team {team}{hint}")
            if name:
                chosen[game][team] = str(name)
    return chosen
