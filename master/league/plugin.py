"""A user's own matchmaker, by itself or in a league."""

from typing import Any

import numpy as np

from fortattack.utils import plugins, sources
from fortattack.utils.arrays import checked
from fortattack.utils.plugins import PluginError
from master.league.matchmaker import Matchmaker, Trainer
from master.players.roster import Roster
from master.rollout.episodes import Episodes


def is_matchmaker(plugin: Any) -> bool:
    """Whether it is a `Matchmaker` or its class, and not a function that weighs a pool's members."""
    return isinstance(plugin, Matchmaker) or (isinstance(plugin, type) and issubclass(plugin, Matchmaker))


class Drawing(Matchmaker):
    """The user's matchmaker draws the players. `base` still keeps the pools and the ratings, if it is a league."""

    def __init__(self, name: str, base: Matchmaker) -> None:
        plugin = plugins.load(name)
        self._name, self._base = name, base
        self._own = plugins.make(plugin, name) if isinstance(plugin, type) else plugin

    def draw(self, rosters: dict[str, Roster], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        drawn = self._own.draw(rosters, count, rng)
        if not isinstance(drawn, dict) or drawn.keys() != rosters.keys():
            raise PluginError(f"{self._name} draws {drawn!r:.60}: expected a dict with the keys {list(rosters)}")
        for team, roster in rosters.items():
            what = f"the draw of {self._name} for {team}"
            if not np.isin(checked(drawn[team], [count], "i", what), range(len(roster.players))).all():
                raise PluginError(f"{what} is out of range: expected indices from 0 to {len(roster.players) - 1}")
        return drawn

    def record(self, master: Trainer, episodes: Episodes) -> dict[str, float]:
        own = self._own.record(master, episodes) or {}  # first, while the episodes' indices still hold
        return self._base.record(master, episodes) | own

    def summary(self) -> dict[str, Any]:
        return self._base.summary() | self._own.summary()

    def state_dict(self) -> dict[str, Any]:
        return self._base.state_dict() | {"plugin": self._own.state_dict(), "plugin_name": self._name}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._base.load_state_dict(state)
        if sources.is_same(state.get("plugin_name", ""), self._name):  # a resumed run may have been given another
            self._own.load_state_dict(state["plugin"])
