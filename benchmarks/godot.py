"""python -m benchmarks.godot: train examples/godot.toml in the real engine, and play each team against random play."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import EVALUATION_SEED, ROOT, hardware
from eval import match
from master import Training
from master.cluster import using_threads
from master.config.files import read_settings

RANDOM = "bot:random"


def cpu_seconds() -> float:
    """Of this process, and of the workers and engines that have ended."""
    return sum(os.times()[:4])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=100, help="for each pairing")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    print(hardware(), flush=True)

    with contextlib.chdir(ROOT), tempfile.TemporaryDirectory() as folder, using_threads(given.threads):
        run, wall, cpu = str(Path(folder) / "run"), time.perf_counter(), cpu_seconds()
        settings = read_settings(Path("examples/godot.toml")) | {"seed": given.seed, "threads": given.threads}
        training = Training(**settings, save_dir=run)
        training.run()
        steps = training.master.clock.env_steps
        print(f"Trained {steps:,} steps in {time.perf_counter() - wall:.0f} s ({cpu_seconds() - cpu:.0f} s of CPU).")
        teams, seed = dict.fromkeys(("red", "blue"), (run, RANDOM)), EVALUATION_SEED + given.seed
        _, red, blue, chance = match(teams=teams, episodes=given.episodes, venue=training.venue, seed=seed).cells

    print(f"Against random play, in {given.episodes} fresh episodes each (a draw counts half; 95% intervals):")
    for team, trained in (("red", red), ("blue", blue)):
        for name, cell in (("PPO", trained), ("random", chance)):
            low, high = cell.scores_ci[team]
            record = f"{cell.wins[team]} won, {cell.draws[team]} drawn, {cell.losses[team]} lost"
            print(f"  {team:<6}{name:<8}{cell.scores[team]:>7.1%} ({low:.1%} to {high:.1%})  {record}")
    has_learnt = red.scores_ci["red"][0] > chance.scores_ci["red"][1]
    has_learnt &= blue.scores_ci["blue"][0] > chance.scores_ci["blue"][1]
    print(f"The target, each team's interval above random play's, is {'met' if has_learnt else 'missed'}.")
    return int(not has_learnt)


if __name__ == "__main__":
    sys.exit(main())
