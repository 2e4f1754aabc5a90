"""A grid of variants by seeds: the runs that a config file asks for, and those of them that are still to train."""

import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fortattack.utils.errors import InputError
from master.config.config import Config, canonical
from master.config.files import assigned, dotted, plain, ungroup
from master.config.resolve import PER_LAUNCH
from master.config.trust import import_named
from master.players.files import plugin_digests
from master.runs.edits import check_unedited
from master.runs.folder import GRID, Run, as_typed
from master.runs.seeds import settings_for_seeds

Settings = dict[str, Any]
MOST_VARIANTS = 1000
_LONGEST_NAME = 200  # bytes


def variants_of(settings: Settings, grid: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Settings]:
    """By folder: `settings` under each of the `named` tables, and under each choice of a value from every list."""
    axes = dotted(grid)
    for key, values in axes.items():
        if not (isinstance(values, list) and values):
            raise InputError(f"{key} in [grid] cannot be {values!r}: expected a list of values, such as [1, 2]")
    if not all(isinstance(table, Mapping) for table in named.values()):
        raise InputError("[variants] must hold a table of settings for each variant, such as [variants.wide]")
    tables = {name: dotted(ungroup(table)) for name, table in named.items()} or {"": {}}
    if (count := len(tables) * math.prod(map(len, axes.values()))) > MOST_VARIANTS:
        raise InputError(f"a grid has at most {MOST_VARIANTS:,} variants, not {count:,}: use fortattack tune")

    variants: dict[str, Settings] = {}
    for (name, table), values in itertools.product(tables.items(), itertools.product(*axes.values())):
        if both := table.keys() & axes.keys():
            raise InputError(f"{min(both)} is in both [grid] and [variants.{name}]: keep one")
        chosen = dict(zip(axes, values, strict=True))
        words = [f"{key}={plain(value)}" for key, value in chosen.items()]
        folder = _folder([name, *words] if name else words)
        if folder.casefold() in map(str.casefold, variants):
            raise InputError(f"two variants would share the folder {folder}: drop one, or name them under [variants]")
        try:
            check_varies(table | chosen)
            variants[folder] = assigned(settings, table | chosen)
            import_named(canonical({"env_name": variants[folder].get("env_name")}))  # its kind decides its defaults
            Config.of(**variants[folder])
        except InputError as error:
            raise InputError(f"variant {folder}: {error}") from None
    return variants


def check_varies(changes: Mapping[str, Any]) -> None:
    if fixed := {key.replace("-", "_") for key in changes} & {"seed", "seeds", *PER_LAUNCH} - {"device"}:
        cure = ": give seeds = [0, 1, 2] above the tables" if "seed" in min(fixed) else ""
        raise InputError(f"{min(fixed)} cannot vary{cure}")


class Grid:
    """The variants' runs, in `folder`/VARIANT/seed<N>. A folder may gain variants and seeds, but none may change."""

    def __init__(self, folder: Run, variants: Mapping[str, Settings], seeds: Sequence[int]) -> None:
        self.folder, self._variants, self._seeds = folder, variants, seeds
        folder.check_writable()
        self._checked_record()

    def pending(self) -> dict[str, list[Settings]]:
        """By variant, the settings that start or resume each of its runs that has not ended."""
        runs = {
            name: settings_for_seeds(settings | {"save_dir": as_typed(self.folder.path / name)}, self._seeds)
            for name, settings in self._variants.items()
        }
        return {name: [*filter(None, map(_start_or_resume, own))] for name, own in runs.items()}

    @contextmanager
    def training(self) -> Iterator[None]:
        """Record the variants, and keep other commands out of the folder meanwhile."""
        self.folder.path.mkdir(parents=True, exist_ok=True)
        with self.folder.locked():
            self.folder.write(GRID, self._checked_record())  # read again, as another command may have just ended
            yield

    def _checked_record(self) -> dict[str, Settings]:
        """The folder's variants, with ours added."""
        folder, stored = self.folder, self.folder.read(GRID)
        if not (stored or folder.is_vacant):
            raise InputError(f"{folder.path} exists, and is no grid's: choose another --save-dir")
        record = stored | {name: essence(settings) for name, settings in self._variants.items()}
        for name, before in stored.items():
            if (changed := changes_between(before, record[name])) and Run(folder.path / name).seeds():
                raise InputError(
                    f"{folder.path / name} began with another {', '.join(changed)}: "
                    "put that back, or choose another --save-dir"
                )
        digests = [plugin_digests(settings) for settings in self._variants.values()]
        check_unedited(folder.path, {name: digest for own in digests for name, digest in own.items()})
        return record


def essence(settings: Settings) -> Settings:
    """What makes runs the same experiment, as JSON holds it."""
    return json.loads(
        json.dumps({name: value for name, value in settings.items() if name not in ("seed", *PER_LAUNCH)})
    )


def changes_between(before: Any, now: Settings) -> list[str]:
    old, new = dotted(before if isinstance(before, dict) else {}), dotted(now)
    return [key for key in old | new if old.get(key) != new.get(key)]


def _start_or_resume(settings: Settings) -> Settings | None:
    run = Run(Run.place(settings["save_dir"]))
    if run.is_vacant:
        return settings
    if run.is_finished:
        return None
    kept = {name: value for name, value in settings.items() if name not in ("num_frames", "time_limit")}
    return kept | {"continue_training": True, "load_dir": settings["save_dir"]}  # a budget would be a further one


def _folder(words: list[str]) -> str:
    """Such as wide,lr=0.001. Windows accepts it too."""
    name = ",".join(re.sub(r"[^\w.=+-]+", "-", word) for word in words).strip(".")
    if not name or len(name.encode()) > _LONGEST_NAME or re.fullmatch(r"seed[0-9]+|grid\.json", name):
        raise InputError(f"{name[:60]!r} cannot name a variant's folder: give it a short name under [variants]")
    return name
