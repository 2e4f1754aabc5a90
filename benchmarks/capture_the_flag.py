"""python -m benchmarks.capture_the_flag: the example's league against the script in its pool."""

import argparse
import tempfile
from typing import Any

from benchmarks.common import EPISODES, EVALUATION_SEED, ROOT, hardware
from benchmarks.examples import example_settings
from eval import match
from master import Training
from master.master import Clock

GAME = f"{ROOT / 'examples' / 'capture_the_flag.py'}:CaptureTheFlag"
SCRIPTS = "bot:raid", "bot:random"


def train(folder: str, seconds: float, seed: int, **settings: Any) -> Clock:
    training = Training(**settings | {"time_limit": seconds, "seed": seed, "device": "cpu", "save_dir": folder})
    training.run()
    return training.master.clock


def results(player: str, seed: int, episodes: int) -> str:
    """Wins and draws against each script, over `episodes` as red and as many as blue."""
    columns = []
    for script in SCRIPTS:
        wins = draws = 0
        for side, (own, other) in enumerate((("red", "blue"), ("blue", "red"))):
            teams, fresh = {own: player, other: script}, EVALUATION_SEED + 2 * seed + side
            (cell,) = match(teams=teams, episodes=episodes, game={"env_name": GAME}, seed=fresh).cells
            wins, draws = wins + cell.wins[own], draws + cell.draws[own]
        columns.append(f"against {script}: wins {wins / (2 * episodes):6.1%}, draws {draws / (2 * episodes):6.1%}")
    return "    ".join(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180, help="of training for each seed")
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--episodes", type=int, default=EPISODES, help="on each side")
    arguments = parser.parse_args()
    example = example_settings("capture_the_flag") | {"env_name": GAME}

    print(hardware(), f"{arguments.episodes:,} episodes on each side", sep="\n", flush=True)
    for script in SCRIPTS:
        print(f"{script:<12}{results(script, 0, arguments.episodes)}", flush=True)
    for seed in arguments.seeds:
        with tempfile.TemporaryDirectory() as run:
            clock = train(run, arguments.seconds, seed, **example)
            effort = f"{clock.env_steps:,} steps in {clock.seconds:.0f} s"
            print(f"{f'seed {seed}':<12}{results(run, seed, arguments.episodes)}    {effort}", flush=True)


if __name__ == "__main__":
    main()
