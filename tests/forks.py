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

CAN_FORK = sys.platform == "linux"  # elsewhere each process is a new interpreter
LOOPBACK = next(({"GLOO_SOCKET_IFNAME": name} for _, name in socket.if_nameindex() if name in ("lo", "lo0")), {})

_PRELOADED = ["eval.callbacks.experiment", "fortattack_cli.progress", "numba.np.arraymath", "tensorboardX"]
_ARRIVE = "import gc, os, sys; gc.freeze(); os.environ.clear(); os.environ.update(environment); os.chdir(folder)\n"
# Pictures would take longer than the training.
COMMAND = """
from eval.callbacks import experiment
from fortattack_cli import main
experiment.draw_results = lambda training, run: (run.path / "drawn").touch() or []
sys.exit(main(words))
"""
_FORK_SEEDS = "import multiprocessing as mp; mp.get_context = lambda _, get=mp.get_context: get('fork')"


@contextmanager
def forked(code, folder=".", environment=(), **names):
    """`code` runs in a process of its own, where it can read the `names`."""
    context = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
    if CAN_FORK:
        context.set_forkserver_preload(_PRELOADED)
    names |= {"folder": folder, "environment": os.environ | dict(environment)}
    process = context.Process(target=exec, args=(_ARRIVE + code, names))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def started(line, folder=".", fork_seeds=False, **environment):
    """A command of ours. With `fork_seeds`, its seeds are not given an interpreter each."""
    return forked(_FORK_SEEDS * (fork_seeds and CAN_FORK) + COMMAND, folder, environment, words=shlex.split(line))


@contextmanager
def two_ranks(line, on_second="", second_folder="."):
    """A command with torchrun's environment, but for LOCAL_RANK, so that neither rank waits to report an error."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    job |= LOOPBACK | {"LOCAL_WORLD_SIZE": "2"}
    Path(second_folder).mkdir(exist_ok=True)
    other = f"{line} {on_second}"
    with started(line, RANK="0", **job) as first, started(other, folder=second_folder, RANK="1", **job) as second:
        yield first, second


def status_of(process):
    process.join(180)
    return process.exitcode


def in_turn(train, runs, cores=0, on_gpu=False):
    """Stands in for `run_side_by_side`, with no process for each run."""
    codes = []
    for run in runs:
        with pytest.raises(SystemExit) as ended:
            train(run | {"threads": 1})
        codes.append(ended.value.code)
    return codes
