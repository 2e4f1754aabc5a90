"""python -m benchmarks.collapse: self-play under each kind of rewards, with and without the cures for collapse."""

import argparse
from typing import Any

import numpy as np

from benchmarks.common import EVALUATION_SEED, hardware
from eval import match
from master import Callback, Master, Training
from master.cluster import using_threads

_EPISODES = 500
_SCRIPTED_GUARDS = ["bot:hold", "bot:patrol", "bot:hunt"]
_SCRIPTED_ATTACKERS = ["bot:rush", "bot:flank", "bot:decoy", "bot:snipe"]
VARIANTS: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "with both cures": {"entropy_floor": 1, "handicap": 0.5},
    "--rewards paper": {"rewards": "paper"},
    "that, with no cure": {"rewards": "paper", "entropy_floor": 0, "handicap": 0},
}


def measure(settings: dict[str, Any]) -> list[float]:
    """The attackers' wins in self-play and their entropy at the end; each team's wins against the scripts."""
    entropies = []

    class Watch(Callback):
        def on_update(self, master: Master, metrics: dict[str, float]) -> None:
            entropies.append(metrics["attackers/entropy"])

    training = Training(test=True, **settings)
    training.run([Watch()])
    guards, attackers = (roster.players for roster in training.master.rosters.values())
    sides: list[Any] = [(guards, attackers), (_SCRIPTED_GUARDS, attackers), (guards, _SCRIPTED_ATTACKERS)]
    own, versus_guards, versus_attackers = (
        match(first, second, _EPISODES, seed=EVALUATION_SEED + settings["seed"]).guard_win.mean()
        for first, second in sides
    )
    return [1 - own, float(np.mean(entropies[-10:])), 1 - versus_guards, versus_attackers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-frames", type=float, default=1.2e6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=0)
    given = parser.parse_args()
    print(hardware())
    print(f"{'':20}attackers' wins, their entropy, attackers against scripts, guards against scripts")
    for name, settings in VARIANTS.items():
        with using_threads(given.threads):
            wins, entropy, attackers, guards = measure(vars(given) | settings)
        print(f"{name:20}{wins:15.0%}{entropy:15.2f}{attackers:27.0%}{guards:24.0%}", flush=True)


if __name__ == "__main__":
    main()
