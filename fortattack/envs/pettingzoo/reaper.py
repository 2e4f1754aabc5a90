"""Ends workers and the processes that their games started.

As a script, it waits for its standard input to close, which happens however the parent dies, and then ends the workers
that its arguments name. It takes a process to do that: no thread of a worker runs while a hung game holds the GIL.
It imports nothing but the standard library, so that it starts at once and stays small.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def end(workers: Sequence[int]) -> None:
    """Each worker leads a process group, which is how its game's processes are found once the worker is dead."""
    if sys.platform == "win32":
        for worker in workers:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(worker)], capture_output=True, check=False)
    else:
        groups = [-worker for worker in workers]
        kill(groups, signal.SIGSTOP)  # or a process that they start during the search would be missed
        kill([*descendants(workers), *groups])


def descendants(roots: Sequence[int]) -> list[int]:
    """Where there is a /proc, this also finds the processes that have left their group."""
    children: dict[int, list[int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(folder.name))
    found = list(roots)
    for process in found:
        found += children.pop(process, [])
    return found[len(roots) :]


def kill(processes: Sequence[int], blow: int | None = None) -> None:
    for process in processes:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process, blow or signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.read()
    end([int(worker) for worker in sys.argv[1:]])
