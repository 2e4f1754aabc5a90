"""What a comparison finds."""

import itertools
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from eval.plots.bands import Band
from eval.scoring.records import Record
from eval.scoring.seeds import SeedScores
from eval.scoring.statistics import Interval, improvement_chance

AXES = "env_steps", "seconds"  # of its curves


@dataclass(frozen=True, eq=False)
class GroupResult:
    name: str
    runs: list[str]
    settings: dict[str, Any]  # those in which the groups differ
    scores: SeedScores  # in the measure of the comparison
    records: np.ndarray  # [seeds, opponents] of `Record`s
    returns: np.ndarray  # [seeds, opponents]
    curves: dict[str, Band]  # by each of `AXES`, where they were asked for and the runs logged those

    @property
    def record(self) -> Record:
        """Of all the seeds against all the opponents."""
        return Record.pooled(self.records.flat)

    def as_dict(self) -> dict[str, Any]:
        figures = self.scores.as_dict() | self.record.row()
        return {"name": self.name, **figures, "runs": self.runs, "settings": self.settings}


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
    measure: str  # "wins", "score", "return" or the key of a logged metric
    opponents: list[str]
    episodes: int  # of each seed against each opponent
    groups: list[GroupResult]
    game: str
    sizes: dict[str, int]
    seed: int
    conditions: list[str]  # sentences on whatever was not the default
    notes: list[str]  # sentences on what the figures cannot show

    @property
    def record(self) -> Record:
        """Of all the groups together."""
        return Record.pooled(group.record for group in self.groups)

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
            {"group": group.name, "run": group.runs[seed], "opponent": self.opponents[column]}
            | record.row()
            | {"return": float(group.returns[seed, column])}
            for group in self.groups
            for (seed, column), record in np.ndenumerate(group.records)
        ]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        groups, chances = [group.as_dict() for group in self.groups], list(map(asdict, self.chances))
        return vars(self) | {"groups": groups, "chances": chances}
