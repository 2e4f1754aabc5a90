"""Compare groups of seeds against common opponents: means, worst cases, chances and curves."""

import argparse
import json
from pathlib import Path

from fortattack.utils.outputs import Outputs
from fortattack_cli.console import episode_bar, note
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

_EPISODES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s GROUP... [flags]"
    add = parser.add_argument
    add("groups", nargs="+", metavar="GROUP", help="a run, a folder of seed<N> runs, or a grid's folder of those")
    about = "the team that the groups play for (default: the guards, or the first to learn)"
    add_panel_flags(parser, about, default="those of --config, or the game's scripts")
    about = "wins, score (a draw counts half), return, or a logged metric (default: score; return if all games draw)"
    add("--measure", help=about)
    add("--json", action="store_true", help="print JSON in place of the tables")
    about = "tables as .md, .tex, .csv or .json; curves as .pdf, .png or .svg; or a folder, for one of each kind"
    add("--out", type=output_path, nargs="+", action="extend", default=[], metavar="FILE", help=about)
    add_overwrite_flag(parser)
    add_setting(parser, SETTINGS["num_eval_episodes"], f"of each seed against each opponent (default: {_EPISODES})")
    add_setting(parser, SETTINGS["seed"], "of the games that are played (default: 0)")
    for name in ("device", "threads"):
        add_setting(parser, SETTINGS[name])
    add("--deterministic", action="store_true", help="networks take their likeliest actions")
    add_teammate_flags(parser)
    add_game_flags(parser)


def add_panel_flags(parser: argparse.ArgumentParser, about_team: str, default: str = "the game's scripts") -> None:
    about = f"the opponents, who play for every other team (default: {default})"
    parser.add_argument("--against", nargs="+", action="extend", default=[], metavar="PLAYER", help=about)
    parser.add_argument("--team", metavar="NAME", help=about_team)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.comparisons import compare
    from eval.comparisons.saving import as_plain_text, is_picture, output_files, save_comparison
    from fortattack_cli.players import game_options

    outputs = Outputs("compare", arguments.overwrite)
    with evaluating(given) as cluster, episode_bar(cluster.leads) as progress:
        if not cluster.leads:
            return
        files = output_files(arguments.out, outputs)
        result = compare(
            arguments.groups,
            arguments.against or _opponents_in(arguments.config),
            given.get("num_eval_episodes", _EPISODES),
            team=arguments.team,
            measure=arguments.measure,
            curves=any(map(is_picture, files)),
            progress=progress,
            **game_options(given),
        )
    try:
        for file in files:
            for written in save_comparison(result, file, outputs):
                note(f"Wrote {written}")
    finally:  # a full disk loses no result, and a closed pipe no file
        print(json.dumps(result.as_dict(), indent=2) if arguments.json else as_plain_text(result))
    for line in result.notes if arguments.json else ():
        note(line)


def _opponents_in(config: Path | None) -> dict[str, list[str]]:
    """By team, the frozen players that a config file trains against, or else those that it holds out."""
    from master.config.files import read_settings
    from master.runs.loading import ensemble_players
    from master.runs.team_tables import read_team_flags

    opponents = {}
    for team, table in read_team_flags(read_settings(config)).get("teams", {}).items() if config else ():
        ensemble = ensemble_players(table["ensemble"], (), team) if table.get("ensemble") else []
        opponents[team] = [*table.get("players", ()), *ensemble] or list(table.get("held_out", ()))
    return opponents
