"""python -m benchmarks.gpu: the tests that need a GPU, and then its speed beside that of the same machine's CPU."""

import argparse
import subprocess
import sys

import torch

from benchmarks.common import ROOT, hardware, print_figures
from benchmarks.rate import Plain, train


def rates(games: int, seconds: float, seed: int) -> dict[str, float]:
    def rate(device: str, *callbacks: Plain) -> float:
        return train(seconds, callbacks, skip=3, num_games=games, seed=seed, device=device)[1]

    return {"GPU, steps/s": rate("cuda"), "GPU in plain PyTorch": rate("cuda", Plain()), "CPU": rate("cpu")}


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
