"""The result of a match: a table of every pairing, with ratings and the Nash mixture."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eval.scoring.cells import Cell
from eval.scoring.records import Record
from eval.scoring.statistics import Interval, rating_intervals
from fortattack.game.rules import GUARDS, NAME
from fortattack.utils.errors import InputError
from master.league import solvers


@dataclass(frozen=True)
class Rating:
    player: str
    elo: float
    elo_ci: Interval


@dataclass(frozen=True)
class CrossPlay:
    """A `Cell` for each pairing of players. Its tables have an axis for each team, over that team's players."""

    players: dict[str, list[str]]  # by team
    sizes: dict[str, int]  # by team
    episodes: int  # in each cell
    seed: int
    cells: list[Any]  # `Cell`s, or `FortCell`s for FortAttack, with the first team outermost
    game: str = NAME
    conditions: list[str] = field(default_factory=list)  # sentences on whatever was not the default
    alike: bool = False  # whether the teams differ in size at most, and a name is the same player on each

    def record(self, team: str) -> Record:
        """The team's wins, draws and losses over the whole table."""
        return Record.pooled(cell.records[team] for cell in self.cells)

    def records(self, team: str) -> np.ndarray:
        """The team's `Record` in each pairing."""
        return self._table(lambda cell: cell.records[team])

    def win_rates(self, team: str) -> np.ndarray:
        return self._table(lambda cell: cell.records[team].win_rate)

    def draw_rates(self, team: str) -> np.ndarray:
        return self._table(lambda cell: cell.records[team].draw_rate)

    def scores(self, team: str) -> np.ndarray:
        """The team's mean scores: 1 for a win, 0.5 for a draw and 0 for a loss."""
        return self._table(lambda cell: cell.scores[team])

    def returns(self, team: str) -> np.ndarray:
        return self._table(lambda cell: cell.returns[team])

    @property
    def independent(self) -> np.ndarray:
        return self._table(lambda cell: cell.independent)

    @property
    def guard_win(self) -> np.ndarray:
        """[guards, attackers]"""
        return self.win_rates(GUARDS)

    @property
    def is_symmetric(self) -> bool:
        """Whether the same players play for teams that are alike. Each then has one rating, from all its games."""
        first, *others = self.players.values()
        return self.alike and all(sorted(other) == sorted(set(first)) == sorted(first) for other in others)

    @cached_property
    def ratings(self) -> dict[str, list[Rating]]:
        """Bradley-Terry ratings of two teams, on the Elo scale, with 95% intervals. They follow the scores."""
        games = self.independent
        wins = self.scores(two_teams(self.players, "a rating")[0]) * games
        rate = self._on_one_scale if self.is_symmetric else solvers.bradley_terry
        elos, intervals = rate(wins, games), rating_intervals(wins, games, np.random.default_rng(self.seed), rate)
        return {
            team: list(map(Rating, names, elo.tolist(), map(tuple, interval.tolist())))
            for (team, names), elo, interval in zip(self.players.items(), elos, intervals, strict=True)
        }

    @cached_property
    def nash(self) -> solvers.Equilibrium:
        """The mixtures of the first team (`rows`) and the second that no player of the table can exploit."""
        return solvers.nash(self.scores(two_teams(self.players, "a Nash mixture")[0]))

    def rows(self) -> list[dict[str, Any]]:
        """One for each cell."""
        return [cell.row() for cell in self.cells]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        names = ("game", "conditions", "sizes", "seed")
        result = {"cells": [cell.as_dict() for cell in self.cells], **{name: getattr(self, name) for name in names}}
        if len(self.players) == 2:
            mixtures = dict(zip(self.players, (self.nash.rows.tolist(), self.nash.columns.tolist()), strict=True))
            result["ratings"] = {team: list(map(asdict, ratings)) for team, ratings in self.ratings.items()}
            result["nash"] = mixtures | {"value": self.nash.value}
        return result

    def _on_one_scale(self, wins: np.ndarray, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With every result counted from both sides, the rows and the columns get the same ratings."""
        rows, columns = self.players.values()
        wins, games = (table[:, [*map(columns.index, rows)]] for table in (wins, games))
        elos, _ = solvers.bradley_terry(wins + (games - wins).clip(min=0).T, games + games.T)
        return elos, elos[[*map(rows.index, columns)]]

    def _table(self, figure: Callable[[Cell], Any]) -> np.ndarray:
        return np.reshape([figure(cell) for cell in self.cells], [len(names) for names in self.players.values()])


def two_teams(teams: Collection[str], wanted: str) -> tuple[str, str]:
    if len(teams) != 2:
        raise InputError(f"{wanted} needs two teams, and this game has {len(teams)}: {', '.join(teams)}")
    first, second = teams
    return first, second
