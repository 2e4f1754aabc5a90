"""Save what any players saw and did in their episodes, for fortattack clone."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fortattack_cli.console import episode_bar, note
from fortattack_cli.evaluation import (
    add_evaluation_flags,
    add_overwrite_flag,
    evaluating,
    evaluation_settings,
    output_path,
)
from fortattack_cli.flags import add_setting
from master.config.config import SETTINGS
from master.config.files import read_settings

if TYPE_CHECKING:
    from eval.recording import Recording
    from eval.scoring.records import Record

_EPISODES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_evaluation_flags(parser, _EPISODES)
    results = parser.add_argument_group("results")
    add = results.add_argument
    add("--out", type=output_path, default="demos.npz", metavar="FILE.npz", help="where to write (default: demos.npz)")
    add_overwrite_flag(results)
    add_setting(results, SETTINGS["rewards"], "what FortAttack pays, as in the training to follow (default: team)")
    add("--state", action="store_true", help="keep an outside game's global state, for clone --critic state")
    add("--json", action="store_true", help="print JSON in place of the text")


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.recording import record
    from eval.scoring.records import Record
    from fortattack_cli.players import match_options
    from master.cloning.demonstration_files import check_vacant, save_demonstrations

    episodes, options = given.get("num_eval_episodes", _EPISODES), match_options(given)
    rewards = ((read_settings(arguments.config) if arguments.config else {}) | given).get("rewards")
    with evaluating(given) as cluster, episode_bar(cluster.leads) as progress:
        if not cluster.leads:  # there is one file, so one rank makes it
            return
        check_vacant(arguments.out, arguments.overwrite)
        made = record(episodes=episodes, rewards=rewards, state=arguments.state, progress=progress, **options)
    save_demonstrations(made, arguments.out, arguments.overwrite)
    records = {team: Record.of(own.score) for team, own in made.teams.items()}
    summary = _summary(made, records, arguments.out)
    print(json.dumps(summary) if arguments.json else _as_text(summary, records))
    for team, own in made.teams.items():
        if own.header.built_in:
            note(f"Team {team} cannot be cloned: the game itself runs {own.header.built_in[0]}.")


def _summary(made: "Recording", records: dict[str, "Record"], path: Path) -> dict[str, Any]:
    return {
        "file": str(path),
        "episodes": len(made.lengths),
        "steps": int(made.lengths.sum()),
        "players": {team: own.header.players for team, own in made.teams.items()},
        "scores": {team: record.score for team, record in records.items()},
        "results": {team: record.row() for team, record in records.items()},
        "game": made.settings["env_name"],
        "sizes": made.team_sizes,
        "conditions": made.conditions,
    }


def _as_text(summary: dict[str, Any], records: dict[str, "Record"]) -> str:
    from eval.play.conditions import headline

    wrote = f"Wrote {summary['episodes']:,} episodes ({summary['steps']:,} steps) to {summary['file']}."
    wrote += " Wins: " + ", ".join(f"{team} {record.win_rate:.1%}" for team, record in records.items())
    if any(record.draws for record in records.values()):
        wrote += ". Draws: " + ", ".join(f"{team} {record.draw_rate:.1%}" for team, record in records.items())
    return "\n".join([headline(summary["game"], summary["sizes"]), *summary["conditions"], wrote])
