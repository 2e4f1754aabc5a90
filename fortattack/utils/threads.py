"""One pool of threads for the whole process, for work that releases the GIL: Numba kernels, torch and JAX.

How work is cut into jobs depends only on the number of threads, and results are joined in the jobs' order. So a run
repeats bit for bit, though each job goes to whichever thread is free first.
"""

import functools
import itertools
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeVar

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
    """Even slices of `range(length)`, one for each thread.

    There are fewer if that keeps them `least` long, and more if they would be longer than `most`. Within a job
    there are half as many, as another job is at work beside it, and each slice costs some Python.
    """
    threads = math.ceil(_count / 2) if _current.get() else _count
    parts = max(1, min(threads, length // max(least, 1)), math.ceil(length / max(most or length, 1)))
    edges = [length * part // parts for part in range(parts + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on the pool.

    Calls can nest. The caller works through the items too, so it never waits for a thread that has not started. When
    none is left, it helps with the calls that the unfinished items make.
    """
    if len(items) < 2 or _count == 1:
        return [function(item) for item in items]
    _start_threads()
    call = _Call(function, items)
    for _ in range(min(_count, len(items)) - 1):
        _queue.put(call)
    outer = call.outer
    while outer:
        outer.inbox.put(call)
        outer = outer.outer
    call.work()
    while inner := call.inbox.get():
        inner.work()
    return call.collect()


class _Call:
    """The items of one `parallel_map`, which any thread may take. It needs no lock, as `next` is atomic."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.outer = _current.get()  # the call from one of whose items this one was made
        self.inbox = SimpleQueue[_Call | None]()  # such inner calls, for its caller, and None when it is finished
        self._jobs = [functools.partial(function, item) for item in items]
        self._untaken, self._unfinished = iter(range(len(items))), itertools.count(len(items), -1)
        self._results: list[Any] = [None] * len(items)
        self._errors: list[BaseException] = []

    def work(self) -> None:
        """Take items until none is left. After an error the rest are skipped."""
        token = _current.set(self)
        for index in self._untaken:
            try:
                if not self._errors:
                    self._results[index] = self._jobs[index]()
            except BaseException as error:
                self._errors.append(error)
            if next(self._unfinished) == 1:
                self.inbox.put(None)
        _current.reset(token)

    def collect(self) -> list[Any]:
        """The results of a finished call. It lets go of them and of its items, as it may still be in a queue."""
        results, self._results, self._jobs = self._results, [], []
        if self._errors:
            raise self._errors[0]
        return results


def _start_threads() -> None:
    """Start the pool only when there is work for it, as a process is safest to fork with one thread."""
    while len(_started) < _count - 1:
        _started.append(thread := threading.Thread(target=_serve, args=[_queue], name="fortattack", daemon=True))
        thread.start()


def _serve(queue: SimpleQueue) -> None:
    while call := queue.get():
        call.work()


_current = ContextVar[_Call | None]("current", default=None)  # the call whose item this thread is working on
_count, _queue = allowed_cores(), SimpleQueue[_Call | None]()
_started: list[threading.Thread] = []
if hasattr(os, "register_at_fork"):  # a child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=lambda: set_threads(_count))
