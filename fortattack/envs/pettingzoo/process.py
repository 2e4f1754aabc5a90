"""Starting a worker, and finding out what became of it.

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
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from fortattack.envs.pettingzoo import reaper
from fortattack.envs.pettingzoo.memory import Handle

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
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class Worker:
    """During a long command it reports every `interval` seconds."""

    def __init__(self, memory: Handle, interval: float) -> None:
        self.pipe, theirs = Pipe()
        self._stacks = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed by `release`)
        if sys.platform == "win32":
            os.set_handle_inheritable(theirs.fileno(), True)
            handed = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [theirs.fileno()]})}
        else:
            handed: dict[str, Any] = {"pass_fds": (theirs.fileno(), self._stacks.fileno(), memory)}
        path = [entry for entry in sys.path if entry and isinstance(entry, str)]
        settings = json.dumps([str(_HOME), path, [theirs.fileno(), self._stacks.fileno(), interval]])
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-c", _BOOT, settings],
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for results
                env=_HEADLESS | dict(os.environ) | _ONE_THREAD,
                **_APART,
                **handed,
            )

    def send(self, command: tuple | None) -> None:
        with suppress(OSError):  # that it has died is found out by waiting for the reply
            self.pipe.send(command)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(seconds, 0))

    def cause_of_death(self) -> str:
        self.wait(2)
        status = self.process.returncode
        if status is None:
            return "closed its pipe"
        cause = (
            f"exited with status {status}" if status >= 0 else f"died of signal {-status} ({signal.strsignal(-status)})"
        )
        return cause + self._read_stacks()

    def whereabouts(self) -> str:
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
        """Once it has been killed."""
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
        **_APART,
    )
