"""What the commands that play episodes share: the flags for players and the game, and the processes to run on."""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fortattack.game.openness import Openness
from fortattack.game.rules import PHYSICS
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.settings import declared
from fortattack_cli.flags import Flags, add_inert, add_setting, add_team_flag, flag, given_settings
from master.config.config import NUM_AGENTS, SETTINGS
from master.config.files import read_settings

if TYPE_CHECKING:
    from master.cluster import Cluster

FROM_A_RUN = {
    "load_dir": "the run of each team that is not named otherwise",
    "ckpt": "its checkpoint: a number, or best (default: the newest)",
}
_PLAYERS = {
    "guards": "each a checkpoint file, a run, RUN@N, bot:NAME or zoo:NAME (default: zoo:guards)",
    "attackers": "the same for the attackers (default: zoo:attackers)",
    "guard_slots": "players for single slots, such as 0=bot:hold, or rest=PLAYER for a pool of teammates",
    "attacker_slots": "the same for the attackers",
    **FROM_A_RUN,
    "guard_load_dir": "the guards' run",
    "guard_ckpts": "its checkpoints (default: the paper's, else the newest)",
    "attacker_load_dir": "the attackers' run",
    "attacker_ckpts": "its checkpoints (default: the paper's five, else five evenly spread)",
}
_GAME = {
    "env_name": "FortAttack, file.py:NAME of an Arena, or package.module[:factory] of a PettingZoo game",
    "num_guards": "guards in a game",
    "num_attackers": "attackers in a game",
    "num_env_steps": "an episode's limit",
}
_AS_TRAINED = "What is not given is as the players trained."
_OUTSIDE = ("env_args", "winner", "channels", "workers", "worker_timeout")
_SWITCHES = ("deterministic", "alone", "paper_game")
# The original's command lines carry these. Here the flags for players say everything that they said.
_IMPLIED = ("test", "train_guards_only", "pretrained_guard")
_RENDER_ONLY = ("out_file", "render", "record", "record_video", "video_format")


def add_evaluation_flags(parser: argparse.ArgumentParser, episodes: int, **about: str) -> None:
    """All the flags for players and the game. `about` gives other help for some that name players."""
    add_player_flags(parser, _PLAYERS | about)
    add_game_flags(parser)
    playing = parser.add_argument_group("playing")
    add_setting(playing, SETTINGS["num_eval_episodes"], f"episodes for each pairing of players (default: {episodes})")
    for name in ("seed", "device", "threads"):
        add_setting(playing, SETTINGS[name])
    for name in _IMPLIED:
        add_setting(parser, SETTINGS[name], argparse.SUPPRESS)
    add_inert(parser)


def add_player_flags(parser: argparse.ArgumentParser, settings: Mapping[str, str]) -> None:
    """Those for any game's teams, and one for each of `settings`, with its help."""
    players = parser.add_argument_group("players")
    add_team_flag(players, "the players of a team in any game")
    add_teammate_flags(players)
    players.add_argument("--deterministic", action="store_true", help="networks take their likeliest actions")
    for name, text in settings.items():
        add_setting(players, SETTINGS[name], text)


def add_teammate_flags(flags: Flags) -> None:
    slots: dict[str, Any] = {"nargs": "+", "action": "append", "default": [], "metavar": ("NAME", "SLOT=PLAYER")}
    flags.add_argument("--slots", help="players for single slots of a team, in place of its own teammates", **slots)
    flags.add_argument(
        "--alone", action="store_true", help="leave out the frozen teammates that players trained beside"
    )


def add_game_flags(parser: argparse.ArgumentParser) -> None:
    """All that say what is played, in any game."""
    game = parser.add_argument_group("game", _AS_TRAINED)
    add_config_flag(game)
    about = "take what is not given from the paper instead: its rules, 5 against 5, 100 steps, full sight, and --alone"
    game.add_argument("--paper-game", action="store_true", help=about)
    for name, text in _GAME.items():
        add_setting(game, SETTINGS[name], text)
    add_setting(game, NUM_AGENTS, NUM_AGENTS.meta.description)
    add_outside_flags(parser)
    groups = {title: [s.name for s in declared(group)] for title, group in (("sight", Sight), ("open teams", Openness))}
    for title, names in (*groups.items(), ("rules", PHYSICS)):
        group = parser.add_argument_group(f"FortAttack's {title}", _AS_TRAINED)
        for name in names:
            add_setting(group, SETTINGS[name], SETTINGS[name].meta.description)  # training's defaults do not apply


def add_config_flag(flags: Flags) -> None:
    about = "a training file: its game, and its teams' agents, players and slots; flags override them"
    flags.add_argument("--config", type=Path, metavar="FILE", help=about)


def add_outside_flags(parser: argparse.ArgumentParser) -> None:
    outside = parser.add_argument_group("outside games", _AS_TRAINED)
    for name in _OUTSIDE:
        add_setting(
            outside, SETTINGS[name], SETTINGS[name].meta.description if name in ("winner", "channels") else None
        )


def evaluation_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags for players and the game, over the config file, for the functions of players.py."""
    flags = vars(arguments)
    given: dict[str, Any] = given_settings(arguments) | {name: True for name in _SWITCHES if flags.get(name)}
    for team, *slots in flags.get("slots", ()):
        if not slots:
            raise InputError(f"--slots {team} names no slot: give --slots NAME SLOT=PLAYER...")
        given.setdefault("teams", {}).setdefault(team, {}).setdefault("slots", []).extend(slots)
    if not flags.get("config"):
        return given
    file = read_settings(arguments.config)
    from fortattack_cli.players import over_file

    return over_file(given, file)


def refuse_render_flags(parser: argparse.ArgumentParser) -> None:
    """The original's scripts all took these. Say where they have gone."""
    for name in _RENDER_ONLY:
        parser.add_argument(flag(name), action=_RenderOnly, nargs="?", help=argparse.SUPPRESS)


class _RenderOnly(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        raise InputError(f"{self.option_strings[0]} is a flag of fortattack render: use that command, or drop it")


@contextmanager
def evaluating(given: dict[str, Any]) -> Iterator["Cluster"]:
    from master.cluster import joined_cluster, using_threads

    with joined_cluster() as cluster, using_threads(given.get("threads", 0)):
        yield cluster


def add_overwrite_flag(flags: Flags) -> None:
    flags.add_argument("--overwrite", action="store_true", help="replace files that exist")


def output_path(text: str) -> Path:
    """An argparse `type`. An empty name, as from a shell variable that is not set, would mean the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return expanded(text)
