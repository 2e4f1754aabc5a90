"""python -m benchmarks.soak: a league's resident memory over a long run of short episodes and many snapshots."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import hardware
from master import Callback, Master, Training

_CHURN = {"num_games": 128, "num_env_steps": 20, "snapshot_interval": 4, "exploiter_interval": 20, "save_interval": 500}


class Gauge(Callback):
    def __init__(self) -> None:
        self.megabytes: list[float] = []

    def on_update(self, master: Master, metrics: dict[str, float]) -> None:
        pages = int(Path("/proc/self/statm").read_text().split()[1])  # so this runs on Linux only
        self.megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--threads", type=int, default=0)
    given, gauge = parser.parse_args(), Gauge()
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory() as run:
        training = Training(league=True, time_limit=60 * given.minutes, threads=given.threads, save_dir=run, **_CHURN)
        training.run([gauge])
    clock = training.master.clock
    snapshots = 2 * sum(clock.update // _CHURN[interval] for interval in ("snapshot_interval", "exploiter_interval"))
    print(
        f"{clock.update:,} updates, {snapshots:,} snapshots, {clock.env_steps // _CHURN['num_env_steps']:,}+ episodes"
    )
    print("most MB in each sixth:", *(f"{part.max():.0f}" for part in np.array_split(np.array(gauge.megabytes), 6)))


if __name__ == "__main__":
    main()
