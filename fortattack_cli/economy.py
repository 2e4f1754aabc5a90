"""Save the dense log of one episode of the AI Economist, and plot its income, equality and productivity."""

import argparse

from fortattack.utils.outputs import fresh_path
from fortattack_cli.evaluation import (
    FROM_A_RUN,
    add_config_flag,
    add_outside_flags,
    add_overwrite_flag,
    add_player_flags,
    evaluating,
    evaluation_settings,
    output_path,
)
from fortattack_cli.flags import add_setting
from master.config.config import SETTINGS

_GAME = {
    "num_env_steps": "an episode's limit, which must not cut it short (default: as the players trained)",
    **dict.fromkeys(("seed", "device", "threads")),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_player_flags(parser, FROM_A_RUN)
    game = parser.add_argument_group("game")
    add_config_flag(game)
    for name, about in _GAME.items():
        add_setting(game, SETTINGS[name], about)
    add_outside_flags(parser)
    results = parser.add_argument_group("results")
    add = results.add_argument
    add("--out", type=output_path, metavar="FILE.json", help="the log (default: a fresh name)")
    add("--plot", type=output_path, metavar="FILE", help="draw the episode: .png, .pdf or .svg")
    add_overwrite_flag(results)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.economy import GAME, log_economy
    from fortattack_cli.players import match_options

    out = arguments.out or fresh_path("economy", ".json")
    with evaluating(given) as cluster:
        if cluster.leads:
            options = match_options({"env_name": GAME} | given)
            log = log_economy(out, arguments.plot, overwrite=arguments.overwrite, **options)
            print("\n".join([*log["conditions"], *(f"Wrote {file}" for file in (out, arguments.plot) if file)]))
