"""How default self-play uses cores: measures of benchmarks/speed.py."""

import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from numba.core.registry import CPUDispatcher

from benchmarks.rate import SECONDS, train
from fortattack.utils.limits import allowed_cores
from master import Callback, Master, Training

_UPDATES = 12


def lone_runs(seed: int, reference: Path) -> dict[str, float]:
    """A run of one thread on each core, all at once. They share nothing, so no design can do better."""
    cores, context = allowed_cores(), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(cores, context) as pool:
        start = manager.Barrier(cores)
        runs = [pool.submit(_lone_run, seed + core, start) for core in range(cores)]
        return {"a lone run on each core, steps/s in all": sum(run.result() for run in runs)}


def serial_share(seed: int, reference: Path) -> dict[str, float]:
    """The share of an update that is not in a kernel, and from it estimates for more cores.

    More threads mean more jobs and so more Python. So each estimate comes from a run with that many threads, and
    counts only as many cores as a minibatch has jobs for. At worst no kernel runs while Python does, which is Amdahl's
    law, and at best one always does. Both ignore that cores share memory and slow one another.
    """
    serial, parallel, _ = _split_update(seed, 1)
    figures = {"share of an update outside the kernels, on one thread": serial / (serial + parallel)}
    for cores in (8, 32):
        their_serial, their_parallel, jobs = _split_update(seed, cores)
        # The two runs may have met a slower or a faster machine, so the kernels' time is the unit.
        python, used = their_serial * parallel / their_parallel, min(cores, jobs)
        bounds = {"worst": python + parallel / used, "best": max(python, (python + parallel) / used)}
        for case, seconds in bounds.items():
            figures[f"estimate for {cores} cores over one, at {case}"] = (serial + parallel) / seconds
    return figures


def _lone_run(seed: int, start: Any) -> float:
    class Together(Callback):
        def on_update(self, master: Master, metrics: dict[str, float]) -> None:
            if master.clock.update == 1:
                start.wait(60)

    return train(SECONDS, [Together()], seed=seed, threads=1)[1]


def _split_update(seed: int, threads: int) -> tuple[float, float, int]:
    """Processor seconds outside and inside the kernels that free the interpreter, and the jobs that can run at once."""
    marks: list[tuple[float, float]] = []
    jobs = 0

    def mark(master: Master, metrics: dict[str, float]) -> None:
        nonlocal jobs
        marks.append((time.process_time(), sum(in_kernels)))
        steps = master.num_steps * master.arena.num_games // training.config.learner.num_mini_batch
        policies: dict[str, Any] = {team: roster.players[0].policy for team, roster in master.rosters.items()}
        jobs = sum(len(policy.jobs(steps, master.arena.team_sizes[team])) for team, policy in policies.items())
        if master.clock.update > _UPDATES:
            master.stop()

    training = Training(seed=seed, threads=threads, device="cpu", test=True)
    with _timed_kernels() as in_kernels:
        training.run(mark, progress=False)
    whole, parallel = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return whole - parallel, parallel, jobs


@contextmanager
def _timed_kernels() -> Iterator[list[float]]:
    """Yields a list that gains the processor time of each call of a kernel that frees the interpreter."""
    seconds, call = [], CPUDispatcher.__call__

    def timed(kernel: Any, *arguments: Any) -> Any:
        started = time.thread_time()
        result = call(kernel, *arguments)
        if kernel.targetoptions.get("nogil"):
            seconds.append(time.thread_time() - started)
        return result

    with mock.patch.object(CPUDispatcher, "__call__", timed):
        yield seconds
