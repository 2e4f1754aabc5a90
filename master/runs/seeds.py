"""Several runs side by side, each in a process of its own, sharing out the cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from fortattack.utils.errors import InputError
from fortattack.utils.threads import allowed_cores
from master.config.files import overlaid, read_settings
from master.config.trust import check_game_is_named, import_named, vouched, with_game
from master.runs.folder import Run, dated_name


def settings_for_seeds(settings: dict[str, Any], seeds: Sequence[int]) -> list[dict[str, Any]]:
    """A run for each seed, in folders seed0, seed1 and so on under `save_dir`, or under `load_dir` if resuming."""
    if len(set(seeds)) < len(seeds):
        raise InputError("--seeds names a seed twice")
    if settings.get("render") or int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("--seeds starts processes of its own: use it without --render and torchrun")
    parents = {"save_dir": Run.place(settings["save_dir"])} if settings.get("save_dir") else {}
    if settings.get("continue_training") and settings.get("load_dir"):
        parents["load_dir"] = Run.find(settings["load_dir"]).path
    parents = parents or {"save_dir": Run.place(dated_name("seeds"))}
    runs = [
        settings | {"seed": seed} | {key: str(parent.absolute() / f"seed{seed}") for key, parent in parents.items()}
        for seed in seeds
    ]
    return _with_late_starters(runs) if "load_dir" in parents else runs


def _with_late_starters(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Seeds whose turn had not come when a study was stopped start now, with the settings of one that had begun."""
    begun = [file for run in runs if (file := Path(run["load_dir"], "params.json")).exists()]
    if not begun:
        return runs

    def started(run: dict[str, Any]) -> dict[str, Any]:
        params = read_settings(begun[0])
        import_named(run)
        check_game_is_named(params, run, begun[0])
        own = {name: value for name, value in run.items() if name not in ("continue_training", "load_dir")}
        own = with_game(own, params) | {"save_dir": run.get("save_dir") or run["load_dir"]}
        return overlaid(vouched(params) | {"env_name": own["env_name"]}, own)

    folders = [Run(Path(run["load_dir"])) for run in runs]
    return [started(run) if f.is_vacant and not f.is_launching else run for run, f in zip(runs, folders, strict=True)]


def run_side_by_side(
    train: Callable[[dict[str, Any]], None], runs: Sequence[dict[str, Any]], cores: int = 0
) -> list[int]:
    """Call `train` on each run's settings, with its share of `threads` added. Returns the processes' exit codes.

    One core a run is the most efficient, so each starts as a core falls free. Only the last few, if they are too few
    to fill the cores, take more each. If this process is interrupted or terminated, the runs in progress are told to
    stop and waited for. If it is killed, they stop by themselves.
    """
    cores = cores or allowed_cores()
    spawn, last = multiprocessing.get_context("spawn"), len(runs) % cores
    shares = [1] * (len(runs) - last) + [cores // max(last, 1)] * last
    processes: dict[Any, int] = {}
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for run, share in zip(runs, shares, strict=True):
            while (busy := [*filter(BaseProcess.is_alive, processes)]) and sum(
                processes[p] for p in busy
            ) + share > cores:
                wait([process.sentinel for process in busy])
            process = spawn.Process(target=_child, args=(train, run | {"threads": share}))
            processes[process] = share
            process.start()
        for process in processes:
            wait([process.sentinel])
    except KeyboardInterrupt:
        for child in spawn.active_children():
            child.terminate()
        raise
    finally:
        for child in spawn.active_children():
            child.join()
        signal.signal(signal.SIGTERM, before)
    return [process.exitcode or 0 for process in processes]


def _child(train: Callable[[dict[str, Any]], None], settings: dict[str, Any]) -> None:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    train(settings)
