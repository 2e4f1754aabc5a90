"""Cross-play: every guard against every attacker, with intervals, ratings and the Nash mixture."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eval.lineup import Lineup, Side, Slots
from eval.play import Progress, play
from eval.statistics import rating_intervals, wilson_interval
from fortattack.rules import ATTACKERS, GUARDS, TEAMS
from master import solvers
from master.episodes import Episodes


@dataclass(frozen=True)
class Cell:
    """One pairing. From `guard_win` on, each number is a mean over its episodes."""

    guards: str
    attackers: str
    episodes: int
    guard_win: float
    attackers_dead: float
    time_up: float
    fort_reached: float
    guards_alive: float
    attackers_alive: float
    guard_return: float  # of one agent
    attacker_return: float
    length: float

    @property
    def players(self) -> dict[str, str]:
        return {GUARDS: self.guards, ATTACKERS: self.attackers}

    @property
    def scores(self) -> dict[str, float]:
        return {GUARDS: self.guard_win, ATTACKERS: self.fort_reached}

    @property
    def guard_win_ci(self) -> tuple[float, float]:
        """Wilson's 95% interval. Every episode has a random start, so even two scripts play independent games."""
        return wilson_interval(round(self.guard_win * self.episodes), self.episodes)

    def as_dict(self) -> dict[str, Any]:
        return {"players": self.players, "scores": self.scores, **asdict(self), "guard_win_ci": [*self.guard_win_ci]}


@dataclass(frozen=True)
class Rating:
    player: str
    elo: float
    elo_ci: tuple[float, float]


@dataclass(frozen=True)
class CrossPlay:
    players: dict[str, list[str]]  # by team
    sizes: dict[str, int]  # by team
    episodes: int  # in each cell
    seed: int
    cells: list[Cell]  # guards outermost

    @property
    def guard_win(self) -> np.ndarray:
        """[guards, attackers]"""
        return np.array([cell.guard_win for cell in self.cells]).reshape(len(self.players[GUARDS]), -1)

    @cached_property
    def ratings(self) -> dict[str, list[Rating]]:
        """Bradley-Terry ratings by team, on the Elo scale, with 95% intervals. They follow wins, not rewards."""
        wins, games = (self.guard_win * self.episodes).round(), np.full(self.guard_win.shape, self.episodes)
        elos = solvers.bradley_terry(wins, games)
        intervals = rating_intervals(wins, games, np.random.default_rng(self.seed))
        return {
            team: list(map(Rating, self.players[team], elo.tolist(), map(tuple, interval.tolist())))
            for team, elo, interval in zip(TEAMS, elos, intervals, strict=True)
        }

    @cached_property
    def nash(self) -> solvers.Equilibrium:
        """The mixtures of guards (`rows`) and attackers (`columns`) that no player of the table can exploit."""
        return solvers.nash(self.guard_win)

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "cells": [cell.as_dict() for cell in self.cells],
            "sizes": self.sizes,
            "seed": self.seed,
            "ratings": {team: [asdict(rating) for rating in ratings] for team, ratings in self.ratings.items()},
            "nash": {GUARDS: self.nash.rows.tolist(), ATTACKERS: self.nash.columns.tolist(), "value": self.nash.value},
        }


def match(
    guards: Side,
    attackers: Side,
    episodes: int,
    *,
    num_guards: int | None = None,
    num_attackers: int | None = None,
    max_steps: int = 100,
    seed: int = 0,
    guard_slots: Slots = (),
    attacker_slots: Slots = (),
    device: Any = "cpu",
    shard: bool = True,
    progress: Progress | None = None,
) -> CrossPlay:
    """Play `episodes` games of each of `guards` against each of `attackers`, under the paper's rules.

    Team sizes default to those at which the first checkpoint among the players was trained, or else 5 against 5.
    Slots are such as "0=bot:hold". Under torchrun every rank must make this call, unless `shard` is off.
    """
    lineup = Lineup.of(guards, attackers, num_guards, num_attackers, guard_slots, attacker_slots, device)
    pairings, players = lineup.pairings, {team: lineup.names(team) for team in TEAMS}
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(pairings)))
    for batch in play(
        lineup.rosters, pairings, episodes, lineup.sizes, max_steps, seed, shard=shard, progress=progress
    ):
        for name, column in _columns(batch.episodes).items():
            totals[name] += np.bincount(batch.numbers // episodes, column, len(pairings))
    cells = [
        Cell(
            players[GUARDS][guard],
            players[ATTACKERS][attacker],
            int(episodes),
            **{name: float(total[index] / episodes) for name, total in totals.items()},
        )
        for index, (guard, attacker) in enumerate(pairings)
    ]
    return CrossPlay(players, lineup.sizes, int(episodes), int(seed), cells)


def _columns(episodes: Episodes) -> dict[str, np.ndarray]:
    """What each episode adds to its `Cell`."""
    return episodes.facts | {
        "guard_win": episodes.scores[GUARDS],
        "guard_return": episodes.returns[GUARDS],
        "attacker_return": episodes.returns[ATTACKERS],
        "length": episodes.length,
    }
