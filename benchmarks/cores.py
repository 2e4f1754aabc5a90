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
    """The share of an update that is not in a kernel, and so cannot be spread over cores."""
    marks: list[tuple[float, float]] = []

    def mark(master: Master, metrics: dict[str, float]) -> None:
        marks.append((time.process_time(), sum(in_kernels)))
        if master.clock.update > _UPDATES:
            master.stop()

    training = Training(seed=seed, threads=1, device="cpu", test=True)
    with _timed_kernels() as in_kernels:
        training.run(mark, progress=False)
    whole, parallel = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return {"share of an update outside the kernels, on one thread": 1 - parallel / whole}


def _lone_run(seed: int, start: Any) -> float:
    class Together(Callback):
        def on_update(self, master: Master, metrics: dict[str, float]) -> None:
            if master.clock.update == 1:
                start.wait(60)

    return train(SECONDS, [Together()], seed=seed, threads=1)[1]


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
