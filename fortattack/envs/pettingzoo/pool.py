"""An arena's worker processes: starting them, giving them commands, and finding out what became of them.

A worker is a new interpreter. A fork would inherit our `models` and torch's threads, and multiprocessing's spawn would
run the user's script again.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from fortattack.envs.pettingzoo import memory, reaper
from fortattack.envs.pettingzoo.worker import BUSY, CRASHED, FAILED, REFUSED
from fortattack.utils.errors import GameError, InputError

_TIME_TO_CLOSE, _TIME_TO_CLOSE_AFTER_FAILURE = 10.0, 1.0  # seconds for `env.close()`, before a worker is killed
_BOOT = """\
import importlib.machinery, importlib.util, json, sys
home, sys.path[:], arguments = json.loads(sys.argv.pop())
spec = importlib.machinery.PathFinder.find_spec("fortattack", [home])
sys.modules["fortattack"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["fortattack"])
from fortattack.envs.pettingzoo.worker import main
main(*arguments)
"""
_HOME = Path(__file__).resolve().parents[3]
_ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")}
_ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
_HEADLESS = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
# In a group of its own, a process does not get the terminal's Ctrl-C.
_OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class Request:
    """Commands that were given to some workers, one each."""

    def __init__(self, workers: list["Worker"]) -> None:
        self.workers = workers
        self.answers: dict[Worker, Any] = {}  # those that have come


class Worker:
    """One process and its pipe. During a long command, it says every `interval` seconds that it is still busy."""

    def __init__(self, shared: memory.Handle, interval: float) -> None:
        self.pipe, theirs = Pipe()
        self.owes: deque[Request] = deque()  # its answers to these, which it gives in this order
        self._stacks = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed by `release`)
        if sys.platform == "win32":
            os.set_handle_inheritable(theirs.fileno(), True)
            handed = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [theirs.fileno()]})}
        else:
            handed: dict[str, Any] = {"pass_fds": (theirs.fileno(), self._stacks.fileno(), shared)}
        path = [entry for entry in sys.path if entry and isinstance(entry, str)]
        settings = json.dumps([str(_HOME), path, [theirs.fileno(), self._stacks.fileno(), interval]])
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-c", _BOOT, settings],
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for results
                env=_HEADLESS | dict(os.environ) | _ONE_THREAD,
                **_OWN_GROUP,
                **handed,
            )

    def send(self, command: tuple | None) -> None:
        with suppress(OSError):  # that it has died is found out by waiting for the reply
            self.pipe.send(command)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(seconds, 0))

    def describe_exit(self) -> str:
        self.wait(2)
        status = self.process.returncode
        if status is None:
            return "closed its pipe"
        cause = (
            f"exited with status {status}" if status >= 0 else f"died of signal {-status} ({signal.strsignal(-status)})"
        )
        return cause + self._read_stacks()

    def stack_trace(self) -> str:
        """Where it hangs, on lines of its own, if the system lets us ask."""
        if not hasattr(signal, "SIGUSR1"):
            return ""
        self.process.send_signal(signal.SIGUSR1)
        written = 0
        for _ in range(40):
            time.sleep(0.05)
            before, written = written, os.fstat(self._stacks.fileno()).st_size
            if 0 < written == before:
                break
        return self._read_stacks()

    def release(self) -> None:
        """Free its pipe and its file, once it has been killed."""
        self.wait(5)
        self.pipe.close()
        self._stacks.close()

    def _read_stacks(self) -> str:
        self._stacks.seek(0)
        return ("\n" + self._stacks.read().decode(errors="replace")).rstrip()


def start_reaper(workers: list[Worker]) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", reaper.__file__, *(str(worker.process.pid) for worker in workers)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        **_OWN_GROUP,
    )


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
        """Give some workers a command each, and return their answers."""
        return self.receive(self.send(commands), timeout)

    def send(self, commands: Mapping[int, tuple]) -> Request:
        """The first half of `ask`. A worker that is busy does its command next."""
        with self._ended_on_failure():
            request = Request([self._workers[index] for index in commands])
            for worker, command in zip(request.workers, commands.values(), strict=True):
                worker.owes.append(request)
                worker.send(command)
        return request

    def receive(self, request: Request, timeout: float | None = None) -> list[Any]:
        with self._ended_on_failure():
            self._wait_for_answers(request, timeout or self._timeout)
        return [request.answers[worker] for worker in request.workers]

    def close(self, grace: float = _TIME_TO_CLOSE) -> None:
        if self._finalizer.detach():
            _end(*self._held, grace)

    @contextmanager
    def _ended_on_failure(self) -> Iterator[None]:
        if not self._finalizer.alive:
            raise GameError(f"the workers of {self._name} have ended: open a new arena")
        try:
            yield
        except BaseException:  # Ctrl-C too: it may have cut a message in two
            self.close(_TIME_TO_CLOSE_AFTER_FAILURE)
            raise

    def _wait_for_answers(self, request: Request, timeout: float) -> None:
        silence = {worker: 0.0 for worker in request.workers if worker not in request.answers}
        while silence:
            started = time.monotonic()
            ready = wait([worker.pipe for worker in silence], self._interval)
            waited = min(time.monotonic() - started, 2 * self._interval)  # time spent suspended is not the game's
            for worker in list(silence):
                silence[worker] += waited
                if worker.pipe in ready:
                    status, answer = self._read_reply(worker)
                    silence[worker] = 0.0
                    if status != BUSY:
                        worker.owes.popleft().answers[worker] = answer
                    if worker in request.answers:
                        del silence[worker]
                elif worker.process.poll() is not None:  # a fork of it may be holding the pipe open
                    raise self._exit_error(worker)
                elif silence[worker] > timeout + self._interval:
                    stacks = worker.stack_trace()
                    reaper.end([worker.process.pid])
                    raise GameError(f"{self._name} hung: it made no progress in {timeout:g} s, its timeout{stacks}")

    def _read_reply(self, worker: Worker) -> tuple[int, Any]:
        try:
            status, value = worker.pipe.recv()
        except (EOFError, OSError):
            raise self._exit_error(worker) from None
        if status == REFUSED:
            raise InputError(value)
        if status == FAILED:
            raise GameError(value)
        if status == CRASHED:
            raise GameError(f"{self._name} crashed\n{value}")
        return status, value

    def _exit_error(self, worker: Worker) -> GameError:
        return GameError(f"a worker of {self._name} {worker.describe_exit()}")


def _end(
    owner: int, workers: list[Worker], reapers: list[subprocess.Popen], handle: memory.Handle, grace: float
) -> None:
    if os.getpid() != owner:  # a fork of the owner has dropped its copy
        return
    try:
        for worker in workers:
            worker.send(None)
        deadline = time.monotonic() + grace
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
