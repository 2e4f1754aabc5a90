"""Which recordings can be cloned together, and the game that they were made in."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.settings import names_of
from master.cloning.demonstration_files import load_demonstrations
from master.cloning.demonstrations import Demonstrations
from master.config.config import Config, canonical
from master.config.games import family_of
from master.config.settings import GROUPS

Source = str | Path | Demonstrations

_GAME_GROUPS = [GROUPS[name] for name in ("game", "sight", "rules", "openness")]
_OF_A_GAME = {"env_args", "winner", "channels"} | names_of(*_GAME_GROUPS)


def load_sources(sources: Source | Sequence[Source], team: str) -> tuple[list[Demonstrations], str, dict[str, Any]]:
    """The recordings, the team, which may be left empty if there is only one, and the first recording's game."""
    sources = [sources] if isinstance(sources, str | Path | Demonstrations) else list(sources)
    if not sources:
        raise InputError("there is nothing to clone: name a file from fortattack record")
    if len({id(s) if isinstance(s, Demonstrations) else expanded(s).resolve() for s in sources}) < len(sources):
        raise InputError("a recording is named twice, so its held-out episodes would be learnt too: drop one")
    names = [f"recording {n}" if isinstance(s, Demonstrations) else str(s) for n, s in enumerate(sources, start=1)]
    recordings = [s if isinstance(s, Demonstrations) else load_demonstrations(s) for s in sources]
    if not team and len(recordings[0].teams) > 1:
        raise InputError(f"name the team to clone with --team: choose from {', '.join(recordings[0].teams)}")
    team, traits = team or next(iter(recordings[0].teams)), []
    for name, recording in zip(names, recordings, strict=True):
        if team not in recording.teams:
            raise InputError(f"{name} holds no team {team}: choose from {', '.join(recording.teams)}")
        if bots := recording.teams[team].header.built_in:
            raise InputError(f"{name} has no actions of {bots[0]}, which the game itself runs: record other {team}")
        traits.append(_traits(recording, team, name))
        if differing := [trait for trait in traits[0] if traits[0][trait] != traits[-1][trait]]:
            raise InputError(f"{names[0]} and {name} differ in {differing[0]}: clone them apart, or record them alike")
    for (one, first), (other, second) in itertools.combinations(zip(names, recordings, strict=True), 2):
        if _are_copies(first, second, team):
            raise InputError(
                f"{one} and {other} hold the same episodes, so held-out ones would be learnt too: "
                "drop one, or record it with another --seed"
            )
    return recordings, team, _game(recordings[0], names[0])


def _are_copies(first: Demonstrations, second: Demonstrations, team: str) -> bool:
    ours, theirs = first.teams[team].arrays(), second.teams[team].arrays()
    return all(np.array_equal(array, theirs[name]) for name, array in ours.items())


def _traits(recording: Demonstrations, team: str, name: str) -> dict[str, object]:
    config = Config.of(**_game(recording, name))
    return {
        "their game": config.game.env_name,
        "their game's arguments": config.outside.env_args,
        "their team sizes": recording.team_sizes,
        "their rules or rewards": config.rules,
        "how far they see": config.sight,
        "their actions": recording.spaces[team].actions,
        "what the team sees": {key: array.shape[1:] for key, array in recording.teams[team].seen.items()},
    }


def _game(recording: Demonstrations, name: str) -> dict[str, Any]:
    """They go into the checkpoint, so a file may not slip in settings that would name players or folders."""
    try:
        given = canonical(recording.settings)
        teams = {
            team: {"agents": table["agents"]} for team, table in given.get("teams", {}).items() if "agents" in table
        }
        game = {key: value for key, value in given.items() if key in _OF_A_GAME} | ({"teams": teams} if teams else {})
        Config.of(**game)
    except InputError as error:
        raise InputError(f"{name} has damaged settings ({error}): record it again") from None
    if any(bool(space.kinds) != ("env_args" in family_of(game).settings) for space in recording.spaces.values()):
        raise InputError(f"{name} has damaged settings (env_name is not the game of its spaces): record it again")
    return game
