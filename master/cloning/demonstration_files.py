"""Demonstrations as .npz files: plain arrays, and a header in JSON. docs/cloning.md describes them."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
from master.cloning.demonstrations import Demonstrations, TeamHeader, TeamRecord
from master.runs.migrate import migrate_recording

FORMAT, VERSION = "fortattack-demonstrations", 2


@dataclass(frozen=True)
class _Header:
    format: str
    version: int
    settings: dict[str, Any]
    teams: dict[str, TeamHeader]


def check_vacant(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path} is no name for demonstrations: end it in .npz")
    Outputs(overwrite=overwrite).check(path)


def save_demonstrations(demonstrations: Demonstrations, path: str | Path, overwrite: bool = False) -> None:
    """Write what `eval.record` gave as an .npz file, which `clone` and `load_demonstrations` read."""
    path, teams = expanded(path), demonstrations.teams
    check_vacant(path, overwrite)
    header = _Header(FORMAT, VERSION, demonstrations.settings, {team: record.header for team, record in teams.items()})
    arrays = {"header": np.array(msgspec.json.encode(header).decode()), "lengths": demonstrations.lengths}
    arrays |= {f"{team}/{name}": array for team, record in teams.items() for name, array in record.arrays().items()}
    # As numpy.savez_compressed does, which has no way to ask for the fast level.
    with (
        Outputs(overwrite=overwrite).write(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def load_demonstrations(path: str | Path) -> Demonstrations:
    """Read a recording. It holds only arrays and JSON, so no file can run code, or have a game imported."""
    path = expanded(path)
    arrays = _read(path)
    stored = _header(path, arrays)
    if stored["version"] < VERSION:
        try:
            stored, arrays = migrate_recording(stored, arrays)
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            raise InputError(f"{path} is damaged (its header does not describe its arrays): record it again") from None
    try:
        header = msgspec.convert(stored, _Header, strict=False, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} has a damaged header ({error}): record it again") from None
    try:
        teams = {team: TeamRecord.of(own, _within(arrays, f"{team}/")) for team, own in header.teams.items()}
        return Demonstrations(header.settings, arrays["lengths"], teams)
    except KeyError as error:
        raise InputError(f"{path} is damaged ({error.args[0]} is missing): record it again") from None
    except InputError as error:
        raise InputError(f"{path} is damaged ({error}): record it again") from None


def _within(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _header(path: Path, arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    try:
        header = json.loads(str(arrays.get("header")))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(path)
    version = header.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{path} has format version {version}, newer than {VERSION}: upgrade fortattack")
    if version not in (1, VERSION):
        raise InputError(f"{path} has a damaged header (there is no version {version!r}): record it again")
    return header


def _read(path: Path) -> dict[str, np.ndarray]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read the demonstrations {path}: {error.strerror}") from None
    with file:
        head = file.peek(64)
        if not head:
            raise InputError(f"{path} is empty: record it again")
        if head.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer: fetch the file with git lfs pull")
        if not head.startswith(b"PK"):
            raise _foreign(path)
        try:
            with np.load(file, allow_pickle=False) as archive:
                return {name: np.asarray(archive[name]) for name in archive} if "header" in archive else {}
        except MemoryError:
            raise InputError(f"{path} holds more than fits in memory: record fewer episodes") from None
        except Exception as error:  # zipfile, zlib and NumPy have no one error for a file that they cannot parse
            cause = "holds objects, so it is not loaded" if "Object arrays" in str(error) else "is cut off or damaged"
            raise InputError(f"{path} {cause}: record it again") from None


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} is not a file of demonstrations: make one with fortattack record")
