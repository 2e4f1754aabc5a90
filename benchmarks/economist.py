"""python -m benchmarks.economist: train examples/economist.toml, then judge workers and planner on fresh episodes."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import EVALUATION_SEED, ROOT, hardware
from eval.play.matchup import open_matchup
from eval.play.waves import start_games, steps
from eval.scoring.statistics import mean_interval
from fortattack.envs.arena import Venue
from master import Training
from master.cluster import using_threads
from master.config.config import Config
from master.config.files import read_settings

EXAMPLE = ROOT / "examples" / "economist.toml"
RATES = np.linspace(0, 1, 21)  # a bracket's options, after the first, which keeps its rate
BRACKETS = 7
SECONDS = 20 * 60


def train(settings: dict[str, Any], folder: Path) -> float:
    """Returns the wall seconds."""
    began, cpu = time.perf_counter(), sum(os.times()[:4])
    Training(**settings, device="cpu", save_dir=str(folder)).run()
    seconds = time.perf_counter() - began
    print(f"Trained in {seconds:.0f} s, on {sum(os.times()[:4]) - cpu:.0f} s of CPU.", flush=True)
    return seconds


def played(venue: Venue, worker: str, planner: str, episodes: int, seed: int) -> dict[str, np.ndarray]:
    """By episode: each team's return, and the planner's expected "rates" [episodes, brackets] on the days it chose.

    One seed gives every pairing the same maps and skills, so differences can be taken episode by episode.
    """
    teams = {"worker": worker, "planner": planner}
    with open_matchup(episodes=episodes, venue=venue, teams=teams, seed=seed) as matchup:
        policy, rewards, rates = matchup.rosters["planner"].players[0].policy, [], []
        for step in steps(start_games(matchup, np.zeros((episodes, 2), int), wave=0)):
            rewards.append([step.transition.teams[team].reward.mean(axis=1) for team in teams])
            if (seen := step.moves["planner"].seen)["action_mask"].all():
                probs = policy.explain(seen, step.memory["planner"]).probs.reshape(episodes, BRACKETS, -1)[..., 1:]
                rates.append(probs @ RATES / probs.sum(-1))
    return dict(zip(teams, np.sum(rewards, axis=0), strict=True)) | {"rates": np.mean(rates, axis=0)}


def interval(values: np.ndarray) -> tuple[float, float]:
    return mean_interval(values.sum(), np.square(values).sum(), len(values))


def shown(values: np.ndarray) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(values.mean(), *interval(values))


def judge(venue: Venue, run: Path, episodes: int, seed: int) -> bool:
    updates = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    decisions, entropy = (np.array([line[f"planner/{key}"] for line in updates]) for key in ("decisions", "entropy"))
    print(f"{updates[-1]['env_steps']:,} steps, {len(updates)} updates, {decisions.sum():,} tax decisions.")
    print(f"The entropy of a tax decision went from {entropy[0]:.1f} to {entropy[-1]:.1f}.")

    def row(worker: str, planner: str) -> dict[str, np.ndarray]:
        result = played(venue, worker or str(run), planner or str(run), episodes, seed)
        names = f"{worker or 'trained':<12}{planner or 'trained':<12}"
        print(f"  {names}{shown(result['worker']):<28}{shown(result['planner'])}", flush=True)
        return result

    print(f"On {episodes} fresh episodes a row, with 95% intervals:")
    print(f"  {'workers':<12}{'planner':<12}{'utility gained':<28}welfare gained")
    trained, random, idle, unplanned = row("", ""), row("bot:random", ""), row("bot:idle", ""), row("", "bot:random")
    print(f"Utility over random workers: {shown(lead := trained['worker'] - random['worker'])}")
    print(f"Utility over idle workers: {shown(trained['worker'] - idle['worker'])}")
    print(f"Welfare over a random planner: {shown(trained['planner'] - unplanned['planner'])}")
    print("The planner's mean rates, lowest bracket first (50% at the start):")
    print("  " + ", ".join(f"{rate:.0%}" for rate in trained["rates"].mean(axis=0)))
    return bool(interval(lead)[0] > 0 and decisions.all() and entropy[-1] != entropy[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=8, choices=range(2, 33), metavar="2..32", help="in a row")
    parser.add_argument("--keep", type=Path, help="a new folder to keep the run in")
    parser.add_argument("--num-frames", type=int, help="steps to train for (default: the example's)")
    given = parser.parse_args()
    settings = read_settings(EXAMPLE) | {"seed": given.seed, "threads": given.threads}
    settings["num_frames"] = given.num_frames or settings["num_frames"]
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory() as folder, using_threads(given.threads):
        run = (given.keep or Path(folder, "run")).resolve()
        in_time = train(settings, run) <= SECONDS
        is_met = judge(Config.of(**settings).venue(), run, given.episodes, EVALUATION_SEED + given.seed) and in_time
    print(f"The target, above random in 20 minutes with a planner that updates, is {'met' if is_met else 'missed'}.")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
