"""Find the temperatures at which a player wins given shares of its games against a reference player."""

import argparse
import json

from fortattack_cli.console import episode_bar
from fortattack_cli.evaluation import add_game_flags, add_teammate_flags, evaluating, evaluation_settings
from fortattack_cli.flags import add_setting
from master.config.config import SETTINGS

_EPISODES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAYER --against PLAYER [flags]"
    add = parser.add_argument
    add("player", metavar="PLAYER", help="a checkpoint file, a run, RUN@N or zoo:NAME")
    add("--against", required=True, metavar="PLAYER", help="the reference, which plays for every other team")
    shares = "the shares to win (default: 0.25 0.5 0.75)"
    add("--wins", type=float, nargs="+", default=[0.25, 0.5, 0.75], metavar="X", help=shares)
    add("--team", metavar="NAME", help="the team that the player plays for (default: its first)")
    add("--json", action="store_true", help="print JSON in place of the table")
    add_teammate_flags(parser)
    add_setting(parser, SETTINGS["num_eval_episodes"], f"episodes that check each level (default: {_EPISODES})")
    for name in ("seed", "device", "threads"):
        add_setting(parser, SETTINGS[name])
    add_game_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.levels import find_levels
    from fortattack_cli.players import game_options

    asked = arguments.player, arguments.against, arguments.wins, arguments.team
    with evaluating(given) as cluster, episode_bar(cluster.leads) as progress:
        found = find_levels(*asked, given.get("num_eval_episodes", _EPISODES), progress=progress, **game_options(given))
    if cluster.leads:
        print(json.dumps(found.as_dict(), indent=2) if arguments.json else found)
