"""Train teams: by self-play, against a frozen ensemble, or in a league."""

import argparse
import shlex
import sys
from collections.abc import Mapping
from contextlib import closing, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fortattack.game.rules import NAME
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from fortattack_cli.console import note
from fortattack_cli.flags import add_settings, add_team_flag, count, flag, flags_over_file, given_settings, lead_with
from master.config.config import Config
from master.config.files import dotted, names_set_by, read_experiment, read_settings
from master.config.trust import plugin_flags, plugins_in

if TYPE_CHECKING:
    from master.runs.folder import Run
    from master.runs.grids import Grid
    from master.training import Training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in TOML or JSON; flags override them")
    parser.add_argument("--seeds", type=count(0), nargs="+", metavar="N", help="a run for each, filling the cores")
    add_team_flag(parser, "freeze a team of any game: one of these players is drawn for each episode")
    add_settings(parser)
    lead_with(
        parser,
        *("--config", "--env-name", "--env-args", "--num-agents", "--league", "--team", "--network", "--num-frames"),
        *("--time-limit", "--seed", "--seeds", "--save-dir", "--continue-training"),
        load_dir="the run to resume",
    )


def run(arguments: argparse.Namespace) -> int:
    given = given_settings(arguments)
    if arguments.seeds and "seed" in given:
        raise InputError("--seed and --seeds contradict each other: drop one")
    filed = read_settings(arguments.config) if arguments.config else {}
    experiment = read_experiment(arguments.config) if arguments.config else {}
    seeds = arguments.seeds or [
        check_count("a seed", seed, 0) for seed in experiment.get("seeds", ()) if "seed" not in given
    ]
    if experiment.keys() & {"grid", "variants"}:
        return _train_variants(flags_over_file(filed, given), given, experiment, seeds, arguments.config)
    if given.get("continue_training"):  # the file's budget is the one that the run has, not a further one
        filed = {name: value for name, value in filed.items() if name not in ("num_frames", "time_limit")}
    settings = flags_over_file(filed, given)
    if not settings.get("continue_training"):
        Config.of(**settings)  # most mistakes show here, before torch has loaded
    return _train_seeds(settings, seeds) if seeds else _train(settings)


def check_not_varied(given: Mapping[str, Any], table: Mapping[str, Any], name: str) -> None:
    """Flags override a file, so one for a setting that the file varies would leave nothing to vary."""
    for key in dotted(table, stop=lambda inner: inner.keys() & {"choices", "low"}):
        if both := [each for each in dotted(given) for own in names_set_by(key) if f"{each}.".startswith(f"{own}.")]:
            raise InputError(f"{flag(both[0])} would override {key} in [{name}]: drop one")


def _train(settings: dict[str, Any], label: str = "", is_brief: bool = False) -> int:
    from master.callbacks.progress import TrainingProgress
    from master.callbacks.signals import StopOnSignal
    from master.cluster import joined_cluster, using_threads
    from master.training import Training

    threads, stopper = settings.get("threads", 0), StopOnSignal()
    with joined_cluster() as cluster, using_threads(threads), closing(Training(**settings)) as training:
        if not (was_finished := training.is_finished):
            training.watchers()  # which may add to the notes
            for text in [*training.notes, *_path_notes(training.paths)] if cluster.leads else ():
                note(text)
            progress = [TrainingProgress(training.venue, note, label)] if cluster.leads else []
            folder = training.run([stopper, *progress], progress=False)
    if cluster.leads:  # alone by now, so that drawing waits for no other rank
        with using_threads(threads):
            if was_finished:
                note("This run has spent its budget. To train further, give --num-frames or --time-limit.")
                _draw_if_missing(training)
            else:
                _conclude(training, folder, is_brief)
    return stopper.exit_status


def _path_notes(paths: dict[str, str]) -> list[str]:
    if len(shared := set(paths.values())) == 1:
        return [f"Learning runs on {shared.pop()}."]
    return [f"Learning for {team} runs on {path}." for team, path in paths.items()]


def _conclude(training: "Training", folder: "Run | None", is_brief: bool) -> None:
    """Draw the pictures and say where the run is. It is saved already, which no failure here may hide."""
    from fortattack_cli.progress import closing_words

    pictures: list[Path] = []
    try:
        if folder and training.is_finished:
            pictures = _draw(training, folder)
    finally:
        print(closing_words(training, folder, pictures, is_brief))


def _draw_if_missing(training: "Training") -> None:
    """A run may have been killed, or have filled its disk, after its last checkpoint."""
    from eval.callbacks.experiment import has_results

    if training.home and not training.config.run.test and not has_results(training, training.home):
        for picture in _draw(training, training.home):
            print(f"Wrote {picture}")


def _draw(training: "Training", folder: "Run") -> list[Path]:
    from eval.callbacks.experiment import draw_results

    try:
        return draw_results(training, folder)
    except Exception as error:
        cause = str(error) if isinstance(error, OSError) else repr(error)
        note(f"fortattack: the run is saved, but drawing its pictures failed: {cause}. Resuming it tries again.")
        return []


def _train_seeds(settings: dict[str, Any], seeds: list[int]) -> int:
    from master.runs.seeds import run_side_by_side
    from master.training import Study

    study = Study(seeds, settings)
    codes = run_side_by_side(_train_in_child, study.settings, settings.get("threads", 0), study.on_gpu)
    if failed := [str(seed) for seed, code in zip(seeds, codes, strict=True) if code]:
        note(f"fortattack: training failed for seed {', '.join(failed)}")
    return int(bool(failed))


def _train_variants(settings: dict, given: dict, experiment: dict, seeds: list[int], config: Path) -> int:
    from master.runs.folder import Run, as_typed, dated_name
    from master.runs.grids import Grid, variants_of

    axes, named = experiment.get("grid", {}), experiment.get("variants", {})
    if settings.get("test"):
        raise InputError("a grid keeps its runs: drop --test")
    is_resumed = settings.pop("continue_training", False)
    name = settings.get("save_dir") or (settings.pop("load_dir", "") if is_resumed else dated_name("grid"))
    folder, variants = Run.find(name) if is_resumed else Run(Run.place(name)), variants_of(settings, axes, named)
    for title, table in {"grid": axes, **{f"variants.{key}": table for key, table in named.items()}}.items():
        check_not_varied(given, table, title)
    grid = Grid(folder, variants, seeds or [settings.get("seed", 0)])
    if not (status := train_grid(grid, settings.get("threads", 0))):
        game = ["--config", str(config)] if settings.keys() & {"env_name", "teams"} else []
        game += ["--env-name", given["env_name"]] if "env_name" in given else []
        plugins = plugin_flags(name for each in variants.values() for name in plugins_in(each | {"env_name": NAME}))
        words = ["fortattack", "compare", as_typed(folder.path), *game, *plugins]
        short = sum(map(len, grid.pending().values()))  # as when a callback has stopped them
        state = f"{short} of the grid's runs stopped short of their budget" if short else "The grid is complete"
        print(f"{state}. Next: {shlex.join(words)}")
    return status


def train_grid(grid: "Grid", cores: int, quiet: bool = False) -> int:
    """Every variant is checked before any trains. The first seed of each goes first, for an early look at them all."""
    from master.runs.seeds import run_side_by_side
    from master.training import Training

    on_gpu = False
    for name, own in grid.pending().items():
        try:
            for settings in own[:1]:
                with closing(Training(**settings)) as training:
                    training.watchers()
                    on_gpu |= training.device.type == "cuda"
        except InputError as error:
            raise InputError(f"variant {name}: {error}") from None
    with grid.training():
        runs = sorted((run for own in grid.pending().values() for run in own), key=lambda run: run["seed"])
        note(f"Runs to train: {len(runs)}, in {grid.folder.path}. With that as --save-dir, the same command goes on.")
        codes = run_side_by_side(partial(_train_in_child, is_variant=True, quiet=quiet), runs, cores, on_gpu)
    if failed := [_label(run, True) for run, code in zip(runs, codes, strict=True) if code]:
        note(f"fortattack: training failed for {'; '.join(failed)}")
    return int(bool(failed))


def _train_in_child(settings: dict[str, Any], is_variant: bool = False, quiet: bool = False) -> None:
    from fortattack_cli import guarded

    with redirect_stdout(sys.stderr if quiet else sys.stdout):
        status = guarded(lambda: _train(settings, label=f"{_label(settings, is_variant)}: ", is_brief=is_variant))
    sys.exit(status)


def _label(settings: dict[str, Any], is_variant: bool) -> str:
    return (f"{Path(settings['save_dir']).parent.name}, " if is_variant else "") + f"seed {settings['seed']}"
