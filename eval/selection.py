"""From the original's flags for runs and checkpoints to PLAYERs. Each function takes the settings that were given."""

from collections.abc import Mapping
from typing import Any

from fortattack.errors import InputError
from fortattack.rules import GUARDS, TEAMS
from master.players import ensemble_players, starting_player


def match_players(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each team's players: those named for it, or else the checkpoint of `load_dir`, or else the zoo's."""
    run, ckpt = given.get("load_dir"), given.get("ckpt")
    if ckpt and not run:
        raise InputError("--ckpt needs --load-dir RUN")
    named = {team: named_players(given, team) for team in TEAMS}
    if run and all(named.values()) and (ckpt or not any(_borrows_run(given, team) for team in TEAMS)):
        raise InputError(f"{'--ckpt' if ckpt else '--load-dir'} would not be used, as both teams are named: drop it")
    both = f"{run}@{ckpt}" if ckpt else run
    return {team: players or [both or f"zoo:{team}"] for team, players in named.items()}


def named_players(given: Mapping[str, Any], team: str) -> list[str]:
    """A team's PLAYERs, then its checkpoints from its own run, or from the one run that is named."""
    agent = team.removesuffix("s")
    players, run, ckpts = [*given.get(team, ())], given.get(f"{agent}_load_dir"), given.get(f"{agent}_ckpts", ())
    if _borrows_run(given, team):
        run = given.get("load_dir") or given.get("guard_load_dir")
        if not run:
            raise InputError(f"--{agent}-ckpts needs --{agent}-load-dir RUN")
    if not run:
        return players
    if team == GUARDS and not ckpts:  # the original plays one guard against an ensemble
        return [*players, starting_player(run, "", team)]
    return players + ensemble_players(run, ckpts, team)


def swept_guards(given: Mapping[str, Any], run: str | None) -> tuple[str, list[str]]:
    """The run to sweep, however it was named, and the checkpoints to keep to, if any."""
    runs = {name for name in (run, given.get("guard_load_dir"), given.get("load_dir")) if name}
    if len(runs) != 1:
        raise InputError("name one run to sweep: as RUN, with --guard-load-dir or with --load-dir")
    return runs.pop(), [*given.get("guard_ckpts", ()), *filter(None, [given.get("ckpt")])]


def _borrows_run(given: Mapping[str, Any], team: str) -> bool:
    agent = team.removesuffix("s")
    return bool(given.get(f"{agent}_ckpts")) and not given.get(f"{agent}_load_dir")
