"""Several runs side by side, each in a process of its own, sharing out the cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

import torch

from fortattack.utils.errors import InputError
from fortattack.utils.limits import allowed_cores
from master.config.trust import import_named
from master.runs.folder import Run, dated_name
from master.runs.resume import start_like

_RUNS_PER_GPU = 4  # the games are on the CPU, so one run leaves a GPU mostly idle, but each takes much of its memory


class _Job(NamedTuple):
    process: BaseProcess
    threads: int
    gpu: int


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
    return _start_late_seeds(runs) if "load_dir" in parents else runs


def _start_late_seeds(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Seeds whose turn had not come when a study was stopped start now, with the settings of one that had begun."""
    folders = [Run(Path(run["load_dir"])) for run in runs]
    begun = [folder for folder in folders if (folder.path / "params.json").exists()]

    def start(run: dict[str, Any]) -> dict[str, Any]:
        import_named(run)
        own = {name: value for name, value in run.items() if name not in ("continue_training", "load_dir")}
        return start_like(begun[0], own | {"save_dir": run.get("save_dir") or run["load_dir"]})

    return [
        start(run) if begun and folder.is_vacant and not folder.is_launching else run
        for run, folder in zip(runs, folders, strict=True)
    ]


def run_side_by_side(
    train: Callable[[dict[str, Any]], None], runs: Sequence[dict[str, Any]], cores: int = 0, on_gpu: bool = False
) -> list[int]:
    """Call `train` on each run's settings, with its share of `threads` added. Returns the processes' exit codes.

    Each run starts as soon as its share of the cores is free, and takes the GPU with the fewest runs if it needs one.
    `on_gpu` says that they do. If this process is interrupted or terminated, the runs in progress are told to stop and
    waited for. If it is killed, they stop by themselves.
    """
    cores, gpus = cores or allowed_cores(), max(torch.cuda.device_count(), 1)
    at_once = min(cores, gpus * _RUNS_PER_GPU) if on_gpu else cores
    spawn = multiprocessing.get_context("spawn")
    jobs: list[_Job] = []
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for run, threads in zip(runs, _shares(len(runs), cores, at_once), strict=True):
            busy = _wait_for_room(jobs, cores - threads, at_once - 1)
            gpu = min(range(gpus), key=[job.gpu for job in busy].count)
            process = spawn.Process(target=_child, args=(train, run | {"threads": threads}, gpu))
            jobs.append(_Job(process, threads, gpu))
            process.start()
        for job in jobs:
            wait([job.process.sentinel])
    except KeyboardInterrupt:
        for child in spawn.active_children():
            child.terminate()
        raise
    finally:
        for child in spawn.active_children():
            child.join()
        signal.signal(signal.SIGTERM, before)
    return [job.process.exitcode or 0 for job in jobs]


def _shares(runs: int, cores: int, at_once: int) -> list[int]:
    """Each run's threads. Few are the most efficient, so only the last runs, too few to fill the cores, take more."""
    last = runs % at_once
    return [cores // (at_once if index < runs - last else last) for index in range(runs)]


def _wait_for_room(jobs: list[_Job], most_threads: int, most_jobs: int) -> list[_Job]:
    """Returns the jobs that are still running."""
    while True:
        busy = [job for job in jobs if job.process.is_alive()]
        if len(busy) <= most_jobs and sum(job.threads for job in busy) <= most_threads:
            return busy
        wait([job.process.sentinel for job in busy])


def _child(train: Callable[[dict[str, Any]], None], settings: dict[str, Any], gpu: int) -> None:
    def stop_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGTERM)

    os.environ["LOCAL_RANK"] = str(gpu)  # as torchrun tells a process which GPU is its own
    threading.Thread(target=stop_with_parent, daemon=True).start()
    train(settings)
