"""A team's wins, draws and losses. Every table, sentence, figure and file about results is written from these.

"Wins" and "win rate" count wins alone. A "score" counts a draw as half a win.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eval.scoring.statistics import Interval, score_interval, wilson_interval

SCORE_NOTE = "A score counts a draw as half a win."


@dataclass(frozen=True)
class Record:
    """The results of one team in one or more episodes. Intervals are 95%."""

    wins: int
    draws: int
    losses: int
    independent: float  # how many of the episodes count as evidence: one, if they were all the same game

    @classmethod
    def of(cls, scores: ArrayLike) -> "Record":
        """Count independent episodes, from a team's 1, 0.5 or 0 in each."""
        scores = np.asarray(scores)
        return cls(int((scores > 0.5).sum()), int((scores == 0.5).sum()), int((scores < 0.5).sum()), scores.size)

    @classmethod
    def pooled(cls, records: Iterable["Record"]) -> "Record":
        """Add up records. The evidence is Kish's effective sample size, so repeats of one game stay one game."""
        parts = list(records)
        episodes = sum(part.episodes for part in parts)
        return cls(
            wins=sum(part.wins for part in parts),
            draws=sum(part.draws for part in parts),
            losses=sum(part.losses for part in parts),
            independent=episodes**2 / sum(part.episodes**2 / part.independent for part in parts),
        )

    @property
    def episodes(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def is_all_draws(self) -> bool:
        return self.draws == self.episodes

    @property
    def win_rate(self) -> float:
        return self.wins / self.episodes

    @property
    def draw_rate(self) -> float:
        return self.draws / self.episodes

    @property
    def loss_rate(self) -> float:
        return self.losses / self.episodes

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.episodes

    @property
    def win_rate_ci(self) -> Interval:
        return wilson_interval(self.win_rate * self.independent, self.independent)

    @property
    def score_ci(self) -> Interval:
        return score_interval(*(rate * self.independent for rate in (self.win_rate, self.draw_rate, self.loss_rate)))

    @property
    def score_name(self) -> str:
        """What to call `score` in a sentence. With no draws it is the win rate."""
        return "score" if self.draws else "win rate"

    @property
    def counts(self) -> str:
        """Won, drawn and lost, as in "4-33-13"."""
        return f"{self.wins}-{self.draws}-{self.losses}"

    def in_words(self, style: str = ".0%", plural: bool = False) -> str:
        """Such as "wins 8% and draws 66%", or "wins 8%" if no episode was drawn."""
        win, draw = ("win", "draw") if plural else ("wins", "draws")
        won = f"{win} {self.win_rate:{style}}"
        return f"{won} and {draw} {self.draw_rate:{style}}" if self.draws else won

    def row(self) -> dict[str, float]:
        """The columns that every table of results has, for CSV and for data frames."""
        counts = {"wins": self.wins, "draws": self.draws, "losses": self.losses}
        return counts | {"win_rate": self.win_rate, "draw_rate": self.draw_rate, "score": self.score}


def records_of(scores: np.ndarray) -> np.ndarray:
    """A team's scores [..., episodes] -> an array [...] of `Record`s."""
    return np.reshape(np.array([Record.of(row) for row in scores.reshape(-1, scores.shape[-1])]), scores.shape[:-1])


def figures_of(records: np.ndarray, name: str) -> np.ndarray:
    """One figure, such as "win_rate", of each `Record` in an array."""
    return np.reshape([getattr(record, name) for record in records.flat], records.shape)
