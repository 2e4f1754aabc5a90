"""Settings from a file or an earlier run, and those given now laid over them."""

import functools
import itertools
import json
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fortattack.game.rules import NAME
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from master.config.config import (
    ALIASES,
    GROUPS,
    NUM_AGENTS,
    OF_A_LEARNER,
    SWITCHES,
    Config,
    canonical,
    completed,
    learner_values,
)
from master.config.original import is_original, translated
from master.config.team_flags import FLAGS, is_frozen

KIND_OF_RUN = ("preset", "network", "rewards", "algo", "league", "train_guards_only", "train_attackers_only")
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
    settings = unsorted(translated(content) if is_original(content) else content)
    try:
        return completed(canonical(settings))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def unsorted(table: Mapping[str, Any]) -> dict[str, Any]:
    """With the settings taken out of any tables that are named as `Config`'s groups. [league] turns the league on."""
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
    """`settings` under `changes`, whose names are `dotted`."""
    nested: dict[str, Any] = {}
    for name, value in changes.items():
        *tables, key = name.split(".")
        is_sorted = tables and tables[0] in GROUPS  # as in learner.lr
        inner = functools.reduce(lambda table, each: table.setdefault(each, {}), tables[bool(is_sorted) :], nested)
        inner[key] = value
    return overlaid(settings, canonical(nested))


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


def overlaid(earlier: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`given` over `earlier`. Where that is a run's full record, the defaults of its kind give way to a new kind's."""
    kept, given = dict(earlier), dict(given)
    for name, arguments in (("env_name", "env_args"), ("network", "network_args")):
        if arguments in given and given.get(name, earlier.get(name)) == earlier.get(name):
            given[arguments] = earlier.get(arguments, {}) | given[arguments]
    if "teams" in earlier and "algo" in earlier:  # a table holds its algorithm's defaults, which must give way too
        kept["teams"] = {team: _less_defaults(table, given, earlier) for team, table in earlier["teams"].items()}
    if "teams" in kept:
        kept["teams"] = {
            t: _less_learner(table) if is_frozen(given, t) else table for t, table in kept["teams"].items()
        }
    if "teams" in given:
        tables = kept.get("teams", {})
        given["teams"] = tables | {team: tables.get(team, {}) | table for team, table in given["teams"].items()}
    if "num_frames" in given:
        kept.pop("time_limit", None)
    if not earlier.keys() >= set(KIND_OF_RUN):
        return kept | given
    changed = {name for name, value in given.items() if value != earlier.get(name)}
    if changed & {"num_guards", "num_attackers", "num_steps"}:
        kept.pop("num_games", None)
    if changed & set(KIND_OF_RUN):
        chosen: dict[str, Any] = {}
        for name in KIND_OF_RUN:  # each one that does not follow from those before it
            if Config.of(**chosen).flat()[name] != earlier[name]:
                chosen[name] = earlier[name]
        defaults = Config.of(**chosen).flat()
        kept = chosen | {name: value for name, value in kept.items() if value != defaults.get(name)}
        for own, rival in itertools.permutations(FLAGS.values()):
            if given.get(rival["frozen"]):
                kept.pop(own["frozen"], None)
            if not any((kept | given).get(name) for name in ("league", own["frozen"])):
                kept.pop(own["players"], None)  # its frozen players have no place now
    return kept | given


def _less_learner(table: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name not in OF_A_LEARNER}


def _less_defaults(table: dict[str, Any], given: dict[str, Any], run: dict[str, Any]) -> dict[str, Any]:
    """A team's table, less what is now `given` for the whole run and was only a default of the team's algorithm."""
    defaults = learner_values({"env_name": run.get("env_name", NAME), "algo": table.get("algo", run["algo"])})
    return {
        k: v for k, v in table.items() if k == "algo" or "algo" not in table or k not in given or v != defaults.get(k)
    }
