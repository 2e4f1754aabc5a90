"""Search the ranges under [tune] in a config file, write the best settings, and check them on fresh seeds."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fortattack.utils.errors import InputError
from fortattack.utils.limits import allowed_cores
from fortattack_cli.compare import add_panel_flags
from fortattack_cli.console import note
from fortattack_cli.evaluation import add_overwrite_flag
from fortattack_cli.flags import add_settings, count, flags_over_file, given_settings, lead_with
from fortattack_cli.train import check_not_varied, train_grid
from master.config.files import read_experiment, read_settings

if TYPE_CHECKING:
    from eval.tuning.search import Search

_TRIALS, _CHECK_SEEDS = 20, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --config FILE [flags]"
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", required=True, help="a training's settings, and a table [tune]")
    add("--trials", type=count(), default=_TRIALS, metavar="N", help=f"in the whole study (default: {_TRIALS})")
    add_panel_flags(parser, "the team whose score counts (default: all that learn, or with --against the first)")
    about = f"fresh seeds for the winner, and for the untuned settings (default: {_CHECK_SEEDS})"
    add("--check-seeds", type=count(0), default=_CHECK_SEEDS, metavar="N", help=about)
    add_overwrite_flag(parser)
    add_settings(parser)
    lead_with(
        parser,
        *("--config", "--trials", "--against", "--team", "--check-seeds", "--num-frames"),
        save_dir="the study's folder. Repeat the command to resume it, or to add a process to it",
        num_eval_episodes="of a trial against each opponent (default: 100)",
        threads="cores to fill, with a trial on each (default: all that are allowed)",
    )


def run(arguments: argparse.Namespace) -> int:
    settings, ranges = _settings_and_ranges(arguments)
    try:
        from eval.tuning.search import BEST, Plan, Search
    except ModuleNotFoundError as error:
        if error.name != "optuna":
            raise
        raise InputError("tune needs Optuna: pip install optuna") from None
    from master.runs.folder import Run, dated_name
    from master.runs.seeds import run_side_by_side

    folder = Run.place(settings.pop("save_dir", "") or dated_name("tune"))
    plan = Plan(folder, settings, ranges, arguments.trials, arguments.team, arguments.against, arguments.overwrite)
    search, cores = Search(plan), plan.settings.get("threads") or allowed_cores()
    for text in [*search.notes, f"The study is in {plan.folder}. To resume it or join it, give that as --save-dir."]:
        note(text)
    left = plan.trials - sum(trial.state.is_finished() for trial in search.trials.counted)
    if min(cores, left) > 1:
        statuses = run_side_by_side(_work_in_child, [{"plan": plan}] * min(cores, left), cores, search.on_gpu)
    else:
        statuses = [search.work(note, cores)]
    if any(statuses):
        note("fortattack: the search stopped early. Its trials are kept: repeat the command to go on.")
        return max(*statuses, 1)

    trials = search.trials.counted
    states = Counter(trial.state.name.lower().replace("fail", "failed") for trial in trials)
    print("Trials: " + ", ".join(f"{number} {state}" for state, number in states.items()))
    if "running" in states:
        print("Other processes are still at work. The last to end checks the winner.")
        return 0
    with search.trials.lock("check"):
        if not (best := search.write_best()):
            note(f"fortattack: no trial came to an end; {search.summary(trials[-1])}")
            return 1
        print(f"The best: {search.summary(best)}", flush=True)
        if arguments.check_seeds and (status := _check(search, best, arguments.check_seeds, cores)):
            return status
    if search.trials.check_of(best):
        print(search.verdict(best))
    print(f"Wrote {plan.folder / BEST}, with {'the untuned' if search.lost_check(best) else 'the tuned'} settings.")
    return 0


def _settings_and_ranges(arguments: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any]]:
    given, experiment = given_settings(arguments), read_experiment(arguments.config)
    if others := experiment.keys() - {"tune"}:
        raise InputError(f"tune searches [tune], and {arguments.config} has {min(others)} too: drop that")
    check_not_varied(given, experiment.get("tune", {}), "tune")
    settings = flags_over_file(read_settings(arguments.config), given)
    if refused := [name for name in ("test", "render", "continue_training") if settings.get(name)]:
        raise InputError(
            f"tune takes no --{refused[0].replace('_', '-')}: drop it. The same --save-dir resumes a study"
        )
    return settings, experiment.get("tune", {})


def _work_in_child(share: dict[str, Any]) -> None:
    from eval.tuning.search import Search
    from fortattack_cli import guarded

    sys.exit(guarded(lambda: Search(share["plan"]).work(note, share["threads"])))


def _check(search: "Search", best: Any, seeds: int, cores: int) -> int:
    from eval.comparisons.saving import as_plain_text

    note("The best of many noisy scores flatters, so the winner trains again on fresh seeds.")
    if status := train_grid(search.check_grid(best, seeds), cores, quiet=True):
        return status
    print("\nOn fresh seeds:", *map(as_plain_text, search.check(best)), sep="\n\n")
    return 0
