import gc
import os
from pathlib import Path

import pytest

# Before NumPy and torch load. Their own threads spin while they wait, on cores that other test processes need.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"
# One process compiles the learning kernels while the others take tests that need none. Short files come last, so that
# the processes end together.
FIRST = """master/test_tuned eval/analysis/test_roles eval/page eval deploying master/test_tiny_games test_notebook
    fortattack_cli plugins solved master release test_guides test_docs"""


def pytest_addoption(parser):
    parser.addoption("--worlds", action="store_true", help="also test on outside engines, such as SMAX and Chromium")
    parser.addoption("--gpu", action="store_true", help="let the tests see this machine's GPUs")


def pytest_configure(config):
    if not config.getoption("--gpu"):  # most tests hold their own tensors on the CPU, where `auto` must then stay
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_collection(session):
    gc.disable()  # imports make millions of objects, and hardly any garbage


@pytest.hookimpl(tryfirst=True)  # before -m chooses by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.world)
    for start in reversed(FIRST.split()):
        items.sort(key=lambda item: not item.nodeid.startswith(f"tests/{start}"))


def pytest_collection_finish(session):
    gc.freeze()  # so that no later collection goes through them
    gc.set_threshold(50_000)  # nor often through what tests import later
    gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("world") and not item.config.getoption("--worlds"):
        pytest.skip("needs an outside engine: `make test-worlds` installs it and runs this")


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """Keeps the receipts for the tests' output files out of the home folder."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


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
def no_films(monkeypatch):
    """Held-out matches are not filmed, which would be most of their cost."""
    from master import Callback

    monkeypatch.setattr("master.training.Replays", lambda *_: Callback())


@pytest.fixture
def no_charts(monkeypatch):
    """A report has all its numbers and text, and a blank for each chart. Drawing them is most of its cost."""
    monkeypatch.setattr("eval.report.blocks._drawn", lambda plot: (b"%PDF", b'<svg id="a" width="100pt"/>'))


@pytest.fixture
def no_workers():
    from tests.inline import inline_workers

    with inline_workers():
        yield
