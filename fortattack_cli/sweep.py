"""Play every checkpoint of one team of a run against an ensemble, and save the returns with a plot."""

import argparse
from typing import TYPE_CHECKING

from fortattack_cli.console import episode_bar
from fortattack_cli.evaluation import (
    add_evaluation_flags,
    add_overwrite_flag,
    evaluating,
    evaluation_settings,
    output_path,
    refuse_render_flags,
)

if TYPE_CHECKING:
    from eval.sweeps import Sweep

_EPISODES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [RUN] [flags]"
    parser.add_argument(
        "swept_run", nargs="?", metavar="RUN", help="the run whose checkpoints play, or a folder of seeds"
    )
    parser.add_argument("--sweep-team", metavar="NAME", help="its team (default: the guards, or the first to learn)")
    add_evaluation_flags(
        parser,
        _EPISODES,
        guards="the opponents, when the attackers are swept",
        attackers="each a checkpoint file, a run, RUN@N, bot:NAME or zoo:NAME (default: those the run trained against)",
        load_dir="the same as RUN",
        ckpt="sweep only this checkpoint",
        guard_load_dir="the guards' run: the same as RUN, when they are swept",
        guard_ckpts="keep to these checkpoints of it",
    )
    refuse_render_flags(parser)
    results = parser.add_argument_group("results")
    add = results.add_argument
    add("--out", type=output_path, metavar="FILE.npy", help="the array (default: reward_data_ensemble.npy in the run)")
    add_overwrite_flag(results)


def run(arguments: argparse.Namespace) -> None:
    given = evaluation_settings(arguments)
    from eval.play.conditions import headline
    from eval.sweeps import sweep, sweep_seeds
    from fortattack_cli.players import sweep_options
    from master.runs.loading import seeds_in

    episodes, options = (
        given.get("num_eval_episodes", _EPISODES),
        sweep_options(given, arguments.swept_run, arguments.sweep_team),
    )
    with evaluating(given) as cluster, episode_bar(cluster.leads) as progress:
        run = options.pop("run")
        options |= {"episodes": episodes, "out": arguments.out, "overwrite": arguments.overwrite, "progress": progress}
        results = sweep_seeds(run, **options) if seeds_in(run) else [sweep(run, **options)]
    for result in results if cluster.leads else ():
        print("\n".join([headline(result.game, result.sizes), *result.conditions, *_summary(result)]))
        print(f"Wrote {result.array_file}\nWrote {result.plot_file}")
    if cluster.leads and len(results) > 1:
        print(_over_seeds(results))


def _over_seeds(results: list["Sweep"]) -> str:
    import numpy as np

    from eval.scoring.records import Record, figures_of
    from eval.scoring.seeds import SeedScores
    from eval.scoring.tables import hardest_text

    opponents = results[0].opponents
    if any(result.opponents != opponents for result in results):
        return "The seeds met different opponents, so they have no common figure: name the opponents to get one."
    records = np.array([result.records[-1] for result in results])
    if (overall := Record.pooled(records.flat)).is_all_draws:
        measure, scores = "return", SeedScores(np.array([result.returns[-1] for result in results]), opponents, None)
    else:
        measure = overall.score_name
        scores = SeedScores(figures_of(records, "score"), opponents, figures_of(records, "independent"))
    return f"The last checkpoints' {measure} over {len(results)} seeds\n{hardest_text(scores)}"


def _summary(result: "Sweep") -> list[str]:
    """The best checkpoint has the highest score, and the return breaks ties."""
    from eval.scoring.records import Record

    lines = [f"Opponents of team {result.team}: {', '.join(result.opponents)}"] if any(result.opponents) else []
    scores, returns = result.scores.mean(axis=1), result.returns.mean(axis=1)
    best = max(range(len(scores)), key=lambda index: (scores[index], returns[index]))
    shown = {"best and last": best} if best == len(scores) - 1 else {"best": best, "last": -1}
    for label, index in shown.items():
        figures = f"has a mean return of {returns[index]:.4g}"
        if not Record.pooled(result.records.flat).is_all_draws:
            average = Record.pooled(result.records[index]).in_words(".1%")
            figures = f"{average} on average, wins {result.win_rates[index].min():.1%} at worst, and {figures}"
        lines.append(f"The {label} checkpoint, {result.checkpoints[index]}, {figures}.")
    return lines
