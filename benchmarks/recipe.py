"""python -m benchmarks.recipe FOLDER: what each part of a league's recipe is worth, at about equal time.

It trains the runs that FOLDER lacks, each on one thread, and then every run meets those of the other seeds.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common import EVALUATION_SEED, hardware, trained
from eval import match
from fortattack.game.rules import TEAMS
from master import Callback, Master, load_policy
from master.cluster import using_threads
from master.runs.folder import Run

_EPISODES, _EXPLOITER_UPDATES = 100, 40
# Millions of steps, which take about as long as the default league's two, and the changes to that league.
VARIANTS: dict[str, tuple[float, dict[str, Any]]] = {
    "default": (2, {}),
    "paid-for-kills": (2, {"kill_reward": 3, "team_reward": 0.25}),
    "adam": (2.2, {"optimiser": "adam"}),
    "no-mirror": (2.05, {"mirror": False}),
    "less-entropy": (2, {"entropy_coef": 0.01, "entropy_decay": 0}),
    "pull": (1.95, {"entropy_coef": 0.01, "entropy_decay": 0, "kl_coef": 0.1, "kl_interval": 25}),
    "signal": (2, {"signal": 2}),
    "wide": (1.3, {"width": 128}),
    "scheduled-exploiters": (1.95, {"exploiter_share": 0.2, "exploiter_interval": _EXPLOITER_UPDATES}),
}


class OwnSchedules(Callback):
    """Lets each exploiter's learning rate fall over its own life, and not over the run's."""

    def on_start(self, master: Master) -> None:
        def update(real: Any, born: int, _: float) -> dict[str, float]:
            return real((master.clock.update - born) / _EXPLOITER_UPDATES)

        for roster in master.rosters.values():
            learner: Any = roster.players[1].learner
            vars(learner).setdefault("update", partial(update, learner.update, master.clock.update))

    def on_update(self, master: Master, metrics: dict[str, float]) -> None:
        self.on_start(master)


def run_of(folder: Path, variant: str, seed: int) -> Path:
    (millions, changes), callbacks = VARIANTS[variant], [OwnSchedules()] * (variant == "scheduled-exploiters")
    settings = {"league": True, "save_interval": 10, "num_frames": round(millions * 1e6), "seed": seed} | changes
    return trained(folder.absolute() / f"{variant}-{seed}", callbacks, **settings)


def averaged(run: Path, team: str) -> Any:
    """With the mean weights of the last quarter of its checkpoints."""
    files = list(Run(run).checkpoints().values())
    policies: list[Any] = [load_policy(file, team) for file in files[-len(files) // 4 :]]
    states = [policy.network.state_dict() for policy in policies]
    policies[0].network.load_state_dict({key: torch.stack([s[key] for s in states]).mean(0) for key in states[0]})
    return policies[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    given = parser.parse_args()
    if len(given.seeds) < 2:
        parser.error("give two --seeds or more, as a run is judged by those of the others")
    print(hardware(), flush=True)
    runs = {(variant, seed): run_of(given.folder, variant, seed) for seed in given.seeds for variant in VARIANTS}
    players = {key: [load_policy(run, team) for team in TEAMS] for key, run in runs.items()}
    players |= {("averaged", seed): [averaged(runs["default", seed], team) for team in TEAMS] for seed in given.seeds}
    guards, attackers = ({f"{key}": pair[side] for key, pair in players.items()} for side in (0, 1))
    with using_threads():
        wins = 100 * match(guards, attackers, _EPISODES, seed=EVALUATION_SEED).guard_win

    names, seeds = map(np.array, zip(*players, strict=True))
    wins[seeds[:, None] == seeds] = np.nan
    as_guards, as_attackers = np.nanmean(wins, axis=1), 100 - np.nanmean(wins, axis=0)
    print(f"{'':22}guards' wins, attackers' wins, and their sum for each seed (%)")
    for name in dict.fromkeys(names):
        own, sums = names == name, (as_guards + as_attackers)[names == name]
        print(f"{name:22}{as_guards[own].mean():12.0f}{as_attackers[own].mean():17.0f}    {sums.round()}")


if __name__ == "__main__":
    main()
