"""Config files, and the dotted names by which a grid or a search reaches into their tables."""

import functools
import json
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from master.config.config import ALIASES, NUM_AGENTS, SWITCHES, canonical
from master.config.original import is_original, translate_original
from master.config.resolve import merge_settings
from master.config.settings import GROUPS

_OF_AN_EXPERIMENT = {"seeds": list, "grid": dict, "variants": dict, "tune": dict}


def read_experiment(path: Path) -> dict[str, Any]:
    """What a config file says of several runs: `seeds`, and the tables `grid`, `variants` and `tune`."""
    found = {key: value for key, value in _content(path).items() if key in _OF_AN_EXPERIMENT}
    for key, value in found.items():
        if not isinstance(value, _OF_AN_EXPERIMENT[key]) or not value:
            form = "a list, such as [0, 1, 2]" if key == "seeds" else f"a table [{key}] with something in it"
            raise InputError(f"{path}: {key} cannot be {value!r}: expected {form}")
    return found


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, where they may be sorted into tables named as `Config`'s groups, or in JSON."""
    content = {key: value for key, value in _content(path).items() if key not in _OF_AN_EXPERIMENT}
    settings = ungroup(translate_original(content) if is_original(content) else content)
    try:
        return canonical(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def is_full_record(settings: Mapping[str, Any]) -> bool:
    """Whether these are all of a run's settings, as in its params.json, and not only those that somebody chose."""
    return settings.keys() >= {"algo", "league", "lr_schedule", "win_reward", "replay_size"}


def ungroup(table: Mapping[str, Any]) -> dict[str, Any]:
    """Take the settings out of any tables that are named as their groups. [league] turns the league on."""
    settings: dict[str, Any] = {}
    for key, value in table.items():
        if key in GROUPS and isinstance(value, dict):
            settings |= value | ({"league": value.get("league", True)} if key == "league" else {})
        else:
            settings[key] = value
    return settings


def _content(path: Path) -> dict[str, Any]:
    try:
        text = expanded(path).read_text(encoding="utf-8-sig")
        content = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except OSError as error:
        raise InputError(f"cannot read the config file {path}: {error.strerror}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML or JSON: {error}") from None
    if not (isinstance(content, dict) and any(value != {} or key == "league" for key, value in content.items())):
        raise InputError(f"{path} holds no settings by name: save it with some, or drop --config")
    return content


def dotted(table: Mapping[str, Any], stop: Callable[[Mapping], Any] = lambda inner: False) -> dict[str, Any]:
    """{"env_args": {"size": 2}} -> {"env_args.size": 2}. An inner table that `stop` is true of stays whole."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_inner = isinstance(value, Mapping) and not stop(value)
        flat |= {f"{key}.{k}": v for k, v in dotted(value, stop).items()} if is_inner else {key: value}
    return flat


def assigned(settings: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`settings`, with `changes` made to them. The changes have `dotted` names."""
    nested: dict[str, Any] = {}
    for name, value in changes.items():
        *tables, key = name.split(".")
        is_sorted = tables and tables[0] in GROUPS  # as in learner.lr
        inner = functools.reduce(lambda table, each: table.setdefault(each, {}), tables[bool(is_sorted) :], nested)
        inner[key] = value
    return merge_settings(settings, canonical(nested))


def names_set_by(name: str) -> list[str]:
    """The proper `dotted` names of what a file's key sets."""
    first, _, rest = (name := name.replace("-", "_")).partition(".")
    name = rest if rest and first in GROUPS else name
    return (
        ["num_guards", "num_attackers"] if name == NUM_AGENTS.name else [*SWITCHES.get(name, [ALIASES.get(name, name)])]
    )


def plain(value: Any) -> str:
    """A setting's value as a config file has it, but with no quotes."""
    if isinstance(value, list | tuple):
        return " ".join(map(plain, value))
    return value if isinstance(value, str) else json.dumps(value, default=str)
