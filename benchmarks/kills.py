"""python -m benchmarks.kills: SIGKILL `fortattack train` at random moments, and compare it with a run left alone.

It saves at every update, and every other kill waits until a checkpoint is half written.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from master.run import Run

_TRAIN = [sys.executable, "-m", "fortattack_cli", "train", "--threads", "1"]
_LEAGUE = "--league --num-games 16 --num-env-steps 20 --snapshot-interval 5 --exploiter-interval 12 --save-interval 1"
_STEPS_AN_UPDATE, _UPDATES_A_KILL = 128, 10


def kill_once(command: list[str], run: Path, rng: np.random.Generator, in_a_save: bool) -> bool:
    """Returns whether the kill left a file half written."""
    before = len(list(run.glob("ep*.pt")))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:

        def wait_for(condition: Callable[[], bool]) -> None:
            while not condition():
                if process.poll() is not None:
                    raise SystemExit(f"training ended by itself, with status {process.returncode}")
                time.sleep(0.001)

        wait_for(lambda: len(list(run.glob("ep*.pt"))) > before)
        wait_for(lambda: any(run.glob(".ep*"))) if in_a_save else time.sleep(rng.uniform(0, 0.1))
        process.kill()
    return any(run.glob(".*.*.*"))


def outcome(run: Path) -> Any:
    """The last checkpoint and all the metrics, times aside, in a form that == compares bit for bit."""

    def exact(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: exact(item) for key, item in value.items() if key not in ("seconds", "settings")}
        if isinstance(value, list):
            return [exact(item) for item in value]
        return value.numpy().tobytes() if isinstance(value, torch.Tensor) else value

    metrics = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return exact([torch.load(Run(run).checkpoint(), weights_only=True), metrics])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng = parser.parse_args().kills, np.random.default_rng(0)
    start = [*_TRAIN, *_LEAGUE.split(), "--num-frames", str(kills * _UPDATES_A_KILL * _STEPS_AN_UPDATE), "--save-dir"]
    with tempfile.TemporaryDirectory() as folder:
        calm, killed = Path(folder, "calm"), Path(folder, "killed")
        resume = [*_TRAIN, "--continue-training", "--load-dir", str(killed)]
        torn = sum(kill_once(resume if n else [*start, str(killed)], killed, rng, n % 2 == 1) for n in range(kills))
        for command in (resume, [*start, str(calm)]):
            subprocess.run(command, check=True, capture_output=True)
        same = outcome(killed) == outcome(calm)
    print(
        f"{kills} kills, {torn} of them in the middle of a write: the run {'is bit-identical' if same else 'DIFFERS'}"
    )
    sys.exit(not same)


if __name__ == "__main__":
    main()
