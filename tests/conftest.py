from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """The folder of recordings and published checkpoints, which lies outside the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("needs the reference data in ../shared/reference")
    return REFERENCE
