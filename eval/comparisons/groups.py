"""The groups of a comparison, each named as a grid's variant, or by its folder and its own settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval.sources import INCIDENTAL, Source, find_sources
from fortattack.utils.errors import InputError
from master.config.config import GAME_SETTINGS
from master.config.files import dotted, plain
from master.config.resolve import Stored
from master.runs.folder import Run
from master.runs.migrate import migrate_settings

_MOST_IN_A_NAME = 4


@dataclass(frozen=True)
class Group:
    folder: str  # as much of its path as tells it from the others
    seeds: list[Source]
    settings: dict[str, Any]  # those in which the groups differ, less any that only follow from the others
    is_variant: bool  # of a grid, whose user has named it or whose folder is named by its settings

    @property
    def name(self) -> str:
        words = [f"{key}={plain(value)}" for key, value in self.settings.items()]
        if self.is_variant or set(words) <= set(Path(self.folder).name.split(",")):
            return self.folder
        rest = len(words) - _MOST_IN_A_NAME
        return f"{self.folder} ({', '.join(words[:_MOST_IN_A_NAME] + [f'and {rest} more'] * (rest > 0))})"


def find_groups(names: Sequence[str | os.PathLike]) -> list[Group]:
    """A run or a folder of seeds is one group. A grid's folder stands for those of its variants."""
    if not names:
        raise InputError("name one or more groups to compare: each a run, or a folder of seeds")
    folders = [each for name in names for each in Run.find(name).variants() or [Run.find(name).path]]
    groups = [find_sources([folder]) for folder in folders]
    places = [source.run.path.resolve() for group in groups for source in group]
    if twice := [place for place in places if places.count(place) > 1]:
        raise InputError(f"{twice[0]} is named twice, and groups must be independent: name it once")
    paths = [os.path.abspath(folder) for folder in folders]  # noqa: PTH100  # a link keeps the name that it was given
    shared = os.path.commonpath([Path(path).parent for path in paths])
    differing = differences([group[0].settings for group in groups])
    in_grids = [Path(path) in Run(Path(path).parent).variants() for path in paths]
    return list(map(Group, (os.path.relpath(path, shared) for path in paths), groups, differing, in_grids))


def differences(records: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Of each run's settings, those that somebody chose for at least one of the runs, and that are not all alike."""
    stored = [_stored(dict(record)) for record in records]
    flat = [dotted(each.settings) for each in stored]
    named = dict.fromkeys(
        key
        for each, own in zip(stored, flat, strict=True)
        for key in own
        if key not in INCIDENTAL and any(f"{key}.".startswith(f"{name}.") for name in each.given)
    )
    chosen = sorted(named, key=lambda key: key.partition(".")[0] not in GAME_SETTINGS)  # a label shows only the first
    known = [own for own in flat if own]  # the original's runs may have no settings

    def varies(key: str) -> bool:
        # A plain setting that a run lacks is newer than that run, which is no difference that anybody made.
        return len({plain(own.get(key)) for own in known if key in own or "." in key}) > 1

    return [{key: own[key] for key in chosen if key in own and varies(key)} for own in flat]


def _stored(record: dict[str, Any]) -> Stored:
    try:
        return migrate_settings(record)
    except InputError:  # the original's record, or a damaged one
        return Stored(record, frozenset(record))
