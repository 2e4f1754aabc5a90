"""One result from several seeds of an experiment."""

from dataclasses import dataclass

import numpy as np

from eval.matches import CrossPlay
from eval.statistics import bootstrap_interval, interquartile_mean, wilson_interval
from fortattack.errors import InputError
from fortattack.rules import ATTACKERS, GUARDS, TEAMS


@dataclass(frozen=True)
class Summary:
    """The seeds' win rate against one opponent, or against "all"."""

    team: str
    opponent: str
    seeds: int
    episodes: int  # of each seed against each opponent
    iqm: float  # the interquartile mean
    iqm_ci: tuple[float, float] | None  # 95%; one seed says nothing of the spread between seeds


def over_seeds(table: CrossPlay, team: str) -> list[Summary]:
    """Take the players of `team` as seeds: a summary for each opponent and, if there are several, a last for all."""
    if team not in TEAMS:
        raise InputError(f"there is no team {team}: choose from {', '.join(TEAMS)}")
    wins = table.guard_win if team == GUARDS else 1 - table.guard_win.T
    opponents = table.players[ATTACKERS if team == GUARDS else GUARDS]
    groups = [(name, wins[:, [column]]) for column, name in enumerate(opponents)]
    groups += [("all", wins)] * (len(opponents) > 1)
    return [
        Summary(team, name, len(wins), table.episodes, interquartile_mean(rates), _interval(rates, table))
        for name, rates in groups
    ]


def _interval(rates: np.ndarray, table: CrossPlay) -> tuple[float, float] | None:
    between_seeds = bootstrap_interval(rates, np.random.default_rng(table.seed))
    if between_seeds is None:
        return None
    # Seeds that happen to tie, as when all win every game, are no proof of a rate beyond what their episodes show.
    episodes = rates.size * table.episodes
    within = wilson_interval(interquartile_mean(rates) * episodes, episodes)
    return max(0.0, min(between_seeds[0], within[0])), min(1.0, max(between_seeds[1], within[1]))
