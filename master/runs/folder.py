"""A run's folder: where it is, and what is in it."""

import itertools
import json
import math
import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write, expanded
from fortattack.utils.outputs import check_writable
from master.cluster import reads_disk
from master.runs.checkpoint import Checkpoint, update_of
from master.runs.migrate import migrate_metrics

RUNS = Path("marlsave")
SWEEP_FILE = "reward_data_ensemble.npy"
GRID = "grid.json"  # the settings of each variant, by its folder
_LOCK = ".lock"
LAUNCH = ".launch.json"  # the settings as they were given, kept until the first checkpoint stands in for them
_WRITTEN_AT_LAUNCH = ("params.json", "metrics.jsonl", "league.json", "opponents.json", "opponents/*.pt")
_DRAFT = re.compile(
    r"\.(ep[0-9]+|replay[0-9]+|grid|metrics|params|league|best|opponents|\.launch)\.[0-9]+\.(pt|jsonl?)"
)


def _is_path(name: str) -> bool:
    return any(separator in name for separator in ("/", os.sep)) or name in (".", "..", "~")


def _check_name(name: str) -> None:
    if "\0" in name or len(name) > 4000 or any(len(os.fsencode(part)) > 255 for part in Path(name).parts):
        raise InputError(f"{name[:60]!r} cannot name a file: it is too long, or holds a zero byte")


def locate(name: str) -> Path:
    """The path that a RUN means. A name with no separator is looked for under marlsave/, then in this folder."""
    _check_name(name)
    if _is_path(name):
        return expanded(name)
    return Path(name) if Path(name).exists() and not (RUNS / name).exists() else RUNS / name


def as_typed(folder: Path) -> str:
    """A RUN that can mean only this folder. A bare name may be one under marlsave/, or pass for a flag or a bot."""
    is_plain = len(folder.parts) > 1 and not str(folder).startswith(("-", "~", "bot:", "zoo:"))
    return str(folder) if is_plain else f"./{folder}"


def portable(label: str) -> str:
    """A file name that Windows accepts too."""
    return re.sub(r"[^\w-]+", "-", label).strip("-")[-100:]


def dated_name(label: str) -> str:
    return time.strftime("%Y%m%d-%H%M%S-") + portable(label)


@dataclass(frozen=True)
class Run:
    """It can stand wherever its path can, so it is a PLAYER, and f"{run}@best" is another."""

    path: Path

    def __fspath__(self) -> str:
        return as_typed(self.path)

    __str__ = __fspath__

    @classmethod
    @reads_disk
    def find(cls, name: str | os.PathLike) -> "Run":
        path = name if isinstance(name, Path) else locate(os.fspath(name))
        if not str(name) or not path.is_dir():
            hint = f"; did you mean {RUNS / name}?" if str(name) and (RUNS / name).is_dir() else ""
            if name in ("tmp_1", "tmp_2"):  # which presets name on the user's behalf
                hint = ". Copy the paper's checkpoints there, or name other players"
            raise InputError(f"there is no run {name}: {path} is not a folder{hint}")
        return cls(path)

    @staticmethod
    def place(name: str) -> Path:
        """Where a new run of this name goes."""
        _check_name(name)
        return expanded(name) if _is_path(name) else RUNS / name

    @classmethod
    @reads_disk
    def vacant(cls, name: str) -> "Run":
        """The place for a new run, if it is vacant and can be written to. With no name, the folder of runs."""
        run = cls(cls.place(name))
        run.check_writable()
        if name and not run.is_vacant:
            resume = f"train --continue-training --load-dir {shlex.quote(as_typed(run.path))}"
            python = {resume: f"continue_training=True, load_dir={str(run)!r}"}
            raise InputError(f"{run.path} exists: choose another --save-dir, or resume it with {resume}", python=python)
        return run

    @classmethod
    @reads_disk
    def for_result(cls, name: str, command: str, overwrite: bool) -> "Run":
        """The place for the players that a `command` such as clone makes. A training run is never replaced."""
        run = cls(cls.place(name))
        if not (name and (run.path / f"{command}.json").exists()) or (run.path / "metrics.jsonl").exists():
            return cls.vacant(name)
        run.check_writable()
        if not overwrite:
            message = f"{run.path} exists: choose another --save-dir, or give --overwrite"
            raise InputError(message, python={"--overwrite": "overwrite=True"})
        return run

    @classmethod
    def create_for_result(cls, name: str, command: str, overwrite: bool, label: str) -> "Run":
        run = cls.for_result(name, command, overwrite)
        return run if name and not run.is_vacant else cls.create(name, label)

    @classmethod
    def create(cls, name: str, label: str) -> "Run":
        """Make the folder. With no name, it is named by the date and `label`."""
        run = cls.vacant(name)
        if name:
            run.path.mkdir(parents=True, exist_ok=True)
            run._clear_failed_launch()
            return run
        stem = dated_name(label)
        for attempt in itertools.count(1):
            path = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
            with suppress(FileExistsError):
                path.mkdir(parents=True)
                break
        return cls(path)

    @property
    def is_vacant(self) -> bool:
        """Whether a new run here would lose nothing."""
        entries = self.path.iterdir() if self.path.exists() else ()
        return self.is_launching or all(path.name == _LOCK or _DRAFT.fullmatch(path.name) for path in entries)

    @property
    def is_launching(self) -> bool:
        """Whether a training began here and has saved no checkpoint: it is only starting, or it was killed."""
        return (self.path / LAUNCH).exists() and not self._checkpoints()

    @property
    def is_finished(self) -> bool:
        """Whether it has spent its budget, and saved the result. The original logs neither."""
        last = self.rows()[-1:] if (self.path / "metrics.jsonl").exists() else []
        return any(row.get("progress") == 1 and row.get("update") in self._checkpoints() for row in last)

    def end_launch(self) -> None:
        (self.path / LAUNCH).unlink(missing_ok=True)

    def _clear_failed_launch(self) -> None:
        if not self.is_launching:
            return
        with self.locked():
            for pattern in _WRITTEN_AT_LAUNCH if self.is_launching else ():  # it may have saved one just now
                for path in self.path.glob(pattern):
                    path.unlink()

    @reads_disk
    def check_writable(self) -> None:
        """Refuse a place that cannot be written to."""
        try:
            check_writable(self.path)
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}; choose another --save-dir") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other trainings out. The system lets go of the lock if this process dies."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another process is training in {self.path}: choose another --save-dir") from None
        try:
            yield
        finally:
            lock.release()

    def clear_drafts(self) -> None:
        """Remove what a killed training left half written. Hold the lock."""
        for path in self.path.iterdir():
            if _DRAFT.fullmatch(path.name):
                path.unlink()

    def checkpoints(self) -> dict[int, Path]:
        """By update, in order. There is at least one."""
        if not (found := self._checkpoints()):
            cure = ": repeat the command that was to fill it" if self.is_vacant else ""
            if inner := self.seeds() or self.variants():
                cure = f": name one of the folders in it, such as {inner[0]}"
            raise InputError(f"{self.path} holds no checkpoint named ep<N>.pt{cure}")
        return found

    @property
    def has_stages(self) -> bool:
        with suppress(InputError):
            return bool(self.read("params.json").get("stages"))
        return False

    def fitting_checkpoints(self) -> dict[int, Path]:
        """`checkpoints`, less any from before a stage made its players grow: those cannot play the newest's game."""
        found, grew = self.checkpoints(), None
        if self.has_stages:
            with suppress(InputError):  # whoever plays a damaged checkpoint says so
                grew = Checkpoint.load(found[max(found)]).training.get("stage", {}).get("grew")
        return {update: path for update, path in found.items() if not isinstance(grew, int) or update > grew} or found

    def seeds(self) -> list[Path]:
        """The folders seed<N>, in order, if this is a folder of seeds and no run itself."""
        found = [path for path in self.path.glob("seed*/") if re.fullmatch(r"seed[0-9]+", path.name)]
        return [] if found and self._checkpoints() else sorted(found, key=lambda path: int(path.name[len("seed") :]))

    def variants(self) -> list[Path]:
        """The folders of seeds in this one, if it is a grid's, in the grid's order."""
        inner = (self.path / name for name in self.read(GRID) if name == Path(name).name != "..")
        return [path for path in inner if Run(path).seeds()]

    def _checkpoints(self) -> dict[int, Path]:
        updates = {path: update_of(path) for path in self.path.iterdir() if not path.is_dir()}
        return dict(sorted((update, path) for path, update in updates.items() if update is not None))

    @reads_disk
    def checkpoint(self, which: str | int = "", team: str = "") -> Path:
        """The file for 220, ep220.pt or a team's best, or by default the newest."""
        found = self.checkpoints()
        if which == "":
            return found[max(found)]
        if which == "best":
            records = self.best()
            best = records.get(team) or next(iter(records.values()), None)
            if not best:
                raise InputError(f"{self.path} has no best checkpoint: train with --eval-interval to get one")
            which = best["update"]
        number = re.fullmatch(r"(?:ep)?([0-9]{1,18})(?:\.pt)?", str(which))
        if not number or int(number[1]) not in found:
            known = ", ".join(map(str, found)) if len(found) <= 8 else f"{len(found)} from {min(found)} to {max(found)}"
            raise InputError(f"{self.path} has no checkpoint {which}; it has {known}")
        return found[int(number[1])]

    def best(self) -> dict[str, dict[str, Any]]:
        """By team, its record in best.json, or the `previous` one if a crash came before that record's checkpoint."""

        def is_saved(record: Any) -> bool:
            update = record.get("update") if isinstance(record, dict) else None
            return isinstance(update, int) and update <= max(self.checkpoints())

        records = {team: record for team, record in self.read("best.json").items() if isinstance(record, dict)}
        standing = {team: record if is_saved(record) else record.get("previous") for team, record in records.items()}
        return {team: record for team, record in standing.items() if record and is_saved(record)}

    def rows(self) -> list[dict[str, float]]:
        """The metrics of each update, as `pandas.DataFrame` takes them."""
        file = self.path / "metrics.jsonl"
        if not file.is_file():
            raise InputError(f"{self.path} has no metrics.jsonl: name a run folder that `fortattack train` wrote")
        lines = [(number, line) for number, line in enumerate(file.read_bytes().splitlines(), start=1) if line.strip()]
        records = []
        for number, line in lines:
            if (record := _numbers_in(line)) is not None:
                records.append(record)
            elif number != lines[-1][0]:  # a run that is live, or was killed, may be halfway through its last line
                raise InputError(f"line {number} of {file} is not a JSON object: mend or delete that line")
        return migrate_metrics(records)

    @reads_disk
    def read(self, name: str) -> dict[str, Any]:
        """The object in one of the run's JSON files, or an empty one if there is no such file."""
        path = self.path / name
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        except (RecursionError, ValueError):
            content = None
        if not isinstance(content, dict):
            raise InputError(f"{path} is damaged: it should hold a JSON object")
        return content

    def write(self, name: str, content: dict[str, Any]) -> None:
        with atomic_write(self.path / name) as draft:
            draft.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _numbers_in(line: bytes) -> dict[str, float] | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    if not isinstance(record, dict):
        return None
    numbers = {key: math.nan if value is None else value for key, value in record.items()}
    return {key: value for key, value in numbers.items() if isinstance(value, int | float)}
