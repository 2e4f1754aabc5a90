"""Save the dense log of one episode of the AI Economist, and plot its income, equality and productivity."""

import argparse
import sys

from fortattack.errors import InputError
from fortattack_cli import guarded
from fortattack_cli.evaluation import add_evaluation_flags, evaluating, evaluation_settings, output_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_flags(parser, 1)
    add = parser.add_argument_group("results").add_argument
    add("--out", type=output_path, required=True, metavar="FILE", help="save the log to FILE.json")
    add("--plot", type=output_path, metavar="FILE", help="save the plot to FILE.png, .pdf or .svg")


def run(arguments: argparse.Namespace) -> None:
    from eval.economy import GAME, log_economy
    from eval.flags import match_options

    given = {"env_name": GAME} | evaluation_settings(arguments)
    if given.get("num_eval_episodes", 1) != 1:
        raise InputError("a log is of one episode: drop --num-eval-episodes, and vary --seed")
    with evaluating(given) as cluster:
        if cluster.leads:
            log_economy(arguments.out, arguments.plot, **match_options(given))
            print("\n".join(f"Wrote {file}" for file in (arguments.out, arguments.plot) if file))


if __name__ == "__main__":  # it serves one game, so it is not among the commands of `fortattack`
    from fortattack_cli.parser import Parser

    parser = Parser(prog="python -m fortattack_cli.economy", description=__doc__, usage="%(prog)s [flags]")
    add_arguments(parser)
    sys.exit(guarded(lambda: run(parser.parse_args())))
