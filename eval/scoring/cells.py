"""The results of one pairing of players, and how they are counted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eval.scoring.records import Record
from eval.scoring.statistics import Interval, mean_interval
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS
from master.rollout.waves import Batch

_OF_THE_FORT = {"attackers_dead", "time_up", "fort_reached", "guards_alive", "attackers_alive"}
_IN_JSON = (
    *("players", "episodes", "independent", "wins", "draws", "losses", "win_rates", "win_rates_ci"),
    *("scores", "scores_ci", "returns", "returns_ci", "length", "facts"),
)


@dataclass(frozen=True)
class Cell:
    """One pairing, with its figures by team. Intervals are 95%."""

    players: dict[str, str]
    records: dict[str, Record]
    returns: dict[str, float]  # an agent's, on average
    returns_ci: dict[str, Interval | None]  # none where the returns did not vary, which says nothing of their spread
    length: float
    facts: dict[str, float] = field(default_factory=dict)  # the means of whatever else the game tells

    @property
    def episodes(self) -> int:
        return next(iter(self.records.values())).episodes

    @property
    def independent(self) -> int:
        """How many of the episodes count as evidence: one, if they were all the same game."""
        return round(next(iter(self.records.values())).independent)

    # The records' figures, by team.
    wins = property(lambda self: self._by_team("wins"))
    draws = property(lambda self: self._by_team("draws"))
    losses = property(lambda self: self._by_team("losses"))
    win_rates = property(lambda self: self._by_team("win_rate"))
    win_rates_ci = property(lambda self: self._by_team("win_rate_ci"))
    scores = property(lambda self: self._by_team("score"))
    scores_ci = property(lambda self: self._by_team("score_ci"))

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _IN_JSON}

    def row(self) -> dict[str, Any]:
        """Each team's player under its name, and its figures under "<team>/...", as a run's metrics have them."""
        row = self.facts | {"episodes": self.episodes, "length": self.length}
        for team, record in self.records.items():
            own = record.row() | {"return": self.returns[team]}
            own["low"], own["high"] = record.win_rate_ci
            own["score_low"], own["score_high"] = record.score_ci
            row |= {f"{team}/{name}": value for name, value in own.items()}
        return {**self.players, **row}

    def _by_team(self, figure: str) -> dict[str, Any]:
        return {team: getattr(record, figure) for team, record in self.records.items()}


class FortCell(Cell):
    """A cell of a game that tells FortAttack's figures, which has them under the original's names too."""

    guards = property(lambda self: self.players[GUARDS])
    attackers = property(lambda self: self.players[ATTACKERS])
    guard_win = property(lambda self: self.win_rates[GUARDS])
    guard_win_ci = property(lambda self: self.win_rates_ci[GUARDS])
    attackers_dead = property(lambda self: self.facts["attackers_dead"])
    time_up = property(lambda self: self.facts["time_up"])
    fort_reached = property(lambda self: self.facts["fort_reached"])
    guards_alive = property(lambda self: self.facts["guards_alive"])
    attackers_alive = property(lambda self: self.facts["attackers_alive"])
    guard_return = property(lambda self: self.returns[GUARDS])
    attacker_return = property(lambda self: self.returns[ATTACKERS])

    def as_dict(self) -> dict[str, Any]:
        names = (name for name, member in vars(FortCell).items() if isinstance(member, property))
        return super().as_dict() | {name: getattr(self, name) for name in names}


def differ(least: Any, most: Any) -> Any:
    """Whether a figure varied between episodes by more than rounding. If none did, they were all the same game."""
    return ~np.isclose(least, most, 1e-5, 1e-4)


class Tally:
    """Running figures for each pairing, so that no episode has to be kept."""

    def __init__(self, pairings: int, episodes: int) -> None:
        self._pairings, self._episodes = pairings, episodes
        # By kind of column and name, [pairings] each: the sum, the sum of squares, the least and the most.
        self._figures: dict[tuple[str, str], np.ndarray] = {}

    def add(self, batch: Batch) -> None:
        cells, played = batch.numbers // self._episodes, batch.episodes
        columns = {
            "wins": {team: scores > 0.5 for team, scores in played.scores.items()},
            "draws": {team: scores == 0.5 for team, scores in played.scores.items()},
            "losses": {team: scores < 0.5 for team, scores in played.scores.items()},
            "returns": played.returns,
            "facts": played.facts,
            "course": {"length": played.length, "start": batch.traces[:, 0], "moves": batch.traces[:, 1]},
        }
        for kind, named in columns.items():
            for name, column in named.items():
                blank, values = np.full((self._pairings, 4), (0, 0, np.inf, -np.inf)).T, column.astype(float)
                total, squares, least, most = self._figures.setdefault((kind, name), blank)
                np.add.at(total, cells, values)
                np.add.at(squares, cells, values**2)
                np.minimum.at(least, cells, values)
                np.maximum.at(most, cells, values)

    def cell(self, index: int, players: dict[str, str]) -> Cell:
        count, figures = self._episodes, {key: rows[:, index].tolist() for key, rows in self._figures.items()}
        varied = {key for key, (*_, least, most) in figures.items() if differ(least, most)}
        records = {}
        for team in players:
            wins, draws, losses = (round(figures[end, team][0]) for end in ("wins", "draws", "losses"))
            records[team] = Record(wins, draws, losses, independent=count if varied else 1)
        returns = {team: figures["returns", team] for team in players}
        facts = {name: total / count for (of, name), (total, *_) in figures.items() if of == "facts"}
        has_fort = players.keys() == set(TEAMS) and facts.keys() >= _OF_THE_FORT
        return (FortCell if has_fort else Cell)(
            players,
            records,
            returns={team: total / count for team, (total, *_) in returns.items()},
            returns_ci={
                team: mean_interval(total, squares, count) if varied and least < most else None
                for team, (total, squares, least, most) in returns.items()
            },
            length=figures["course", "length"][0] / count,
            facts=facts,
        )
