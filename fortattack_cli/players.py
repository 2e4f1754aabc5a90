"""From flags to players and a game. Each function takes the settings that were given."""

from collections.abc import Mapping
from typing import Any

from eval.play.conditions import GAME_SETTINGS, game_config
from eval.play.matchup import Options
from eval.play.sides import Side
from fortattack.game.rules import GUARDS, NAME, TEAMS
from fortattack.utils.errors import InputError
from master.config.files import overlaid
from master.runs.loading import ensemble_players, starting_player


def over_file(given: Mapping[str, Any], file: Mapping[str, Any]) -> dict[str, Any]:
    """The flags, over what a training file says of its game and of its teams' agents, players and slots."""
    earlier = {name: file[name] for name in GAME_SETTINGS if name in file}
    earlier["teams"] = {team: dict(table) for team, table in file.get("teams", {}).items()}
    for team in TEAMS:
        role, table = team.removesuffix("s"), earlier["teams"].get(team, {})
        if given.keys() & {team, f"{role}_load_dir", f"{role}_ckpts"}:
            table.pop("players", None)
        if f"{role}_slots" in given:
            table.pop("slots", None)
        elif f"{role}_slots" in file:
            earlier["teams"][team] = {"slots": file[f"{role}_slots"]} | table
    return overlaid(earlier, dict(given))


def match_options(given: Mapping[str, Any]) -> Options:
    """The keywords for `match`, `render` or `open_matchup`."""
    teams, others = match_players(given), _loaded(given) if _is_outside(given) else ""
    unnamed: dict[str, Side] = {"": others} if others else {}
    return game_options(given, {**teams, **unnamed}) | {"teams": teams, "others": others or ()}


def game_options(given: Mapping[str, Any], sides: Mapping[str, Side]) -> Options:
    """All but the players. The first checkpoint among `sides` settles what the flags leave open."""
    slots = {team: [*table.get("slots", ())] for team, table in given.get("teams", {}).items()}
    for team in TEAMS:
        slots[team] = [*given.get(f"{team.removesuffix('s')}_slots", ()), *slots.get(team, ())]
    return {
        "venue": game_config(given, sides).venue(),
        "slots": slots,
        "deterministic": given.get("deterministic", False),
        "seed": given.get("seed", 0),
        "device": given.get("device", "auto"),
    }


def match_players(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """The players that are named for each team. In FortAttack, any other team is `load_dir`'s or else the zoo's."""
    loaded, named = _loaded(given), named_players(given)
    if _is_outside(given):
        return named
    ckpt = given.get("ckpt")
    if loaded and named.keys() >= set(TEAMS) and (ckpt or not any(_borrows_run(given, team) for team in TEAMS)):
        raise InputError(f"{'--ckpt' if ckpt else '--load-dir'} would not be used, as both teams are named: drop it")
    return {team: [loaded or f"zoo:{team}"] for team in TEAMS} | named


def named_players(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """By team: its PLAYERs, then its checkpoints from its own run, or from the one run that is named."""
    named = {team: [*table.get("players", ())] for team, table in given.get("teams", {}).items()}
    for team in TEAMS:
        named[team] = [*given.get(team, ()), *named.get(team, ()), *_from_run(given, team)]
    return {team: players for team, players in named.items() if players}


def swept_run(given: Mapping[str, Any], run: str | None, team: str | None) -> tuple[str, str | None, list[str]]:
    """The run to sweep, however it was named; its team, if the flags imply one; and any checkpoints to keep to."""
    role = (team or GUARDS).removesuffix("s")
    own_run, ckpts = given.get(f"{role}_load_dir"), given.get(f"{role}_ckpts", ())
    runs = {name for name in (run, own_run, given.get("load_dir")) if name}
    if len(runs) != 1:
        raise InputError("name one run to sweep: as RUN, with --guard-load-dir or with --load-dir")
    return runs.pop(), team or (GUARDS if own_run or ckpts else None), [*ckpts, *filter(None, [given.get("ckpt")])]


def sweep_opponents(given: Mapping[str, Any], run: str, team: str) -> dict[str, list[str]]:
    own = {f"{team.removesuffix('s')}_{name}" for name in ("load_dir", "ckpts")}
    return named_players({name: value for name, value in given.items() if name not in own} | {"load_dir": run})


def _loaded(given: Mapping[str, Any]) -> str:
    run, ckpt = given.get("load_dir", ""), given.get("ckpt")
    if ckpt and not run:
        raise InputError("--ckpt needs --load-dir RUN")
    return f"{run}@{ckpt}" if ckpt else run


def _from_run(given: Mapping[str, Any], team: str) -> list[str]:
    role = team.removesuffix("s")
    run, ckpts = given.get(f"{role}_load_dir"), given.get(f"{role}_ckpts", ())
    if _borrows_run(given, team):
        run = given.get("load_dir") or given.get("guard_load_dir")
        if not run:
            raise InputError(f"--{role}-ckpts needs --{role}-load-dir RUN")
    if not run:
        return []
    if team == GUARDS and not ckpts:  # the original plays one guard against an ensemble
        return [starting_player(run, "", team)]
    return ensemble_players(run, ckpts, team)


def _borrows_run(given: Mapping[str, Any], team: str) -> bool:
    role = team.removesuffix("s")
    return bool(given.get(f"{role}_ckpts")) and not given.get(f"{role}_load_dir")


def _is_outside(given: Mapping[str, Any]) -> bool:
    return given.get("env_name", NAME) != NAME
