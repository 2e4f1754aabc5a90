"""The game of an evaluation: as the user gave it, and otherwise as the first checkpoint was trained."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from eval.play.sides import Side, listed
from fortattack.envs.venue import complete
from fortattack.game.rules import NAME
from fortattack.game.sight import Sight
from fortattack.utils.settings import declared
from master.config.config import Config, canonical
from master.config.trust import check_game_is_named
from master.players.roster import Player
from master.runs.checkpoint import Checkpoint, refused_as_damaged
from master.runs.loading import checkpoint_of

OF_FORTATTACK = ("num_guards", "num_attackers", *(setting.name for setting in declared(Sight)))
_OF_OUTSIDE_GAMES = ("env_args", "winner", "num_env_steps")
# The settings that say what is played. A team's table adds its `agents`.
GAME_SETTINGS = ("env_name", *OF_FORTATTACK, *_OF_OUTSIDE_GAMES, "workers", "worker_timeout")


def game_config(given: Mapping[str, Any], sides: Mapping[str, Side]) -> Config:
    """The game among the `given` settings, for `venue_of`. FortAttack gets the paper's rules.

    What they leave open comes from the first checkpoint among `sides`. One of a game that they do not name is refused,
    as is a first one with an argument that could name a file or a program, unless they replace that argument.
    """
    given = canonical({name: given[name] for name in (*GAME_SETTINGS, "threads", "teams") if name in given})
    trained = list(_trained_games(sides, given))
    first = trained[0] if trained else {}
    settings = first | given | {"teams": _grouping(given) or _grouping(first)}
    if "env_args" in given:
        settings["env_args"] = first.get("env_args", {}) | given["env_args"]
    return Config.of(**settings, rewards="paper" if given.get("env_name", NAME) == NAME else None)


def conditions(venue: Any, deterministic: bool) -> list[str]:
    """Lines for a heading, on whatever is not the default. Much of that may have come from a checkpoint unasked."""
    return complete(venue).conditions() + ["Networks take their likeliest actions."] * deterministic


def checkpoint_settings(sides: Mapping[str, Side]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each checkpoint among the players that says how it was trained, and what it says."""
    for team, given in ((team, given) for team, side in sides.items() for given in listed(side)):
        if not isinstance(given, Player) and (path := checkpoint_of(given, team)):
            stored = Checkpoint.load(path).settings
            with refused_as_damaged(path, "settings"):
                game = canonical({name: stored[name] for name in (*GAME_SETTINGS, "num_agents") if name in stored})
                tables = canonical({"teams": _grouping(stored)})
            if game:
                yield path, game | tables


def _trained_games(sides: Mapping[str, Side], given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """What each checkpoint would hand down."""
    inherited = OF_FORTATTACK if given.get("env_name", NAME) == NAME else (*_OF_OUTSIDE_GAMES, "teams")
    for index, (path, stored) in enumerate(checkpoint_settings(sides)):
        check_game_is_named(stored | ({"env_args": {}} if index else {}), given, path)  # only the first's are used
        yield {name: stored[name] for name in inherited if name in stored}


def _grouping(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    tables = settings.get("teams", {})
    return {team: {"agents": table["agents"]} for team, table in tables.items() if table.get("agents")}
