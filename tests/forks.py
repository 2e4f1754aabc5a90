"""Processes for tests. All are forked from one that has imported the libraries, which takes each of them seconds.

That one has run no test, and has a hash seed of its own. A test of what is imported, or of how Python starts or ends,
needs a real interpreter instead.
"""

import multiprocessing
import os
import shlex
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks, and names Linux's loopback interface")

_PRELOADED = ["eval.callbacks.experiment", "fortattack_cli.progress", "numba.np.arraymath", "tensorboardX"]
_ARRIVE = "import gc, os, sys; gc.freeze(); os.environ.clear(); os.environ.update(environment); os.chdir(folder)\n"
# Pictures, and a fresh interpreter for each seed, would take longer than the training.
COMMAND = """
import multiprocessing
from eval.callbacks import experiment
from fortattack_cli import main
experiment.draw_results = lambda training, run: (run.path / "drawn").touch() or []
multiprocessing.get_context = lambda _, get=multiprocessing.get_context: get(start_method)
sys.exit(main(words))
"""


@contextmanager
def forked(code, folder=".", environment=(), **names):
    """`code` runs in a process of its own, where it can read the `names`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    names |= {"folder": folder, "environment": os.environ | dict(environment)}
    process = context.Process(target=exec, args=(_ARRIVE + code, names))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def started(line, start_method="fork", folder=".", **environment):
    """A command of ours. Its own processes begin by `start_method`."""
    return forked(COMMAND, folder, environment, words=shlex.split(line), start_method=start_method)


@contextmanager
def two_ranks(line, on_second="", second_folder="."):
    """A command, as torchrun starts it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    job["GLOO_SOCKET_IFNAME"] = "lo"
    Path(second_folder).mkdir(exist_ok=True)
    other = f"{line} {on_second}"
    with started(line, RANK="0", **job) as first, started(other, folder=second_folder, RANK="1", **job) as second:
        yield first, second


def status_of(process):
    process.join(180)
    return process.exitcode
