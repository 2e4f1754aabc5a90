"""The one way to write a file that a user asked for: checked before the work, atomic, and never over their own.

A command knows its own earlier output by a receipt, which holds a hash of the file. Receipts are kept in the user's
state folder, so nothing is left beside a result. A receipt that is lost only means asking for --overwrite.
"""

import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write, expanded


@dataclass(frozen=True)
class Outputs:
    """The files of one command. Call `check` on all of them before the long work, and `write` for each after it.

    An existing file is replaced only with `overwrite`, or if `command` wrote it and nobody has edited it since.
    Results that are dear to make again, such as a recording, name no `command`, and so always need `overwrite`.
    """

    command: str = ""
    overwrite: bool = False

    def check(self, *paths: Path | None) -> None:
        """Refuse files that cannot be written, or that may not be replaced."""
        seen = set()
        for path in filter(None, paths):
            try:
                check_writable(path.parent)
                if path.exists() and not path.is_file():
                    raise InputError(f"cannot write {path}, which is a folder or a device: name a file")
                if not self.may_write(path):
                    message = f"{self._why_kept(path)}: choose another name, or give --overwrite"
                    raise InputError(message, python={"--overwrite": "overwrite=True"})
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None
            if (place := os.path.realpath(path)) in seen:
                raise InputError(f"{path} is named for two results: give each a file of its own")
            seen.add(place)

    def may_write(self, path: Path) -> bool:
        return self.overwrite or not os.path.lexists(path) or self.is_own(path)

    def is_own(self, path: Path) -> bool:
        """Whether this command wrote the file, and nobody has edited it since."""
        try:
            return bool(self.command) and _receipt_of(path).read_text() == self._signature(path)
        except (OSError, ValueError):
            return False

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield a hidden path with the same suffix to write to, which becomes `path` if all goes well."""
        with atomic_write(path) as draft:
            try:
                yield draft
            except OSError as error:
                if error.filename == str(draft):  # which the user has never heard of
                    error.filename = str(path)
                raise
            if not self.may_write(path):  # it was made or edited during the work, and neither file may be lost
                spare = draft.rename(fresh_path(str(path.with_suffix("")), path.suffix))
                raise InputError(f"{self._why_kept(path)}, so the result is in {spare}")
        if self.command:
            with suppress(OSError):  # as in a container with no home folder
                _receipt_of(path).parent.mkdir(parents=True, exist_ok=True)
                _receipt_of(path).write_text(self._signature(path))

    def write_bytes(self, path: Path, content: bytes) -> Path:
        with self.write(path) as draft:
            draft.write_bytes(content)
        return path

    def write_text(self, path: Path, text: str) -> Path:
        return self.write_bytes(path, text.encode(errors="replace"))

    def _signature(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{self.command} {hashlib.file_digest(file, 'sha256').hexdigest()}"

    def _why_kept(self, path: Path) -> str:
        return f"{path} exists, and is no unedited result of {self.command}" if self.command else f"{path} exists"


def check_writable(folder: Path) -> None:
    """Raise OSError if no file can be made there. Permission bits miss read-only mounts, so this tries one."""
    nearest = next(path for path in (folder, *folder.parents) if path.is_symlink() or path.exists())
    tempfile.TemporaryFile(dir=nearest).close()


def fresh_path(stem: str, suffix: str) -> Path:
    """The first of replay.gif, replay-2.gif and so on that does not exist."""
    names = (Path(f"{stem}{suffix}" if n == 1 else f"{stem}-{n}{suffix}") for n in itertools.count(1))
    return next(path for path in names if not os.path.lexists(path))


def _receipt_of(path: Path) -> Path:
    state = expanded(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    place = os.fsencode(path.parent.resolve() / path.name)
    return state / "fortattack" / "outputs" / hashlib.sha256(place).hexdigest()
