"""python -m benchmarks.microrts: train examples/microrts.toml, then play the engine's bots on fresh seeds."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import EVALUATION_SEED, ROOT, hardware
from eval import match
from eval.scoring.cells import Cell
from eval.scoring.statistics import wilson_interval
from master import Training
from master.cluster import using_threads
from master.config.config import Config
from master.config.files import read_settings

SETTINGS = read_settings(ROOT / "examples" / "microrts.toml")
BOTS = "passiveAI", "randomAI", "randomBiasedAI", "workerRushAI", "lightRushAI", "coacAI"
SECONDS = 20 * 60


def train(folder: Path, seed: int, threads: int) -> float:
    """Returns the wall seconds. The CPU seconds include the workers'."""
    began, cpu = time.perf_counter(), sum(os.times()[:4])
    training = Training(**SETTINGS, seed=seed, threads=threads, device="cpu", save_dir=str(folder))
    training.run()
    seconds, cpu = time.perf_counter() - began, sum(os.times()[:4]) - cpu
    print(f"Trained {training.master.clock.env_steps:,} steps in {seconds:.0f} s, on {cpu:.0f} s of CPU.", flush=True)
    return seconds


def play(player: str, episodes: int, seed: int, threads: int) -> dict[str, Cell]:
    """Prints a row for each bot."""
    teams = {"blue": [player], "red": [f"bot:{name}" for name in BOTS]}
    venue = Config.of(**SETTINGS, threads=threads).venue()
    cells = dict(zip(BOTS, match(episodes=episodes, venue=venue, teams=teams, seed=seed).cells, strict=True))
    print(f"  {'bot':<16}{'trained against':<17}{'wins':>5}{'draws':>7}{'losses':>8}  share won, 95% interval")
    for name, cell in cells.items():
        wins, draws, losses = (counts["blue"] for counts in (cell.wins, cell.draws, cell.losses))
        low, high = wilson_interval(wins * cell.independent / episodes, cell.independent)
        met = "yes" if player != "bot:random" and cell.players["red"] in SETTINGS["teams"]["red"]["players"] else "no"
        print(f"  {name:<16}{met:<17}{wins:>5}{draws:>7}{losses:>8}  {low:.1%} to {high:.1%}", flush=True)
    return cells


def meets_target(cells: dict[str, Cell]) -> bool:
    easy, biased = (cells["passiveAI"], cells["randomAI"]), cells["randomBiasedAI"]
    return (
        all(cell.wins["blue"] >= 0.9 * cell.episodes for cell in easy) and biased.wins["blue"] > biased.losses["blue"]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=100, help="against each bot; random play gets a fifth of them")
    parser.add_argument("--keep", type=Path, help="a new folder to keep the run in")
    given = parser.parse_args()
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory() as folder, using_threads(given.threads):
        run, seed = (given.keep or Path(folder, "run")).resolve(), EVALUATION_SEED + given.seed
        in_time = train(run, given.seed, given.threads) <= SECONDS
        is_met = meets_target(play(str(run), given.episodes, seed, given.threads)) and in_time
        print("For comparison, masked random play:", flush=True)
        play("bot:random", max(given.episodes // 5, 1), seed, given.threads)
    target = "90% wins against passiveAI and randomAI and a lead over randomBiasedAI, in 20 minutes"
    print(f"The target, {target}, is {'met' if is_met else 'missed'}.")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
