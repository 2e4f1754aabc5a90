"""python -m benchmarks.kills: SIGKILL `fortattack train` at random moments, and compare it with a run left alone.

It saves at every update. The kills take turns: while it starts or resumes, while it trains, and while it saves.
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

from master.runs.folder import Run

_TRAIN = [sys.executable, "-m", "fortattack_cli", "train", "--threads", "1"]
_LEAGUE = "--league --num-games 16 --num-env-steps 20 --snapshot-interval 5 --exploiter-interval 12 --save-interval 1"
_STEPS_AN_UPDATE, _UPDATES_A_KILL, _SECONDS_TO_START = 128, 6, 4
_MOMENTS = "starting", "training", "saving"


def kill_once(command: list[str], run: Path, moment: str, chance: float) -> bool:
    """`chance`, from 0 to 1, says how far into its `moment` the blow falls. Returns whether it tore a file."""
    before, launched = len(list(run.glob("ep*.pt"))), time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def has_saved() -> bool:
        return len(list(run.glob("ep*.pt"))) > before

    def wait_for(condition: Callable[[], bool]) -> None:
        while not condition():
            if process.poll() is not None:
                raise SystemExit(f"training ended by itself, with status {process.returncode}")
            time.sleep(0.001)

    try:
        if moment == "starting":
            wait_for(lambda: has_saved() or time.monotonic() > launched + chance * _SECONDS_TO_START)
        else:
            wait_for(has_saved)
            wait_for(lambda: any(run.glob(".ep*"))) if moment == "saving" else time.sleep(chance / 10)
    finally:
        process.kill()
        process.wait()
    return any(run.glob(f".*.{process.pid}.*"))  # an earlier kill's draft may still be there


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
        torn = 0
        for kill in range(kills):
            command = resume if any(killed.glob("ep*.pt")) else [*start, str(killed)]
            torn += kill_once(command, killed, _MOMENTS[kill % len(_MOMENTS)], rng.random())
        for command in (resume, [*start, str(calm)]):
            subprocess.run(command, check=True, capture_output=True)
        same = outcome(killed) == outcome(calm)
    print(
        f"{kills} kills, {torn} of them in the middle of a write: the run {'is bit-identical' if same else 'DIFFERS'}"
    )
    sys.exit(not same)


if __name__ == "__main__":
    main()
