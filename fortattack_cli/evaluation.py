"""What `match`, `sweep` and `render` share: the flags for players and the game, and the processes that they run on."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fortattack.errors import InputError
from fortattack_cli.flags import add_inert, add_setting, flag
from master.config import NUM_AGENTS, SETTINGS

if TYPE_CHECKING:
    from master.cluster import Cluster

_PLAYERS = {
    "guards": "each a checkpoint file, a run, RUN@N, bot:NAME or zoo:NAME (default: zoo:guards)",
    "attackers": "the same for the attackers (default: zoo:attackers)",
    "guard_slots": "players for single slots, such as 0=bot:hold",
    "attacker_slots": "the same for the attackers",
    "load_dir": "the run of each team that is not named otherwise",
    "ckpt": "its checkpoint (default: the newest)",
    "guard_load_dir": "the guards' run",
    "guard_ckpts": "its checkpoints (default: the paper's, else the newest)",
    "attacker_load_dir": "the attackers' run",
    "attacker_ckpts": "its checkpoints (default: the paper's five, else five evenly spread)",
}
_GAME = {
    "num_guards": "guards in a game (default: as the first checkpoint was trained, else 5)",
    "num_attackers": "the same for the attackers",
    **dict.fromkeys(("num_env_steps", "seed", "device", "threads")),
}
# The original's command lines carry these. Here the flags for players say everything that they said.
_IMPLIED = ("test", "train_guards_only", "pretrained_guard", "env_name")
_RENDER_ONLY = ("out_file", "render", "record", "record_video", "video_format")
_KEYWORDS = {"num_env_steps": "max_steps", "num_eval_episodes": "episodes"} | {
    name: name for name in ("num_guards", "num_attackers", "seed", "guard_slots", "attacker_slots", "device")
}


def add_evaluation_flags(parser: argparse.ArgumentParser, episodes: int, **about: str | None) -> None:
    """`about` gives a flag for players other help or, with None, leaves it out."""
    players = parser.add_argument_group("players")
    for name, text in (_PLAYERS | about).items():
        if text:
            add_setting(players, SETTINGS[name], text)
    game = parser.add_argument_group("game")
    add_setting(game, SETTINGS["num_eval_episodes"], f"episodes for each pairing of players (default: {episodes})")
    add_setting(game, NUM_AGENTS, NUM_AGENTS.meta.description)
    for name, text in _GAME.items():
        add_setting(game, SETTINGS[name], text)
    for name in _IMPLIED:
        add_setting(parser, SETTINGS[name], argparse.SUPPRESS)
    add_inert(parser)


def refuse_render_flags(parser: argparse.ArgumentParser) -> None:
    """The original's scripts all took these. Say where they have gone."""
    for name in _RENDER_ONLY:
        parser.add_argument(flag(name), action=_RenderOnly, nargs="?", help=argparse.SUPPRESS)


class _RenderOnly(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        raise InputError(f"{self.option_strings[0]} is a flag of fortattack render: use that command, or drop it")


def game_options(given: dict[str, Any], episodes: int) -> dict[str, Any]:
    """The given settings, as the keywords that `eval`'s three functions share."""
    defaults = {"episodes": episodes, "device": SETTINGS["device"].default}
    return defaults | {keyword: given[name] for name, keyword in _KEYWORDS.items() if name in given}


@contextmanager
def evaluating(given: dict[str, Any]) -> Iterator["Cluster"]:
    from master.cluster import joined_cluster, using_threads

    with joined_cluster() as cluster, using_threads(given.get("threads", 0)):
        yield cluster


def output_path(text: str) -> Path:
    """An argparse `type`. An empty name, as from a shell variable that is not set, would mean the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise argparse.ArgumentTypeError(f"{text} is in no user's home folder") from None
