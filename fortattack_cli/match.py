"""Play every player of each team against those of the others, and print win rates, returns and ratings."""

import argparse
import json
from collections.abc import Collection
from typing import TYPE_CHECKING

from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs
from fortattack_cli.console import episode_bar, note
from fortattack_cli.evaluation import (
    add_evaluation_flags,
    add_overwrite_flag,
    evaluating,
    evaluation_settings,
    output_path,
    refuse_render_flags,
)

if TYPE_CHECKING:
    from eval.scoring.crossplay import CrossPlay
    from eval.scoring.seeds import Summary

_EPISODES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_flags(parser, _EPISODES)
    refuse_render_flags(parser)
    results = parser.add_argument_group("results")
    add = results.add_argument
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--csv", type=output_path, metavar="FILE", help="write the cells; FortAttack's as the original's statistics")
    add("--heat-map", type=output_path, metavar="FILE", help="draw the wins and draws: .png, .pdf or .svg")
    add("--over-seeds", metavar="TEAM", help="take this team's players as seeds, as those of a folder of seeds are")
    add("--summary-csv", type=output_path, metavar="FILE", help="write the result of --over-seeds")
    add_overwrite_flag(results)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.matches import cross_play
    from eval.play.matchup import open_matchup
    from eval.scoring.seeds import over_seeds
    from fortattack_cli.players import match_options, team_of_seeds

    outputs = Outputs("match", arguments.overwrite)
    episodes, options = given.get("num_eval_episodes", _EPISODES), match_options(given)
    with evaluating(given) as cluster:
        cluster.from_first(lambda: _check_files(arguments, outputs))
        with open_matchup(episodes=episodes, **options) as matchup:
            arguments.over_seeds = arguments.over_seeds or team_of_seeds(options, list(matchup.rosters))
            _check_teams(arguments, matchup.rosters)
            with episode_bar(cluster.leads) as progress:
                table = cross_play(matchup, episodes, progress)
    if cluster.leads:
        summaries = over_seeds(table, arguments.over_seeds) if arguments.over_seeds else []
        try:
            _write_files(arguments, outputs, table, summaries)
        finally:  # a full disk loses no result, and a closed pipe no file
            print(_as_json(table, summaries) if arguments.json else _as_text(table, summaries))


def _check_files(arguments: argparse.Namespace, outputs: Outputs) -> None:
    for table in filter(None, (arguments.csv, arguments.summary_csv)):
        if table.suffix == ".pt":
            raise InputError(f"{table} is a checkpoint's name: choose another suffix")
    outputs.check(arguments.csv, arguments.summary_csv, arguments.heat_map)
    if arguments.heat_map:
        from eval.plots.figures import check_plot_path

        check_plot_path(arguments.heat_map)


def _check_teams(arguments: argparse.Namespace, teams: Collection[str]) -> None:
    from eval.scoring.crossplay import two_teams
    from eval.scoring.seeds import seeds_rival

    if arguments.heat_map:
        two_teams(teams, "--heat-map")
    if arguments.over_seeds:
        seeds_rival(teams, arguments.over_seeds)
    elif arguments.summary_csv:
        raise InputError("--summary-csv needs --over-seeds TEAM")


def _write_files(
    arguments: argparse.Namespace, outputs: Outputs, table: "CrossPlay", summaries: list["Summary"]
) -> None:
    from eval.scoring.tables import cells_csv, summary_csv

    if arguments.csv:
        outputs.write_text(arguments.csv, cells_csv(table))
    if arguments.summary_csv:
        outputs.write_text(arguments.summary_csv, summary_csv(summaries, table.conditions))
    if arguments.heat_map:
        from eval.play.conditions import headline
        from eval.plots.charts import plot_cross_play

        (first, rows), (second, columns) = table.players.items()
        about = [headline(table.game, table.sizes), *table.conditions]
        with outputs.write(arguments.heat_map) as draft:
            plot_cross_play(table.records(first), rows, columns, (first, second), table.episodes, draft, about)
    for file in filter(None, (arguments.csv, arguments.summary_csv, arguments.heat_map)):
        note(f"Wrote {file}")


def _as_json(table: "CrossPlay", summaries: list["Summary"]) -> str:
    from eval.scoring.seeds import SeedScores

    result = table.as_dict()
    if summaries:
        result |= {
            "over_seeds": [summary.as_dict() for summary in summaries],
            "seeds": SeedScores.of(table, summaries[0].team).as_dict(),
        }
    return json.dumps(result, indent=2)


def _as_text(table: "CrossPlay", summaries: list["Summary"]) -> str:
    from eval.scoring.seeds import SeedScores
    from eval.scoring.tables import cells_text, hardest_text, ratings_text, summary_text

    parts = [cells_text(table), *([ratings_text(table)] if len(table.players) == 2 else [])]
    if summaries:
        parts.append(f"{summary_text(summaries)}\n{hardest_text(SeedScores.of(table, summaries[0].team))}")
    return "\n\n".join(parts)
