"""python -m benchmarks.speed [NAME...]: speed and memory, as the median and range of three runs.

Each run is a process of its own. The measures take turns, so that a machine whose speed drifts treats all alike.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import RELEASE, ROOT, add_reference_flag, hardware, print_figures, spread
from benchmarks.measures import MEASURES, NEED_REFERENCE, PEER_PYTHON, RATIOS, TARGETS, warm_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MEASURES)} (default: all)")
    parser.add_argument("--runs", type=int, default=3)
    add_reference_flag(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - MEASURES.keys():
        parser.error(f"there is no measure {min(unknown)}")

    print(hardware(), flush=True)
    names = [name for name in arguments.names or MEASURES if _can_run(name, arguments.reference)]
    results: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        fresh.submit(warm_up).result()
        for seed in range(arguments.runs):
            for name in names:
                results[name].append(fresh.submit(MEASURES[name], seed, arguments.reference).result())
    for name, runs in results.items():
        print(name)
        print_figures(runs)
    rounds = [
        {key: value for figures in each for key, value in figures.items()}
        for each in zip(*results.values(), strict=True)
    ]
    known = {name: pair for name, pair in RATIOS.items() if rounds and rounds[0].keys() >= set(pair)}
    ratios = [{name: each[top] / each[bottom] for name, (top, bottom) in known.items()} for each in rounds]
    if known:
        print("ratios")
        print_figures(ratios)
    _print_targets([figures | more for figures, more in zip(rounds, ratios, strict=True)])


def _print_targets(rounds: list[dict[str, float]]) -> None:
    if measured := [name for name in TARGETS if rounds and name in rounds[0]]:
        print("targets")
    for name in measured:
        print(f"  {name:<58}{spread([each[name] for each in rounds]):<24}{TARGETS[name]}")


def _can_run(name: str, reference: Path) -> bool:
    if name in NEED_REFERENCE and not reference.is_dir():
        print(f"{name} is skipped: give the published checkpoints with --reference")
        return False
    if not {"peer": PEER_PYTHON, "release": RELEASE, "smax": RELEASE}.get(name, ROOT).exists():
        print(f"{name} is skipped: `make benchmark` sets it up")
        return False
    if name == "smax" and not find_spec("jaxmarl"):
        print("smax is skipped: `make benchmark` sets it up")
        return False
    return True


if __name__ == "__main__":
    main()
