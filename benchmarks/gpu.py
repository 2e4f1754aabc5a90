"""python -m benchmarks.gpu: the tests that need a GPU, and then its speed beside that of the same machine's CPU."""

import argparse
import subprocess
import sys
from typing import Any

import torch

from benchmarks.common import ROOT, hardware, print_figures
from benchmarks.rate import train

RUNS: dict[str, dict[str, Any]] = {
    "default self-play": {},
    "--num-games 32768": {"num_games": 32768},
    "--rounds 2": {"rounds": 2},
    "--width 512": {"width": 512},
    "--algo dqn": {"algo": "dqn"},
}


def rates(settings: dict[str, Any], seconds: float, seed: int) -> dict[str, float]:
    on_gpu, on_cpu = (train(seconds, skip=2, device=device, seed=seed, **settings)[1] for device in ("cuda", "cpu"))
    return {"GPU, steps/s": on_gpu, "CPU, steps/s": on_cpu, "GPU over CPU": on_gpu / on_cpu}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU: it needs a CUDA build, and an NVIDIA driver")
    print(hardware(), torch.cuda.get_device_name(), sep="; ", flush=True)
    tests = [sys.executable, "-m", "pytest", "-q", "--gpu", "tests/master/test_cuda.py"]
    if status := subprocess.run(tests, cwd=ROOT).returncode:
        sys.exit(status)
    for name, settings in RUNS.items():
        print(name)
        print_figures([rates(settings, arguments.seconds, seed) for seed in range(arguments.runs)])


if __name__ == "__main__":
    main()
