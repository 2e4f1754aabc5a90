"""Where results go. Paths are checked before anything is played, so that no work is lost and nothing is half done."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write


def check_outputs(*paths: Path | None, folders: bool = False) -> None:
    """Refuse files that could not be written. With `folders`, a path with no suffix is a folder to write into."""
    named = [path for path in paths if path is not None]
    for index, path in enumerate(named):
        if path.resolve() in (earlier.resolve() for earlier in named[:index]):
            raise InputError(f"{path} is named for two results: give each a file of its own")
        if path.suffix == ".pt":
            raise InputError(f"{path} is a checkpoint's name: choose another suffix")
        try:
            _try_writing(path if folders and not path.suffix else _folder_of(path))
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from None


def fresh_path(stem: str, suffix: str) -> Path:
    """The first of replay.gif, replay-2.gif and so on that the current folder does not have."""
    names = (Path(f"{stem}{suffix}" if n == 1 else f"{stem}-{n}{suffix}") for n in itertools.count(1))
    return next(path for path in names if not path.exists())


def save_arrays(path: Path, arrays: dict[str, Any]) -> Path:
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)
    return path


def _folder_of(file: Path) -> Path:
    if file.exists() and not file.is_file():
        raise InputError(f"cannot write {file}, which is a folder or a device: name a file")
    return file.parent


def _try_writing(folder: Path) -> None:
    """Permission bits miss read-only mounts, so make a file that leaves no trace, in the nearest folder that exists."""
    tempfile.TemporaryFile(dir=next(path for path in (folder, *folder.parents) if path.exists())).close()
