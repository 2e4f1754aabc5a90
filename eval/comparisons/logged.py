"""A metric that the runs logged as they trained, as the measure of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from eval.comparisons.groups import Group
from eval.comparisons.results import AXES
from eval.panels import MEASURES
from eval.plots.bands import Band, band_of
from eval.plots.curves import read_metrics
from eval.scoring.seeds import SeedScores
from fortattack.utils.errors import InputError, did_you_mean

History = dict[str, np.ndarray]  # a run's metrics, each [updates]


@dataclass(frozen=True)
class Logged:
    key: str
    histories: dict[str, list[History]]  # by a group's folder, one for each seed

    @classmethod
    def read(cls, groups: Sequence[Group], name: str, team: str) -> "Logged":
        """`name` is a key of metrics.jsonl. It may leave out the prefix of `team`."""
        histories = {group.folder: list(map(_history, (seed.run.path for seed in group.seeds))) for group in groups}
        keys = {key for own in histories.values() for history in own for key in history}
        logged = cls(name if name in keys else f"{team}/{name}", histories)
        if not any(map(logged.has, groups)):
            hint = did_you_mean(name, [*MEASURES, *keys]) or did_you_mean(logged.key, keys)
            cure = hint or f": choose from {', '.join(MEASURES)} and the keys of metrics.jsonl"
            raise InputError(f"--measure cannot be {name!r}, which no group logged{cure}")
        return logged

    def has(self, group: Group) -> bool:
        return all(np.isfinite(history.get(self.key, [])).any() for history in self.histories[group.folder])

    def final(self, group: Group) -> SeedScores:
        """Each seed's mean over the last tenth of its entries."""
        known = (history[self.key][np.isfinite(history[self.key])] for history in self.histories[group.folder])
        return SeedScores(np.array([[values[len(values) * 9 // 10 :].mean()] for values in known]), [""], None)

    def curves(self, group: Group) -> dict[str, Band]:
        return {
            x: band for x in AXES if (band := band_of(self.histories[group.folder], x, self.key, holds=x == "seconds"))
        }


def _history(run: Path) -> History:
    return read_metrics(run) if (run / "metrics.jsonl").exists() else {}
