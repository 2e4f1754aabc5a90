"""python -m benchmarks.tictactoe: train a league on tic-tac-toe, and see how often each seat loses to random play."""

import argparse
import tempfile
from typing import Any

from benchmarks.common import EPISODES, EVALUATION_SEED, hardware
from eval import match
from fortattack import PettingZooVenue
from fortattack.utils.limits import allowed_cores
from master import Training
from master.cluster import using_threads

GAME, SEATS = "pettingzoo.classic.tictactoe_v3", ("player_1", "player_2")


def judge(player: str, label: str, seed: int, deterministic: bool = False) -> None:
    """A row of the table: `player` in each seat against bot:random."""
    columns = []
    for seat, rival in (SEATS, SEATS[::-1]):
        options: dict[str, Any] = {"seed": EVALUATION_SEED + seed, "deterministic": deterministic}
        teams = {seat: player, rival: "bot:random"}
        (cell,) = match(teams=teams, episodes=EPISODES, venue=PettingZooVenue(GAME), **options).cells
        columns.append(f"{seat} loses {cell.wins[rival] / EPISODES:5.1%}, wins {cell.wins[seat] / EPISODES:5.1%}")
    print(f"  {label:<16}{'    '.join(columns)}", flush=True)


def strength(seed: int, **settings: Any) -> None:
    with tempfile.TemporaryDirectory() as run:
        training = Training(env_name=GAME, league=True, seed=seed, save_dir=run, **settings)
        training.run()
        clock = training.master.clock
        print(f"Seed {seed}: {clock.env_steps:,} steps in {clock.seconds:.0f} s")
        judge(run, "sampled", seed)
        judge(run, "deterministic", seed, deterministic=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="of training, for each seed")
    parser.add_argument("--steps", type=int, help="a budget in place of the seconds")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--threads", type=int, default=allowed_cores())
    given = parser.parse_args()
    budget = {"num_frames": given.steps} if given.steps else {"time_limit": given.seconds}
    print(f"{hardware()}\n{EPISODES:,} episodes for each seat, against bot:random", flush=True)
    with using_threads(given.threads):
        judge("bot:random", "random", seed=0)
        for seed in given.seeds:
            strength(seed, threads=given.threads, **budget)


if __name__ == "__main__":
    main()
