"""Write one page on a run or several seeds: curves, cross-play, strategies, knock-outs, roles and replays."""

import argparse

from fortattack.utils.outputs import fresh_path
from fortattack_cli.console import note
from fortattack_cli.evaluation import (
    add_game_flags,
    add_overwrite_flag,
    add_teammate_flags,
    evaluating,
    evaluation_settings,
    output_path,
)
from fortattack_cli.flags import add_setting
from master.config.config import SETTINGS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s RUN... [flags]"
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run, or a folder of seed<N> runs")
    about = "the page; its figures go into X-figures/ as PDF and CSV (default: a fresh name)"
    parser.add_argument("--out", type=output_path, metavar="X.html", help=about)
    add_overwrite_flag(parser)
    add_setting(parser, SETTINGS["num_eval_episodes"], "episodes for each pairing (default: each section's own)")
    add_setting(parser, SETTINGS["seed"], "of the games that are played (default: 0)")
    for name in ("device", "threads"):
        add_setting(parser, SETTINGS[name])
    add_teammate_flags(parser)
    add_game_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.report.writing import write_report
    from fortattack_cli.players import game_options

    with evaluating(given) as cluster:
        if not cluster.leads:
            return
        report = write_report(
            arguments.runs,
            arguments.out or fresh_path("report", ".html"),
            episodes=given.get("num_eval_episodes"),
            overwrite=arguments.overwrite,
            progress=lambda title: note(f"{title}..."),
            **game_options(given),
        )
    for problem in report.problems:
        note(problem)
    for line in (*report.conditions, *report.answers):
        print(line)
    for title, lines in report.commands.items():
        print("\n  ".join([f"{title}:", *lines]))
    print(f"Wrote {report.page}\nWrote {len(report.files)} files in {report.folder}")
