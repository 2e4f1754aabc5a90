"""python -m benchmarks.economist FOLDER: train both phases on one thread, and judge them on fresh episodes.

Runs that FOLDER already holds are kept.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.common import EVALUATION_SEED, effort, hardware, trained
from benchmarks.examples import example_settings
from eval.economy import coin, equality, log_economy
from eval.scoring.statistics import mean_interval
from master.cluster import using_threads
from master.config.config import Config

# The United States' federal rates of 2018, for which the game's brackets were made, to the nearest 5%.
_FIXED_RATES = np.array([10, 10, 20, 25, 30, 35, 35])


def fixed(obs: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A planner. Option 0 keeps a bracket's rate, and is the only one between tax days."""
    return obs["action_mask"].all(axis=-1, keepdims=True) * (1 + _FIXED_RATES // 5)


def episode(teams: dict[str, str], seed: int, file: Path) -> dict[str, float]:
    """At the full cost of labour. One seed gives every pairing the same map and skills."""
    log = log_economy(file, venue=Config.of(**example_settings("economist"), threads=1).venue(), teams=teams, seed=seed)
    owned = coin(log)[-1]
    return {
        "utility": sum(paid[worker] for paid in log["rewards"] for worker in paid if worker != "p") / len(owned),
        "gathered": sum(take["n"] for step in log["Gather"] for take in step),
        "trades": sum(map(len, log["Trade"])),
        "houses": sum(map(len, log["Build"])),
        "equality (%)": 100 * float(equality(owned)),
        "productivity": owned.sum(),
        "their product": float(equality(owned)) * owned.sum(),
    }


def shown(values: np.ndarray) -> str:
    low, high = mean_interval(values.sum(), np.square(values).sum(), len(values))
    return f"{values.mean():.0f} ± {(high - low) / 2:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=16, help="in a row")
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(1):
        first = trained(given.folder / "workers", **example_settings("economist_workers"), seed=given.seed)
        settings = example_settings("economist")
        settings["teams"]["worker"]["start"] = str(first)
        second = trained(given.folder / "economy", **settings, seed=given.seed)
        print(effort(first), effort(second), sep="\n", flush=True)
        rows = {
            "idle workers, no taxes": ("bot:idle", "bot:idle"),
            "random workers, no taxes": ("bot:random", "bot:idle"),
            "first phase's workers, no taxes": (first, "bot:idle"),
            "second phase's workers, no taxes": (second, "bot:idle"),
            "second phase's workers, fixed rates": (second, f"bot:{__file__}:fixed"),
            "second phase's workers, learnt planner": (second, second),
        }
        seeds = EVALUATION_SEED + given.seed * given.episodes + np.arange(given.episodes)
        for name, (worker, planner) in rows.items():
            teams = {"worker": str(worker), "planner": str(planner)}
            played = [episode(teams, int(seed), given.folder / "log.json") for seed in seeds]
            figures = (f"{key} {shown(np.array([each[key] for each in played]))}" for key in played[0])
            print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
