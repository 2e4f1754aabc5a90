"""python -m benchmarks.report RUN...: how long `fortattack report` takes, start-up included, and how large it is."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import hardware, print_figures


def measure(runs: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        page, started, before = Path(folder, "report.html"), time.perf_counter(), os.times()
        command = [sys.executable, "-m", "fortattack_cli", "report", *runs, "--out", str(page)]
        result = subprocess.run(command, capture_output=True, text=True)
        seconds, after = time.perf_counter() - started, os.times()
        if result.returncode:
            sys.exit(result.stderr)
        if missing := page.read_text(encoding="utf-8").count('class="problem"'):
            print(f"The page lacks {missing} of its parts, so it came cheaper:\n{result.stderr}", file=sys.stderr)
        return {
            "seconds": seconds,
            "CPU seconds": after.children_user + after.children_system - before.children_user - before.children_system,
            "page, MB": page.stat().st_size / 1e6,
            "figures beside it, MB": sum(file.stat().st_size for file in Path(folder).glob("*/*")) / 1e6,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="RUN")
    parser.add_argument("--runs", type=int, default=3, help="how often to measure")
    arguments = parser.parse_args()
    print(hardware(), flush=True)
    print_figures([measure(arguments.names) for _ in range(arguments.runs)])


if __name__ == "__main__":
    main()
