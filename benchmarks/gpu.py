"""python -m benchmarks.gpu: the tests that need a GPU, and then its speed beside that of the same machine's CPU."""

import argparse
import subprocess
import sys
from typing import Any

import torch

from benchmarks.common import ROOT, hardware, print_figures
from benchmarks.rate import train


def rates(games: int, seconds: float, seed: int) -> dict[str, float]:
    settings: dict[str, Any] = {"skip": 3, "num_games": games, "seed": seed}
    return {f"{device}, steps/s": train(seconds, device=device, **settings)[1] for device in ("cuda", "cpu")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, nargs="+", default=[512, 4096, 32768], help="at once; 512 is the default")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU: it needs a CUDA build, and an NVIDIA driver")
    print(hardware(), torch.cuda.get_device_name(), sep="; ", flush=True)
    if status := subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "tests/master/test_cuda.py"], cwd=ROOT
    ).returncode:
        sys.exit(status)
    for games in arguments.games:
        print(f"self-play in {games:,} games")
        print_figures([rates(games, arguments.seconds, seed) for seed in range(arguments.runs)])


if __name__ == "__main__":
    main()
