"""python -m benchmarks.recipe FOLDER: what each part of a league's recipe is worth, at about equal time.

It trains the runs that FOLDER lacks, each on one thread, and then every run meets those of the other seeds.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common import EVALUATION_SEED, hardware
from eval import match
from fortattack.game.rules import TEAMS
from master import Callback, Master, Training, load_policy
from master.cluster import using_threads
from master.runs.folder import Run

_EPISODES, _EXPLOITER_UPDATES = 200, 60
_BASE: dict[str, Any] = {"league": True, "pool_share": 0.5, "exploiter_share": 0.1, "save_interval": 15}
_BASE |= {"mirror": True, "optimiser": "muon", "entropy_coef": 0.01, "kl_coef": 0.1, "kl_interval": 25}
_CURES = {"entropy_floor": 1, "handicap": 0.5}
# Millions of steps, which take about as long as the base's four, and the changes to the base.
VARIANTS: dict[str, tuple[float, dict[str, Any]]] = {
    "base": (4, {}),
    "no-recipe": (4.7, {"mirror": False, "optimiser": "adam", "kl_coef": 0} | _CURES),
    "adam": (4.35, {"optimiser": "adam"}),
    "no-mirror": (4.15, {"mirror": False}),
    "no-pull": (4.1, {"kl_coef": 0}),
    "entropy": (4.1, {"kl_coef": 0, "entropy_coef": 0.03}),
    "signal": (4, {"signal": 2}),
    "wide": (2.5, {"width": 128}),
    "floor-and-handicap": (4, _CURES),
    "scheduled-exploiters": (4, {"exploiter_share": 0.3, "pool_share": 0.4, "exploiter_interval": _EXPLOITER_UPDATES}),
    "no-exploiters": (4.15, {"exploiter_share": 0}),
    "no-league": (4.15, {"league": False, "heads": 4, "kl_interval": 50}),
    "default": (4.2, {"kl_coef": 0, "entropy_coef": 0.03, "pool_share": 0.15, "exploiter_share": 0.03}),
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


def trained(folder: Path, variant: str, seed: int) -> Path:
    run, (millions, changes) = folder.absolute() / f"{variant}-{seed}", VARIANTS[variant]
    if not run.exists():
        steps, callbacks = round(millions * 1e6), [OwnSchedules()] * (variant == "scheduled-exploiters")
        Training(**_BASE | changes, num_frames=steps, seed=seed, threads=1, device="cpu", save_dir=run).run(callbacks)
    return run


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
    runs = {(variant, seed): trained(given.folder, variant, seed) for seed in given.seeds for variant in VARIANTS}
    players = {key: [load_policy(run, team) for team in TEAMS] for key, run in runs.items()}
    players |= {("averaged", seed): [averaged(runs["base", seed], team) for team in TEAMS] for seed in given.seeds}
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
