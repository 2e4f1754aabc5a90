from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


def pytest_addoption(parser):
    parser.addoption("--worlds", action="store_true", help="also test on microRTS, the AI Economist and Godot")


def pytest_runtest_setup(item):
    if item.get_closest_marker("world") and not item.config.getoption("--worlds"):
        pytest.skip("needs an outside engine: `make test-worlds` installs it and runs this")


@pytest.fixture(scope="session")
def reference():
    """The folder of recordings and published checkpoints, which lies outside the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("needs the reference data in ../shared/reference")
    return REFERENCE
