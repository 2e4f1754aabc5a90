"""What one knock-out did, with its intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eval.scoring.records import Record
from eval.scoring.statistics import Interval, mean_interval, score_interval, wilson_interval

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Effect:
    """One knock-out of one player, over all its opponents. Intervals are 95%."""

    team: str
    player: str
    side: str  # "opponents" or "teammates"
    kind: str  # "most", "least", "random" or "uniform"
    episodes: int
    applies: float  # the share of moves with two or more candidates in sight; the next are means over them
    weight: float | None  # the hidden agent's share of the attention
    variation: float | None  # the change in action probabilities, from 0 to 1
    variation_ci: Interval | None
    intact: Record
    knocked_out: Record  # of the same episodes
    win_change_ci: Interval
    score_change_ci: Interval
    intact_return: float  # an agent's, on average
    return_change: float
    return_change_ci: Interval | None  # one episode gives none

    @property
    def intact_win(self) -> float:
        return self.intact.win_rate

    @property
    def win_change(self) -> float:
        return self.knocked_out.win_rate - self.intact.win_rate

    @property
    def score_change(self) -> float:
        return self.knocked_out.score - self.intact.score

    def row(self) -> dict[str, Any]:
        """With each interval as two columns."""
        figures = {name: value for name, value in vars(self).items() if not isinstance(value, Record)}
        figures |= {
            "intact_win": self.intact_win,
            "intact_draw": self.intact.draw_rate,
            "intact_score": self.intact.score,
        }
        figures |= {"win_change": self.win_change, "score_change": self.score_change}
        row = {}
        for name, value in figures.items():
            if (stem := name.removesuffix("_ci")) == name:
                row[name] = value
            else:
                row[f"{stem}_low"], row[f"{stem}_high"] = value or (None, None)
        return row


def change_interval(changes: np.ndarray) -> Interval:
    """Tango's interval for the mean of paired changes from -1 to 1. It keeps a width when all are 0.

    A change to or from a draw counts as half of a whole one, which errs on the wide side.
    """
    gained, lost = changes.clip(min=0).sum(), -changes.clip(max=0).sum()
    low, high = score_interval(float(gained), float(len(changes) - gained - lost), float(lost))
    return 2 * low - 1, 2 * high - 1


def return_interval(changes: np.ndarray) -> Interval | None:
    return mean_interval(float(changes.sum()), float(changes @ changes), len(changes)) if len(changes) > 1 else None


def ratio_interval(sums: np.ndarray, counts: np.ndarray) -> Interval:
    """For the share `sums.sum() / counts.sum()`, over episodes [E]: they are independent, and their moves are not.

    Episodes that all agree do not show that none could differ: then it is Wilson's, for how many might.
    """
    sums, counts = sums[counts > 0], counts[counts > 0]
    ratio = min(float(sums.sum() / counts.sum()), 1)
    errors = (sums - ratio * counts) / counts.mean()
    if np.abs(errors).max() < _ROUNDING:
        return wilson_interval(ratio * len(sums), len(sums))
    low, high = mean_interval(0, float(errors @ errors), len(errors))
    return max(ratio + low, 0), min(ratio + high, 1)
