"""The runs that a report or a comparison is about."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval.scoring.tables import counted
from fortattack.game.rules import NAME
from fortattack.utils.errors import InputError
from master.runs.checkpoint import Checkpoint, update_of
from master.runs.folder import SWEEP_FILE, Run

_MARKS_OF_A_RUN = ("ep*.pt", "metrics.jsonl", "params.json", "logs/events.out.*", SWEEP_FILE)
# Runs that differ in no other setting are seeds of one experiment.
INCIDENTAL = {"seed", "save_dir", "log_dir", "log_interval", "save_interval", "device", "threads", "workers", "wandb"}


@dataclass(frozen=True)
class Source:
    name: str  # as much of its path as tells it from the others
    run: Run
    settings: dict[str, Any]
    problem: str  # why those are not from params.json, if that is damaged
    study: Path | None  # the folder of seeds that it was found in

    @property
    def game(self) -> str:
        return str(self.settings.get("env_name", NAME))

    @property
    def is_original(self) -> bool:
        """The original logs no metrics.jsonl, and its settings, where it left any, have num_agents."""
        return (not self.settings or "num_agents" in self.settings) and not (self.run.path / "metrics.jsonl").exists()

    @property
    def summary(self) -> str:
        updates = [update for path in self.run.path.iterdir() if (update := update_of(path)) is not None]
        parts = [self.game, counted(len(updates), "checkpoint")]
        if updates:
            parts[-1] += f", to update {max(updates):,}"
        if self.is_original:
            parts.append("from the original program")
        return " · ".join(parts)


def find_sources(runs: Sequence[str | Path]) -> list[Source]:
    """Each RUN once, in order. A folder of seed<N> runs stands for those, and so does a grid of such folders."""
    if not runs:
        raise InputError("name one or more runs to report on")
    found: dict[Path, tuple[Path, Path | None]] = {}
    for folder in (each for run in map(Run.find, runs) for each in run.variants() or [run.path]):
        own = [folder] if _is_run(folder) else Run(folder).seeds()
        if not own:
            raise InputError(f"{folder} holds no checkpoint, log or params.json, and no seed<N> run: name a run folder")
        for path in own:
            found.setdefault(path.resolve(), (path, None if path == folder else folder.resolve()))
    shared = os.path.commonpath([(study or place).parent for place, (_, study) in found.items()])
    return [
        Source(os.path.relpath(place, shared), Run(path), *_settings(Run(path)), study)
        for place, (path, study) in found.items()
    ]


def experiments(sources: Sequence[Source]) -> dict[str, list[Source]]:
    """The runs that are seeds of one another, under a name for each such group."""
    groups: dict[object, list[Source]] = {}
    for source in sources:
        essence = repr(sorted((name, value) for name, value in source.settings.items() if name not in INCIDENTAL))
        kin = (essence, source.is_original) if source.settings else source.name  # unknown settings are not equal ones
        groups.setdefault(source.study or kin, []).append(source)
    return {_name_of(group): group for group in groups.values()}


def _name_of(group: list[Source]) -> str:
    if study := group[0].study and os.path.dirname(group[0].name):  # noqa: PTH120  # a Path would make "" into "."
        return study
    return f"{group[0].name} and {len(group) - 1} more" if len(group) > 1 else group[0].name


def _is_run(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _MARKS_OF_A_RUN)


def _settings(run: Run) -> tuple[dict[str, Any], str]:
    """From params.json, or else from the newest checkpoint. They are shown and compared, and never acted on."""
    try:
        settings, problem = run.read("params.json"), ""
    except InputError as error:
        settings, problem = {}, str(error)
    if not settings:
        with suppress(InputError):  # whoever needs the checkpoint names it
            checkpoint = Checkpoint.load(run.checkpoint())
            settings = {} if "num_agents" in checkpoint.settings else checkpoint.settings  # guessed, for the original's
    return settings, problem
