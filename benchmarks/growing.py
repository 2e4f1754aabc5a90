"""python -m benchmarks.growing: capture-the-flag with one more feature, from the old player and from nothing."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import EVALUATION_SEED, hardware
from eval import match
from examples.capture_the_flag import CaptureTheFlag, length
from master import Training
from master.players.policy import Policy

SCRIPT = "bot:raid"
# Red learns against the script. Every run has these settings.
SETTINGS = {"num_games": 256, "num_steps": 16, "gamma": 0.97, "team_reward": 0.5, "win_reward": 10, "mirror": True}


class WithOneMoreFeature(CaptureTheFlag):
    """Each agent is also told how far the nearest opponent is."""

    def observe(self, team: str) -> dict[str, np.ndarray]:
        obs = super().observe(team)
        nearest = length(obs["opponents"][..., 1:3]).min(axis=-1, keepdims=True)
        return obs | {"own": np.concatenate([obs["own"], nearest], axis=-1)}


def result(player: Policy | str, game: type, seed: int, episodes: int) -> str:
    teams = {"red": player, "blue": SCRIPT}
    record = match(teams=teams, episodes=episodes, game={"env_name": game}, seed=EVALUATION_SEED + seed).record("red")
    return f"score {record.score:5.1%} ({record.counts})"


def train(game: type, steps: int, seed: int, episodes: int, start: str = "", looks: int = 1) -> Any:
    """Prints its score before it has learnt, and at `looks` even points of its budget. Returns the player."""
    teams = {"red": {"start": start}, "blue": {"players": [SCRIPT]}}
    training = Training(env_name=game, teams=teams, num_frames=steps, seed=seed, test=True, eval_interval=0, **SETTINGS)
    policy: Any = training.master.rosters["red"].players[0].policy
    due = [steps * look // looks for look in range(looks + 1)]

    def look(metrics: dict[str, float]) -> None:
        if due and metrics["env_steps"] >= due[0]:
            due.pop(0)
            print(f"  {metrics['env_steps']:>10,} steps: {result(policy.snapshot(), game, seed, episodes)}", flush=True)

    look({"env_steps": 0})
    training.run(look, progress=False)
    return policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500_000, help="of a fresh start. The old player gets a tenth")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--episodes", type=int, default=300)
    arguments = parser.parse_args()
    steps, episodes = arguments.steps, arguments.episodes

    print(hardware(), f"As red against {SCRIPT}, with the games won, drawn and lost", sep="\n")
    print(f"bot:random: {result('bot:random', CaptureTheFlag, 0, episodes)}")
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as folder:
            print(f"Seed {seed}, in the old game")
            old = train(CaptureTheFlag, steps, seed, episodes).save(Path(folder) / "old.pt")
            print("With the feature, from that player")
            train(WithOneMoreFeature, steps // 10, seed, episodes, start=str(old), looks=2)
            print("With the feature, afresh")
            train(WithOneMoreFeature, steps, seed, episodes, looks=10)


if __name__ == "__main__":
    main()
