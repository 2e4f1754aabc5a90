"""One result from several seeds of an experiment."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from eval.scoring.crossplay import CrossPlay, two_teams
from eval.scoring.records import Record
from eval.scoring.statistics import Interval, bootstrap_interval, interquartile_mean, mean_interval, wilson_interval
from fortattack.utils.errors import InputError


@dataclass(frozen=True)
class Summary:
    """The seeds' score against one opponent, or against "all"."""

    team: str
    opponent: str
    seeds: int
    episodes: int  # of each seed against each opponent
    iqm: float  # the interquartile mean
    iqm_ci: Interval | None  # 95%; one seed says nothing of the spread between seeds
    record: Record  # of all the seeds together

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "record"} | self.record.row()


@dataclass(frozen=True, eq=False)
class SeedScores:
    """Intervals are Student's 95% over seeds. One seed has none."""

    table: np.ndarray  # [seeds, opponents]
    opponents: list[str]
    games: np.ndarray | None  # behind each rate, in the same shape. None if the table holds returns

    @classmethod
    def of(cls, table: CrossPlay, team: str) -> "SeedScores":
        """With the players of one of two teams as the seeds."""
        rival = seeds_rival(table.players, team)
        axes = (0, 1) if team == next(iter(table.players)) else (1, 0)
        return cls(table.scores(team).transpose(axes), table.players[rival], table.independent.transpose(axes))

    @property
    def mean(self) -> float:
        return float(self.table.mean())

    @property
    def ci(self) -> Interval | None:
        return self._interval(self.table.mean(axis=1), np.sum)

    @property
    def worst(self) -> float:
        """Each seed's lowest score, on average. Seeds may be weak against different opponents."""
        return float(self.table.min(axis=1).mean())

    @property
    def worst_ci(self) -> Interval | None:
        return self._interval(self.table.min(axis=1), np.min)

    @property
    def hardest(self) -> str:
        return self.opponents[self.table.mean(axis=0).argmin()]

    def as_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("mean", "ci", "worst", "worst_ci", "hardest")}
        return {
            "seeds": len(self.table),
            **figures,
            "iqm": interquartile_mean(self.table),
            "scores": self.table.tolist(),
        }

    def _interval(self, values: np.ndarray, counted: Any) -> Interval | None:
        """`counted` gives the games behind one seed's value, from those against each opponent."""
        if len(values) < 2:
            return None
        between = mean_interval(float(values.sum()), float((values**2).sum()), len(values))
        return between if self.games is None else _widened(between, values.mean(), counted(self.games, axis=1).sum())


def over_seeds(table: CrossPlay, team: str) -> list[Summary]:
    """Take the players of `team` as seeds: a summary for each opponent and, if there are several, a last for all."""
    scores = SeedScores.of(table, team)
    records = table.records(team) if team == next(iter(table.players)) else table.records(team).T
    groups = [(name, [column]) for column, name in enumerate(scores.opponents)]
    if len(groups) > 1:
        groups.append(("all", list(range(len(groups)))))
    summaries = []
    for name, columns in groups:
        own, record = scores.table[:, columns], Record.pooled(records[:, columns].flat)
        interval = _interval(own, record.independent, table.seed)
        summaries.append(Summary(team, name, len(own), table.episodes, interquartile_mean(own), interval, record))
    return summaries


def seeds_rival(teams: Collection[str], team: str) -> str:
    """The other of two teams."""
    first, second = two_teams(teams, "--over-seeds")
    if team not in teams:
        raise InputError(f"there is no team {team}: choose from {first}, {second}")
    return second if team == first else first


def _interval(rates: np.ndarray, episodes: float, seed: int) -> Interval | None:
    between_seeds = bootstrap_interval(rates, np.random.default_rng(seed))
    return between_seeds and _widened(between_seeds, interquartile_mean(rates), episodes)


def _widened(between_seeds: Interval, rate: float, episodes: float) -> Interval:
    """Seeds that happen to tie, as when all win every game, are no proof of a rate beyond what their episodes show."""
    within = wilson_interval(rate * episodes, episodes)
    return max(0.0, min(between_seeds[0], within[0])), min(1.0, max(between_seeds[1], within[1]))
