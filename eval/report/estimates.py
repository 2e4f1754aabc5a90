"""The numbers in a report's sentences: a team's result with its 95% interval, and how two results differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from eval.scoring.cells import Cell
from eval.scoring.records import Record
from eval.scoring.statistics import Interval


@dataclass(frozen=True)
class Estimate:
    """What players are compared by: a score from 0 to 1 if there is a `record`, and otherwise a mean return."""

    value: float
    ci: Interval
    record: Record | None = None

    @classmethod
    def of(cls, cells: Sequence[Cell], team: str, by_score: bool) -> "Estimate":
        """Over all the cells."""
        if by_score:
            record = Record.pooled(cell.records[team] for cell in cells)
            return cls(record.score, record.score_ci, record)
        mean = sum(cell.returns[team] for cell in cells) / len(cells)
        radii = [ci[1] - cell.returns[team] for cell in cells if (ci := cell.returns_ci[team])]
        radius = math.hypot(*radii) / len(cells)
        return cls(mean, (mean - radius, mean + radius))

    def lead_over(self, other: "Estimate") -> Interval:
        """Newcombe's interval for the difference: the distances to the ends add in squares."""
        lead = self.value - other.value
        below = math.hypot(self.value - self.ci[0], other.ci[1] - other.value)
        above = math.hypot(self.ci[1] - self.value, other.value - other.ci[0])
        return lead - below, lead + above

    def in_words(self) -> str:
        """As in "wins 8% (3 to 19) and draws 66%", or "earns 1.5 (1.2 to 1.8)"."""
        if not self.record:
            return f"earns {number(self.value, False)} ({interval(self.ci, False)})"
        wins = f"wins {self.record.win_rate:.0%} ({interval(self.record.win_rate_ci, True)})"
        return f"{wins} and draws {self.record.draw_rate:.0%}" if self.record.draws else wins


def measure_name(*records: Record | None) -> str:
    """What to call the values of estimates that have these records."""
    known = [record for record in records if record]
    return Record.pooled(known).score_name if known else "return"


def verdict(change: Interval, above: str, unclear: str, below: str) -> str:
    """One of three answers, by where an interval lies against zero."""
    if change[0] > 0:
        return above
    return below if change[1] < 0 else unclear


def number(value: float, is_share: bool) -> str:
    return f"{value:.0%}" if is_share else f"{value:z.3g}".replace("-", "−")


def interval(ci: Interval, is_share: bool, signed: bool = False) -> str:
    """A share's is in points, with the ends rounded outwards so that no interval looks like a certainty."""
    ends = (math.floor(100 * ci[0]), math.ceil(100 * ci[1])) if is_share else ci
    sign = "+" if signed else ""
    return " to ".join(f"{end:{sign}z.3g}" if end else "0" for end in ends).replace("-", "−")
