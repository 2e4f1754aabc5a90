import gc
import os
import random
import sys
from pathlib import Path

import pytest

# Before NumPy and torch load. Their own threads spin while they wait, on cores that other test processes need.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
# One process compiles the learning kernels while the others take tests that need none. Short files come last, so that
# the processes end together.
FIRST = "master/test_tuned eval/analysis/test_roles deploying eval/page eval fortattack_cli plugins solved test_docs"


def pytest_addoption(parser):
    parser.addoption("--worlds", action="store_true", help="also test on outside engines, such as microRTS and SMAX")


def pytest_collection(session):
    gc.disable()  # imports make millions of objects, and hardly any garbage


def pytest_collection_modifyitems(items):
    for start in reversed(FIRST.split()):
        items.sort(key=lambda item: not item.nodeid.startswith(f"tests/{start}"))


def pytest_collection_finish(session):
    gc.freeze()  # so that no later collection goes through them
    gc.set_threshold(50_000)
    gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("world") and not item.config.getoption("--worlds"):
        pytest.skip("needs an outside engine: `make test-worlds` installs it and runs this")


@pytest.fixture(scope="session")
def reference():
    """The folder of recordings and published checkpoints, which lies outside the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("needs the reference data in ../shared/reference")
    return REFERENCE


@pytest.fixture
def no_pictures(monkeypatch):
    """Training ends without its learning curve and its replay."""
    monkeypatch.setattr("eval.callbacks.experiment.draw_results", lambda *_: [])


@pytest.fixture
def no_charts(monkeypatch):
    """A report has all its numbers and text, and a blank for each chart. Drawing them is most of its cost."""
    monkeypatch.setattr("eval.report.blocks._drawn", lambda plot: (b"%PDF", b'<svg id="a" width="100pt"/>'))


@pytest.fixture
def no_workers(monkeypatch):
    """PettingZoo games are played in this process, by the code that a worker runs.

    This is for tests of what is learnt or measured. A test of imports, crashes or processes needs real workers.
    """
    from numpy.random import get_bit_generator, set_bit_generator

    from fortattack.envs.pettingzoo import batch, factory, memory

    class Pool:
        def __init__(self, name, size, timeout):
            self.memory, self.batches = memory.new_handle(), [batch.Batch(lambda: None) for _ in range(size)]

        def ask(self, commands, timeout=None):
            python, numpy = random.getstate(), get_bit_generator()
            try:
                return [getattr(self.batches[index], method)(*rest) for index, (method, *rest) in commands.items()]
            finally:
                random.setstate(python)
                set_bit_generator(numpy)

        def close(self):
            if self.batches:
                memory.release(self.memory)
            self.batches = []

    def import_file(path, original=factory._import_file):
        imported.append(original(path))
        return imported[-1]

    imported = []
    monkeypatch.setattr("fortattack.envs.pettingzoo.arena.WorkerPool", Pool)
    monkeypatch.setattr("fortattack.envs.pettingzoo.randomness._torch_generator", lambda: None)  # as in a worker
    monkeypatch.setattr(factory, "_import_file", import_file)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())
    yield
    factory._find.cache_clear()
    for module in imported:
        sys.modules.pop(module.__name__, None)
