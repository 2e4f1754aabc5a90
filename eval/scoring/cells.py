"""What the episodes of one pairing come to."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from eval.play.waves import Batch
from eval.scoring.statistics import Interval, mean_interval, score_interval
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS

_OF_THE_FORT = {"attackers_dead", "time_up", "fort_reached", "guards_alive", "attackers_alive"}


@dataclass(frozen=True)
class Cell:
    """One pairing, with its figures by team. Intervals are 95%."""

    players: dict[str, str]
    episodes: int
    independent: int  # how many of them count as evidence: one, if they were all the same game
    wins: dict[str, int]
    draws: dict[str, int]
    losses: dict[str, int]
    returns: dict[str, float]  # an agent's, on average
    returns_ci: dict[str, Interval | None]  # none where the returns did not vary, which says nothing of their spread
    length: float
    facts: dict[str, float] = field(default_factory=dict)  # the means of whatever else the game tells

    @property
    def scores(self) -> dict[str, float]:
        """Win rates, in which a draw counts half."""
        return {team: (wins + self.draws[team] / 2) / self.episodes for team, wins in self.wins.items()}

    @property
    def scores_ci(self) -> dict[str, Interval]:
        counts = self.wins, self.draws, self.losses
        return {t: score_interval(*(c[t] * self.independent / self.episodes for c in counts)) for t in self.players}

    def as_dict(self) -> dict[str, Any]:
        return {"players": self.players, "scores": self.scores, "scores_ci": self.scores_ci, **asdict(self)}

    def row(self) -> dict[str, Any]:
        """Each team's player under its name, and its figures under "<team>/...", as a run's metrics have them."""
        row = self.facts | {"episodes": self.episodes, "length": self.length}
        for team, (low, high) in self.scores_ci.items():
            own = {"win_rate": self.scores[team], "low": low, "high": high, "return": self.returns[team]}
            row |= {f"{team}/{name}": value for name, value in own.items()}
        return {**self.players, **row}


class FortCell(Cell):
    """A cell of a game that tells FortAttack's figures, which has them under the original's names too."""

    guards = property(lambda self: self.players[GUARDS])
    attackers = property(lambda self: self.players[ATTACKERS])
    guard_win = property(lambda self: self.scores[GUARDS])
    guard_win_ci = property(lambda self: self.scores_ci[GUARDS])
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
        varied = {key for key, (*_, least, most) in figures.items() if not np.isclose(least, most, 1e-5, 1e-4)}
        wins, draws, losses = ({t: round(figures[end, t][0]) for t in players} for end in ("wins", "draws", "losses"))
        returns = {team: figures["returns", team] for team in players}
        told = {name: total / count for (of, name), (total, *_) in figures.items() if of == "facts"}
        has_fort = players.keys() == set(TEAMS) and told.keys() >= _OF_THE_FORT
        return (FortCell if has_fort else Cell)(
            players,
            count,
            count if varied else 1,
            wins,
            draws,
            losses,
            returns={team: total / count for team, (total, *_) in returns.items()},
            returns_ci={
                team: mean_interval(total, squares, count) if varied and least < most else None
                for team, (total, squares, least, most) in returns.items()
            },
            length=figures["course", "length"][0] / count,
            facts=told,
        )
