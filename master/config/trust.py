"""What a stored file may say of its game without the user's word: nothing that imports or launches anything."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from fortattack.game.rules import NAME
from fortattack.utils.errors import InputError


def check_game_is_named(stored: Mapping[str, Any], given: Mapping[str, Any], source: object) -> None:
    """A checkpoint's settings may be used only if they import and launch nothing that the user did not name."""
    name = stored.get("env_name", NAME)
    if not is_same_game(given.get("env_name", NAME), name):
        raise InputError(f"{source} was trained on {name}: if you trust that game, name it with --env-name")
    arguments = stored.get("env_args") or {}
    vouched = harmless(arguments).keys() | given.get("env_args", {}).keys()
    if others := {key: value for key, value in arguments.items() if key not in vouched}:
        raise InputError(f"{source} gave its game {others}: if you trust that, repeat it in --env-args or --config")


def is_same_game(one: str, other: str) -> bool:
    """A game's file may have moved, or be named as a module, whose packages depend on the current folder."""
    shorter, longer = sorted(map(_address, (one, other)), key=len)
    return longer[-len(shorter) :] == shorter


def _address(name: str) -> list[str]:
    """a.b:make -> [a, b, make], and any/where/b.py -> [b, parallel_env]"""
    source, _, factory = name.rpartition(":") if ":" in name and not name.endswith(".py") else (name, "", "")
    modules = [PureWindowsPath(source).stem] if source.endswith(".py") else source.split(".")  # either separator
    return [*modules, factory or "parallel_env"]


def harmless(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a game's arguments that cannot name a program or a file."""
    return {name: value for name, value in arguments.items() if isinstance(value, bool | int | float)}
