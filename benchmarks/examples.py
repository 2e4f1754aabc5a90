"""The configs in examples/."""

from typing import Any

from benchmarks.common import ROOT
from master.config.files import read_settings

EXAMPLES = ("simple_tag", "simple_push", "simple_spread", "battle")  # those of PettingZoo's own games


def example_settings(name: str) -> dict[str, Any]:
    return read_settings(ROOT / "examples" / f"{name}.toml")
