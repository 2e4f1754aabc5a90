"""One pool of threads for the whole process, for work that releases the GIL: Numba kernels and torch."""

import itertools
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from queue import SimpleQueue
from typing import TypeVar

from fortattack.utils.limits import allowed_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def set_threads(count: int) -> None:
    """Work on `count` threads from now on, the calling one included."""
    global _count, _queue
    for _ in _started:
        _queue.put(None)
    _count, _queue = count, SimpleQueue()
    _started.clear()


def num_threads() -> int:
    return _count


def split(length: int, least: int, most: int | None = None) -> list[slice]:
    """Even slices of `range(length)`, one for each thread that this job can count on.

    There are fewer if that keeps them `least` long, and more if they would be longer than `most`.
    """
    parts = max(1, min(_my_threads(), length // max(least, 1)), math.ceil(length / max(most or length, 1)))
    edges = [length * part // parts for part in range(parts + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on the pool.

    The caller works through the items too and never waits for a thread that has not started, so calls can nest.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    pending, share = iter(range(len(items))), max(1, _my_threads() // len(items))

    def work() -> None:
        outer = _share.set(share)
        try:
            for index in pending:
                results[index] = function(items[index])
        finally:
            _share.reset(outer)

    _start_threads()
    helpers = [_Job(work) for _ in range(min(_count, len(items)) - 1)]
    for helper in helpers:
        _queue.put(helper)
    try:
        work()
    finally:
        errors = [helper.withdraw() for helper in helpers]
    for error in filter(None, errors):
        raise error
    return [results[index] for index in range(len(items))]


class _Job:
    """A task that an idle thread may take. A `concurrent.futures.Future` would cost a tenth of a step of the games."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self._error: BaseException | None = None
        self._running = threading.Lock()

    def run(self) -> None:
        with self._running:
            try:
                if self._work:
                    self._work()
            except BaseException as error:
                self._error = error

    def withdraw(self) -> BaseException | None:
        """Cancel the job, or wait for it if it has begun. Returns its error, if it raised one."""
        with self._running:
            self._work = None
        return self._error


def _start_threads() -> None:
    """Start the pool only when there is work for it, as a process is safest to fork with one thread."""
    while len(_started) < _count - 1:
        _started.append(thread := threading.Thread(target=_serve, args=[_queue], name="fortattack", daemon=True))
        thread.start()


def _serve(queue: SimpleQueue) -> None:
    while job := queue.get():
        job.run()


def _my_threads() -> int:
    return _share.get() or _count


_share = ContextVar("share", default=0)  # of the threads, inside a job of parallel_map
_count, _queue = allowed_cores(), SimpleQueue[_Job | None]()
_started: list[threading.Thread] = []
if hasattr(os, "register_at_fork"):  # a child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=lambda: set_threads(_count))
