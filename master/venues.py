"""From settings to the game that they name."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from fortattack.arena import Venue
from fortattack.errors import InputError
from fortattack.fort_arena import FortVenue
from fortattack.outside import PettingZooVenue
from fortattack.rules import NAME
from master.config import Config


def venue_of(config: Config, factory: Callable[..., Any] | None = None) -> Venue:
    """A `factory` from Python stands in for the module that `env_name` would import."""
    game, outside = config.game, config.outside
    if not config.is_outside:
        return FortVenue(game.num_guards, game.num_attackers, game.num_env_steps, config.rules, config.sight)
    return PettingZooVenue(
        factory or game.env_name,
        outside.env_args,
        teams={team: table["agents"] for team, table in config.teams.items() if table.get("agents")},
        winner=outside.winner,
        max_steps=game.num_env_steps,
        workers=outside.workers or config.run.threads,
        timeout=outside.worker_timeout,
    )


def check_game_is_named(stored: Mapping[str, Any], given: Mapping[str, Any], source: object) -> None:
    """A checkpoint's settings may be used only if they import and launch nothing that the user did not name."""
    name = stored.get("env_name", NAME)
    if _short(given.get("env_name", NAME)) != _short(name):
        raise InputError(f"{source} was trained on {name}: if you trust that game, name it with --env-name")
    arguments = stored.get("env_args") or {}
    vouched = harmless(arguments).keys() | given.get("env_args", {}).keys()
    if others := {key: value for key, value in arguments.items() if key not in vouched}:
        raise InputError(f"{source} gave its game {others}: if you trust that, repeat it in --env-args or --config")


def _short(name: str) -> str:
    """What stays the same when a game's file moves, or is named as a module."""
    return re.split(r"[./\\]", re.sub(r"\.py(?=:|$)", "", name.removesuffix(":parallel_env")))[-1]


def harmless(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a game's arguments that cannot name a program or a file."""
    return {name: value for name, value in arguments.items() if isinstance(value, bool | int | float)}
