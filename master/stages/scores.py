"""A score for each game of a mixture: in training, and against held-out players."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena
from fortattack.envs.mixture import MixedArena
from master.league.matchmaker import Matchmaker
from master.master import Callback, Master
from master.players.roster import Roster
from master.rollout.episodes import Episodes
from master.rollout.metrics import Metrics, episode_metrics


class Scorekeeper(Matchmaker):
    """Another matchmaker, which also reports on each game of a mixture, as in `red/score/size=3`."""

    def __init__(self, inner: Matchmaker, arena: Callable[[], Arena]) -> None:
        self.inner, self._arena = inner, arena

    def draw(self, rosters: dict[str, Roster], count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return self.inner.draw(rosters, count, rng)

    def record(self, master: Any, episodes: Episodes) -> Metrics:
        arena, metrics = self._arena(), {}
        if isinstance(arena, MixedArena):
            versions, returns = arena.versions[episodes.game], {}
            for team, slots in arena.team_sizes.items():  # those that only fill a team up are no part of its mean
                sizes = np.array([part.team_sizes[team] for part in arena.arenas.values()])
                returns[team] = episodes.returns[team] * slots / sizes[versions]
            episodes = replace(episodes, returns=returns)
            metrics = episode_metrics(episodes, master.rosters)
            for version, name in enumerate(arena.arenas):
                own = episode_metrics(replace(episodes.select(versions == version), facts={}), master.rosters)
                metrics |= {f"{key}/{name}": value for key, value in own.items()}
        return metrics | self.inner.record(master, episodes)

    def summary(self) -> dict[str, Any]:
        return self.inner.summary()

    def state_dict(self) -> dict[str, Any]:
        return self.inner.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.inner.load_state_dict(state)


class Judges(Callback):
    """The held-out matches of each game of a stage, by its name. The metrics gain the mean, and each game's own.

    They also play when `is_ending` says that the stage has spent its steps.
    """

    def __init__(self, judges: Mapping[str, Callback], is_ending: Callable[[Master], bool]) -> None:
        self._judges, self._is_ending = judges, is_ending

    def on_start(self, master: Master) -> None:
        for judge in self._judges.values():
            judge.on_start(master)

    def on_update(self, master: Master, metrics: Metrics) -> None:
        results: dict[str, dict[str, float]] = {}
        for name, judge in self._judges.items():
            added = metrics | ({"progress": 1.0} if self._is_ending(master) else {})
            judge.on_update(master, added)
            for key in (key for key in added if key not in metrics):
                results.setdefault(key, {})[name] = added[key]
        for key, by_game in results.items():
            metrics[key] = fmean(by_game.values())
            metrics |= {f"{key}/{name}": value for name, value in by_game.items() if name}

    def close(self) -> None:
        with ExitStack() as stack:
            for judge in self._judges.values():
                stack.callback(judge.close)
