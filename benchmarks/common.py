"""The machine, the published players, runs that are kept, and the spread of repeated measurements."""

import argparse
import platform
import re
import statistics
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fortattack.utils.limits import allowed_cores

ROOT = Path(__file__).resolve().parents[1]
RELEASE = ROOT / ".venv-release"  # the files of commit a79b691, which `make benchmark` unpacks
EPISODES = 1000  # a cell
EVALUATION_SEED = 1000  # plus the run's own, so that no evaluation shares a seed with training


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = ", ".join(f"{package} {version(package)}" for package in ("torch", "numba", "numpy"))
    processor = model[1] if model else platform.processor()
    return f"{allowed_cores()} × {processor}; {platform.system()}; Python {platform.python_version()}, {versions}"


def add_reference_flag(parser: argparse.ArgumentParser) -> None:
    default = ROOT.parent / "shared" / "reference"
    parser.add_argument("--reference", type=Path, default=default, help="holds the paper's marlsave/ and crossplay.csv")


def published_attackers(reference: Path) -> list[str]:
    return [str(reference / "marlsave" / "tmp_1" / f"ep{update}.pt") for update in (220, 650, 1240, 1600, 2520)]


def published_guards(reference: Path) -> str:
    """The ones trained against those five."""
    return str(reference / "marlsave" / "tmp_2" / "ep5050.pt")


def trained(run: Path, callbacks: Sequence[Any] = (), **settings: Any) -> Path:
    """Trains on one thread, unless an earlier call has. A run that stopped short must not pass for a whole one."""
    from master import Training  # the release, which `speed` measures, imports this file too
    from master.runs.folder import Run

    if Run(run).is_vacant:
        Training(**settings | {"threads": 1, "device": "cpu", "save_dir": run}).run(callbacks)
    if not Run(run).is_finished:
        raise SystemExit(f"{run} has not spent its budget: wait for it, resume it or delete it")
    return run


def effort(run: Path) -> str:
    from master.runs.folder import Run

    *_, last = Run(run).rows()
    return f"{run.name}: {last['env_steps']:,} steps in {last['seconds']:.0f} s"


def spread(values: Sequence[float]) -> str:
    """The median, and the range if there are several."""

    def shown(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 200 else f"{value:.3g}"

    median = shown(statistics.median(values))
    return f"{median} ({shown(min(values))} to {shown(max(values))})" if len(values) > 1 else median


def print_figures(runs: Sequence[dict[str, float]]) -> None:
    for name in runs[0]:
        print(f"  {name:<58}{spread([run[name] for run in runs])}", flush=True)
