"""A stored file never causes an import or starts a program. It may use only the code that the user has named."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fortattack.envs.arena import Arena
from fortattack.game.rules import NAME
from fortattack.utils import plugins, sources
from fortattack.utils.errors import InputError
from master.config.games import import_game, is_batched
from master.config.settings import DEFAULTS, SETTINGS

_TAKE_PLUGINS = {name for name, setting in SETTINGS.items() if setting.takes_plugins}


def check_game_is_named(stored: Mapping[str, Any], given: Mapping[str, Any], source: object) -> None:
    """Refuse a `stored` game, or arguments of it that could name a file, unless the user has `given` them too."""
    name = stored.get("env_name", NAME)
    if not sources.is_same(with_game(given, stored)["env_name"], name):
        may_be_plugin = "env_name" not in given and "winner" not in stored and name != NAME
        plugin = f", or add --plugin {sources.parse(name).source}" if may_be_plugin and sources.is_plugin(name) else ""
        game = sources.unpinned(name)
        raise InputError(
            f"{source} was trained on {game}: if you trust that game, name it with --env-name{plugin}",
            python={"add --plugin": "import"},
        )
    if is_batched(name):  # a plug-in is trusted with its arguments
        return
    arguments = stored.get("env_args") or {}
    trusted = harmless(arguments).keys() | given.get("env_args", {}).keys()
    if others := {key: value for key, value in arguments.items() if key not in trusted}:
        raise InputError(
            f"{source} gave its game {others}: if you trust that, repeat it in --env-args or --config",
            python={" or --config": ""},
        )
    if "stages" not in given and (staged := _staged_text(stored.get("stages", ()))):
        raise InputError(
            f"{source} has stages that give its game {staged}: if you trust them, repeat them with --config",
            python={"with --config": "in stages="},
        )


def _staged_text(stages: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The stages' arguments for the game, but for numbers, switches and mixtures of those."""

    def is_harmless(value: Any) -> bool:
        inner = list(value.values()) if isinstance(value, dict) else value
        return all(map(is_harmless, inner)) if isinstance(inner, list) else isinstance(value, bool | int | float)

    entries = ((key, value) for stage in stages for key, value in stage.items())
    return {
        key: value for key, value in entries if key.replace("-", "_").startswith("env_args") and not is_harmless(value)
    }


def with_game(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, with an `env_name`. Left open, it is a `stored` batched game whose code is here, or else FortAttack."""
    name = stored.get("env_name", NAME)
    return {"env_name": plugins.trusted_name(name, Arena) if is_batched(name) else NAME, **given}


def harmless(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a game's arguments that cannot name a program or a file."""
    return {name: value for name, value in arguments.items() if isinstance(value, bool | int | float)}


def import_named(given: Mapping[str, Any]) -> None:
    """Import every plug-in in settings that the user has given, so that stored files may use their modules too."""
    for source in given.get("plugin", ()):
        plugins.import_source(source)
    if "env_name" in given:
        import_game(given["env_name"], given.get("worker_timeout", DEFAULTS["worker_timeout"]))
    for name in plugins_in(given):
        plugins.load(name)


def plugins_in(settings: Mapping[str, Any]) -> list[str]:
    """The names of all the plug-ins that these settings use."""
    names: list[str] = []

    def collect(name: str) -> str:
        names.append(name)
        return name

    _each_plugin(settings, collect)
    return names


def check_trusted(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse stored settings that use a plug-in which the user has not named. Returns them, safe to use."""
    return _each_plugin({name: value for name, value in stored.items() if name != "plugin"}, plugins.trusted_name)


def vouched_player(player: str) -> str:
    """A stored PLAYER, fit to be loaded. A script that the user has not named is refused."""
    return _in_player(player, plugins.trusted_name)


def update_plugin_paths(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Rename each plug-in whose file has moved, as `check_trusted` does, but refuse none."""
    return _each_plugin(stored, lambda name: plugins.trusted_name(name) if plugins.is_here(name) else name)


def plugin_flags(names: Iterable[str]) -> list[str]:
    """The --plugin flag that another command needs for these plug-ins. It names only code that is trusted already."""
    files = {sources.parse(plugins.trusted_name(name)).source for name in names if plugins.is_here(name)} - {"__main__"}
    return ["--plugin", *sorted(files)] if files else []


def _each_plugin(settings: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def changed(name: str, value: Any) -> Any:
        if name == "teams":
            return {team: _each_plugin(table, change) for team, table in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(changed(name, item) for item in value)
        if (name in _TAKE_PLUGINS and sources.is_plugin(value)) or (name == "env_name" and is_batched(value)):
            return change(value)
        return _in_player(value, change) if isinstance(value, str) else value

    return {name: changed(name, value) for name, value in settings.items()}


def _in_player(text: str, change: Callable[[str], str]) -> str:
    """Where it is a PLAYER or SLOT=PLAYER such as bot:mine.py:lurk."""
    found = re.fullmatch(r"(?s)(\d+=|rest=)?bot:(.+)", text)
    return f"{found[1] or ''}bot:{change(found[2])}" if found and sources.is_plugin(found[2]) else text
