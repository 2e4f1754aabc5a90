"""One result from several seeds of an experiment."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from eval.scoring.crossplay import CrossPlay, two_teams
from eval.scoring.statistics import Interval, bootstrap_interval, interquartile_mean, wilson_interval
from fortattack.utils.errors import InputError


@dataclass(frozen=True)
class Summary:
    """The seeds' win rate against one opponent, or against "all"."""

    team: str
    opponent: str
    seeds: int
    episodes: int  # of each seed against each opponent
    iqm: float  # the interquartile mean
    iqm_ci: Interval | None  # 95%; one seed says nothing of the spread between seeds


def over_seeds(table: CrossPlay, team: str) -> list[Summary]:
    """Take the players of `team` as seeds: a summary for each opponent and, if there are several, a last for all."""
    rival = seeds_rival(table.players, team)
    axes = (0, 1) if team == next(iter(table.players)) else (1, 0)
    wins, games = table.scores(team).transpose(axes), table.independent.transpose(axes)
    groups = [(name, slice(column, column + 1)) for column, name in enumerate(table.players[rival])]
    groups += [("all", slice(None))] * (len(groups) > 1)
    summaries = []
    for name, columns in groups:
        rates = wins[:, columns]
        interval = _interval(rates, int(games[:, columns].sum()), table.seed)
        summaries.append(Summary(team, name, len(wins), table.episodes, interquartile_mean(rates), interval))
    return summaries


def seeds_rival(teams: Collection[str], team: str) -> str:
    """The other of two teams."""
    first, second = two_teams(teams, "--over-seeds")
    if team not in teams:
        raise InputError(f"there is no team {team}: choose from {first}, {second}")
    return second if team == first else first


def _interval(rates: np.ndarray, episodes: int, seed: int) -> Interval | None:
    between_seeds = bootstrap_interval(rates, np.random.default_rng(seed))
    if between_seeds is None:
        return None
    # Seeds that happen to tie, as when all win every game, are no proof of a rate beyond what their episodes show.
    within = wilson_interval(interquartile_mean(rates) * episodes, episodes)
    return max(0.0, min(between_seeds[0], within[0])), min(1.0, max(between_seeds[1], within[1]))
