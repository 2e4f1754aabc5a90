"""When a run saves its checkpoints, and which of them is its best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from master.config.config import Config
from master.master import Budget, Callback, Master
from master.rollout.metrics import Metrics
from master.runs.checkpoint import Checkpoint
from master.runs.edits import earlier_versions, plugins_in_use
from master.runs.experience import drop_other_experience, save_experience
from master.runs.folder import Run
from master.runs.migrate import migrate_settings
from master.runs.saving import capture

_MERITS = "held_out", "held_out_return"  # the second breaks ties


def _merit(figures: dict[str, float]) -> list[float]:
    return [figures.get(name, -math.inf) for name in _MERITS]


class Checkpoints(Callback):
    """Saves at the start, at each `save_interval`, at each stage's end, when a game fails, and at each best score."""

    def __init__(
        self,
        run: Run,
        config: Config,
        budget: Budget,
        saved: int | None = None,
        kept: Sequence[Any] = (),
        conditions: Callable[[], dict[str, Any]] = dict,
        source: Checkpoint | None = None,
        stage: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        """`kept` are the user's callbacks, whose state is saved if they have any. `conditions` gives those of the
        held-out matches, and `source` is the checkpoint that the run goes on from. `stage` gives more entries for its
        `training`.
        """
        self._run, self._config, self._budget, self._saved, self._kept = run, config, budget, saved, kept
        self._conditions, self._source, self._stage = conditions, source, stage
        self._best: dict[str, dict[str, Any]] = {}

    def on_start(self, master: Master) -> None:
        self._plugins = plugins_in_use(self._config.flat(), master.rosters.values())  # now, as files may be edited
        self._earlier = earlier_versions(self._source, self._plugins) if self._source else []
        self._best = master.cluster.from_first(self._run.best)  # ranks must save together, and may not share a disk
        self._write_best(master)  # without any record whose checkpoint a crash lost
        self._save(master)
        if master.cluster.leads:
            self._run.end_launch()

    def on_update(self, master: Master, metrics: Metrics) -> None:
        records = {}
        for team in master.rosters:
            judged = list(master.rosters) if self._config.run.symmetric else [team]  # one player has one best
            known = [name for name in _MERITS if all(f"{each}/{name}" in metrics for each in judged)]
            figures = {name: fmean(metrics[f"{each}/{name}"] for each in judged) for name in known}
            previous = {name: value for name, value in self._best.get(team, {}).items() if name != "previous"}
            if figures and (_merit(figures) > _merit(previous) or not self._is_comparable(previous)):
                record = {"update": master.clock.update, **figures, "conditions": self._conditions()}
                records[team] = record | {"previous": previous or None}
        if records:  # before the checkpoint, from which a resumed run would never judge this update again
            self._best |= records
            self._write_best(master)
        ends_stage = self._stage().get("stage", {}).get("ended")
        if records or ends_stage or master.clock.update % self._config.run.save_interval == 0:
            self._save(master)

    def on_end(self, master: Master) -> None:
        self._save(master)

    def on_failure(self, master: Master) -> None:
        self._save(master, games=False)

    def _is_comparable(self, record: dict[str, Any]) -> bool:
        """Whether the record was set against today's opponents. One that does not say goes by their names."""
        if "conditions" in record or not self._source:
            return record.get("conditions") == self._conditions()
        then = migrate_settings(self._source.settings).settings.get("teams", {})
        return all(
            then.get(team, {}).get("held_out", ()) == self._config.table(team).held_out
            for team in then | self._config.teams
        )

    def _write_best(self, master: Master) -> None:
        if master.cluster.leads and self._best != self._run.read("best.json"):
            self._run.write("best.json", self._best)

    def _save(self, master: Master, games: bool = True) -> None:
        if self._saved == master.clock.update:
            return
        self._saved, checkpoint = master.clock.update, capture(master, self._config, self._budget, games, self._kept)
        if not master.cluster.leads:
            return
        if checkpoint.training["collectors"]:  # a replay is worth its size only where a run resumes exactly
            save_experience(master, self._run)
        if summary := master.matchmaker.summary():
            self._run.write("league.json", {"update": self._saved, **summary})
        training = checkpoint.training | self._stage()
        checkpoint = replace(checkpoint, training=training, plugins=self._plugins, earlier_plugins=self._earlier)
        checkpoint.save(self._run.path / f"ep{self._saved}.pt")  # after those, so that a crash never leaves it alone
        drop_other_experience(master, self._run)
