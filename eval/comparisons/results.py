"""What a comparison finds."""

import itertools
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from eval.plots.bands import Band
from eval.scoring.seeds import SeedScores
from eval.scoring.statistics import Interval, improvement_chance


@dataclass(frozen=True, eq=False)
class GroupResult:
    name: str
    runs: list[str]
    settings: dict[str, Any]  # those in which the groups differ
    scores: SeedScores
    curves: dict[str, Band]  # by "env_steps" and by "seconds", where they were asked for and the runs logged those

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.scores.as_dict(), "runs": self.runs, "settings": self.settings}


@dataclass(frozen=True)
class Chance:
    """That a seed of `group` scores higher than a seed of `over` against an opponent. Ties count half."""

    group: str
    over: str
    chance: float
    ci: Interval


@dataclass(frozen=True, eq=False)
class Comparison:
    team: str
    measure: str  # "win_rate", in which a draw counts half, or "return"
    opponents: list[str]
    episodes: int  # of each seed against each opponent
    groups: list[GroupResult]
    game: str
    sizes: dict[str, int]
    seed: int
    conditions: list[str]  # sentences on whatever was not the default
    notes: list[str]  # sentences on what the figures cannot show

    @property
    def chances(self) -> list[Chance]:
        """For each pair of groups, in both orders."""
        return [
            Chance(one.name, other.name, *improvement_chance(one.scores.table, other.scores.table))
            for one, other in itertools.permutations(self.groups, 2)
        ]

    def rows(self) -> list[dict[str, Any]]:
        """One for each seed against each opponent."""
        return [
            {"group": group.name, "run": group.runs[seed], "opponent": self.opponents[column], self.measure: score}
            for group in self.groups
            for (seed, column), score in zip(np.ndindex(group.scores.table.shape), group.scores.table.flat, strict=True)
        ]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        groups, chances = [group.as_dict() for group in self.groups], list(map(asdict, self.chances))
        return vars(self) | {"groups": groups, "chances": chances}
