"""Optuna's journal file, made to survive a full disk and a killed process."""

import json
import os
from pathlib import Path
from typing import Any

import filelock
from optuna.storages.journal import JournalFileBackend

from fortattack.utils.files import atomic_write, writing


class Journal(JournalFileBackend):
    """A line of JSON for each change to a study. A line that was cut short is dropped before the next is added.

    Optuna's own lock is a link, which outlives a killed process. The system lets go of this one.
    """

    def __init__(self, path: Path, lock: filelock.BaseFileLock) -> None:
        self._path, self._file_lock = path.absolute(), lock
        super().__init__(str(self._path), lock_obj=lock)  # type: ignore[arg-type]  # it needs `acquire` and `release`
        with lock:
            self._drop_damaged_lines()

    def read_logs(self, log_number_from: int) -> Any:
        with self._file_lock:  # so that no line is dropped halfway through being read
            return list(super().read_logs(log_number_from))

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        with self._file_lock, writing(self._path):
            self._drop_unfinished_line()
            super().append_logs(logs)

    def _drop_unfinished_line(self) -> None:
        with self._path.open("rb+") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                file.truncate(self._path.read_bytes().rfind(b"\n") + 1)

    def _drop_damaged_lines(self) -> None:
        """Optuna by itself adds to an unfinished line, and can then read nothing past it."""
        self._drop_unfinished_line()
        lines = self._path.read_bytes().splitlines(keepends=True)
        if len(whole := list(filter(_is_json, lines))) < len(lines):
            with atomic_write(self._path) as draft:
                draft.write_bytes(b"".join(whole))


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
