"""From flags to the `Options` of an evaluation. The flags for guards and attackers become team tables here.

Each function takes the settings that were given.
"""

from collections.abc import Mapping
from typing import Any

from eval.play.matchup import Options
from eval.play.origins import origins_of
from fortattack.game.rules import GUARDS
from fortattack.utils.errors import InputError
from master.config.config import game_settings
from master.config.games import family_of
from master.config.resolve import merge_settings
from master.config.team_flags import FLAGS, TeamFlags, listed_for, spelled
from master.config.trust import with_game
from master.runs.loading import ensemble_players, seeds_in, slot_entries, slots_in, starting_player


def over_file(given: Mapping[str, Any], file: Mapping[str, Any]) -> dict[str, Any]:
    """The flags, over what a training file says of its game and of its teams' agents, players and slots."""
    game, tables = game_settings(file), {}
    if given.get("paper_game"):
        game = {name: game[name] for name in game.keys() & {"env_name"}}
    is_alone = given.get("alone") or given.get("paper_game")
    for team in _teams(file):
        flags, table = TeamFlags.of(given, team), file.get("teams", {}).get(team, {})
        kept = {
            "agents": table.get("agents", ()),
            "players": () if flags.players or flags.run or flags.ckpts else table.get("players", ()),
            "slots": () if flags.slots or is_alone else slot_entries(slots_in(file, team)),
        }
        if any(kept.values()):
            tables[team] = {key: names for key, names in kept.items() if names}
    return merge_settings(game | {"teams": tables}, dict(given))


def match_options(given: Mapping[str, Any]) -> Options:
    """The keywords for `match`, `render` or `open_matchup`.

    A team that is not named is `load_dir`'s. Without one, the teams that have flags of their own are the zoo's.
    """
    run, ckpt, named = given.get("load_dir", ""), given.get("ckpt"), named_players(given)
    if ckpt and not run:
        raise InputError("--ckpt needs --load-dir RUN")
    loaded = f"{run}@{ckpt}" if ckpt else run
    stored = [origin.game for origin in origins_of(named | {"": loaded or ()})] if "env_name" not in given else []
    if not family_of(with_game(given, stored[0] if stored else {})).settings >= FLAGS.keys():
        return game_options(given) | {"teams": named, "others": loaded or ()}
    if loaded and named.keys() >= FLAGS.keys() and (ckpt or not any(_borrows_run(given, team) for team in FLAGS)):
        raise InputError(f"{'--ckpt' if ckpt else '--load-dir'} would not be used, as both teams are named: drop it")
    return game_options(given) | {"teams": {team: [loaded or f"zoo:{team}"] for team in FLAGS} | named}


def team_of_seeds(options: Options, teams: list[str]) -> str | None:
    """The first of two teams for which one folder of seeds plays, and nobody else."""
    for team in teams * (len(teams) == 2):
        others: Any = options.get("others") or ""
        side: Any = options["teams"].get(team) or [others]
        if len(side) == 1 and seeds_in(side[0]):
            return team
    return None


def game_options(given: Mapping[str, Any]) -> Options:
    """All but the players, whose checkpoints will settle what these leave open."""
    return {
        "game": game_settings(given) | {"threads": given.get("threads", 0)},
        "slots": {team: slots for team in _teams(given) if (slots := listed_for(given, team, "slots"))},
        "alone": given.get("alone", False),
        "paper_game": given.get("paper_game", False),
        "deterministic": given.get("deterministic", False),
        "seed": given.get("seed", 0),
        "device": given.get("device", "auto"),
    }


def named_players(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """By team: its PLAYERs, then its checkpoints from its own run, or from the one run that is named."""
    named = {team: [*listed_for(given, team, "players"), *_from_run(given, team)] for team in _teams(given)}
    return {team: players for team, players in named.items() if players}


def sweep_options(given: Mapping[str, Any], run: str | None, team: str | None) -> dict[str, Any]:
    """The keywords for `sweep`, however its run was named."""
    own = TeamFlags.of(given, team or GUARDS)
    runs = {name for name in (run, own.run, given.get("load_dir")) if name}
    if len(runs) != 1:
        raise InputError("name one run to sweep: as RUN, with --guard-load-dir or with --load-dir")
    spent = {FLAGS.get(team or GUARDS, {}).get(field) for field in ("run", "ckpts")}
    rest = {name: value for name, value in given.items() if name not in spent} | {"load_dir": runs.pop()}
    return {
        "run": rest["load_dir"],
        "team": team or (GUARDS if own.run or own.ckpts else None),
        "checkpoints": [*own.ckpts, *filter(None, [given.get("ckpt")])],
        "teams": named_players(rest),
        **game_options(given),
    }


def exploit_targets(flags: Mapping[str, Any]) -> dict[str, str]:
    """By team, the one or two PLAYERs to exploit. Only flags name them, and no file does."""
    named = named_players(flags)
    if len(named) not in (1, 2) or any(len(players) > 1 for players in named.values()):
        raise InputError(
            "name one player to exploit, or one for each of two teams: "
            "--team NAME PLAYER, --guards PLAYER or --attackers PLAYER"
        )
    return {team: player for team, (player,) in named.items()}


def exploit_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `exploit` and `measure_gap` that say what is played."""
    options: dict[str, Any] = dict(game_options(given))
    del options["deterministic"]
    return options.pop("game") | options


def _teams(settings: Mapping[str, Any]) -> list[str]:
    """Those that the settings could say anything of."""
    return list(dict.fromkeys([*settings.get("teams", {}), *FLAGS]))


def _from_run(given: Mapping[str, Any], team: str) -> list[str]:
    flags = TeamFlags.of(given, team)
    if not (flags.run or flags.ckpts):
        return []
    if not (run := flags.run or given.get("load_dir") or TeamFlags.of(given, GUARDS).run):
        raise InputError(f"{spelled(team, 'ckpts')} needs {spelled(team, 'run')} RUN")
    if team == GUARDS and not flags.ckpts:  # the original plays one guard against an ensemble
        return [starting_player(run, "", team)]
    return ensemble_players(run, flags.ckpts, team)


def _borrows_run(given: Mapping[str, Any], team: str) -> bool:
    flags = TeamFlags.of(given, team)
    return bool(flags.ckpts and not flags.run)
