"""An arena's workers, which succeed or end together."""

import os
import subprocess
import time
import weakref
from collections.abc import Mapping
from multiprocessing.connection import wait
from typing import Any

from fortattack.envs.pettingzoo import memory, reaper
from fortattack.envs.pettingzoo.process import Worker, start_reaper
from fortattack.envs.pettingzoo.worker import BUSY, CRASHED, FAILED, REFUSED
from fortattack.utils.errors import GameError, InputError

_TIME_TO_CLOSE, _TIME_TO_CLOSE_AFTER_FAILURE = 10.0, 1.0  # seconds for `env.close()`, before a worker is killed


class WorkerPool:
    """`name` is the game's, for messages. The workers also end if the pool is dropped or the program exits."""

    def __init__(self, name: str, size: int, timeout: float) -> None:
        self._name, self._timeout, self._interval = name, timeout, min(timeout / 10, 0.5)
        self.memory = memory.new_handle()
        self._workers: list[Worker] = []
        self._reapers: list[subprocess.Popen] = []
        self._held = os.getpid(), self._workers, self._reapers, self.memory
        self._finalizer = weakref.finalize(self, _end, *self._held, _TIME_TO_CLOSE)
        try:
            self._workers.extend(Worker(self.memory, self._interval) for _ in range(size))
            self._reapers.append(start_reaper(self._workers))
        except BaseException:
            self.close(0)
            raise

    def ask(self, commands: Mapping[int, tuple], timeout: float | None = None) -> list[Any]:
        """Give some workers a command each, and return their answers. After any failure, all workers are ended."""
        if not self._finalizer.alive:
            raise GameError(f"the workers of {self._name} have ended: open a new arena")
        try:
            for index, command in commands.items():
                self._workers[index].send(command)
            return self._answers([self._workers[index] for index in commands], timeout or self._timeout)
        except BaseException:  # Ctrl-C too: an answer left unread would be taken for the next one
            self.close(_TIME_TO_CLOSE_AFTER_FAILURE)
            raise

    def close(self, patience: float = _TIME_TO_CLOSE) -> None:
        if self._finalizer.detach():
            _end(*self._held, patience)

    def _answers(self, workers: list[Worker], timeout: float) -> list[Any]:
        answers, silence = {}, dict.fromkeys(workers, 0.0)
        while silence:
            started = time.monotonic()
            ready = wait([worker.pipe for worker in silence], self._interval)
            waited = min(time.monotonic() - started, 2 * self._interval)  # time spent suspended is not the game's
            for worker in list(silence):
                silence[worker] += waited
                if worker.pipe in ready:
                    status, answers[worker] = self._reply(worker)
                    silence[worker] = 0.0
                    if status != BUSY:
                        del silence[worker]
                elif worker.process.poll() is not None:  # a fork of it may be holding the pipe open
                    raise self._death(worker)
                elif silence[worker] > timeout + self._interval:
                    stacks = worker.whereabouts()
                    reaper.end([worker.process.pid])
                    raise GameError(f"{self._name} hung: it made no progress in {timeout:g} s, its timeout{stacks}")
        return [answers[worker] for worker in workers]

    def _reply(self, worker: Worker) -> tuple[int, Any]:
        try:
            status, value = worker.pipe.recv()
        except (EOFError, OSError):
            raise self._death(worker) from None
        if status == REFUSED:
            raise InputError(value)
        if status == FAILED:
            raise GameError(value)
        if status == CRASHED:
            raise GameError(f"{self._name} crashed\n{value}")
        return status, value

    def _death(self, worker: Worker) -> GameError:
        return GameError(f"a worker of {self._name} {worker.cause_of_death()}")


def _end(
    owner: int, workers: list[Worker], reapers: list[subprocess.Popen], handle: memory.Handle, patience: float
) -> None:
    if os.getpid() != owner:  # a fork of the owner has dropped its copy
        return
    try:
        for worker in workers:
            worker.send(None)
        deadline = time.monotonic() + patience
        for worker in workers:
            worker.wait(deadline - time.monotonic())
    finally:
        reaper.end([worker.process.pid for worker in workers])
        for process in reapers:
            process.kill()
            process.communicate()
        for worker in workers:
            worker.release()
        memory.release(handle)
