"""python -m benchmarks.hardening FOLDER: the whole training of zoo:guards-2, attackers-2 and attackers-runner.

A long league settles on one way of attacking, and its guards leave open what that never tries. So in each round
attackers who are paid only for the win look for an opening, and the league goes on with them in its pool. Runs that
FOLDER holds are kept.
"""

import argparse
from pathlib import Path
from typing import Any

from benchmarks.common import trained
from fortattack.game.rules import ATTACKERS, GUARDS
from master.runs.folder import Run

_SEED, _ROUNDS = 20, 6
_LEAGUE_STEPS, _EXPLOITER_STEPS, _ROUND_STEPS = 70_000_000, 1_500_000, 5_000_000
_FIRST = {"kill_reward": 3, "team_reward": 0.25}  # which makes the better fighters
_GOING_ON = {"lr": 2e-3, "entropy_coef": 0.01, "pool_share": 0.6, "pool_size": 2, "exploiter_share": 0}
_FOR_THE_WIN = {"kill_reward": 0, "team_reward": 0.7, "entropy_coef": 0.03, "value_loss_coef": 0.5}
_SEEKING = _FOR_THE_WIN | {"optimiser": "muon", "lr": 4e-3, "lr_schedule": "constant", "num_games": 1024}
_SEEKING |= {"num_mini_batch": 8}


def stage(run: Path, **settings: Any) -> str:
    wins = [row["attackers/win_rate"] for row in Run(trained(run, save_interval=500, **settings)).rows()[-10:]]
    print(f"{run.name}: at its end the attackers win {sum(wins) / len(wins):.0%}", flush=True)
    return str(run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    folder = parser.parse_args().folder
    league = stage(folder / "league0", **_FIRST, league=True, num_frames=_LEAGUE_STEPS, seed=_SEED)
    found: list[str] = []
    for number in range(1, _ROUNDS + 1):
        seed = _SEED + number
        teams: dict[str, Any] = {GUARDS: {"players": [league]}, ATTACKERS: {"start": found[-1] if found else ""}}
        found += [stage(folder / f"exploiter{number}", **_SEEKING, teams=teams, num_frames=_EXPLOITER_STEPS, seed=seed)]
        teams = {GUARDS: {"start": league}, ATTACKERS: {"start": league, "pool": ["bot:rush", *found]}}
        run = folder / f"league{number}"
        league = stage(run, **_GOING_ON, league=True, teams=teams, num_frames=_ROUND_STEPS, seed=seed)
    print(f"The two teams are in {league}, and zoo:attackers-runner is in {found[-1]}")


if __name__ == "__main__":
    main()
