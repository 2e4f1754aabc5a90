"""python -m benchmarks.open_teams: one guard learns in GPL's setting, and is judged with three and five a side."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import EVALUATION_SEED, add_reference_flag, hardware, print_figures
from eval import match
from master import Training
from master.cluster import using_threads
from master.config.config import Config

_EPISODES = 300  # for each choice of the attackers


def returns(player: Any, pool: list[str], size: int, seed: int) -> dict[str, float]:
    """The first guard's, where its teammates draw one by one, and where they draw together as in GPL's code."""
    game = {"ad_hoc": True, "respawn_steps": 80, "max_guards": size, "max_attackers": size}

    def mean(teammates: list[str], episodes: int, offset: int = 0) -> float:
        slots = [f"rest={name}" for name in teammates]
        table = match(player, pool, episodes, guard_slots=slots, game=game, seed=EVALUATION_SEED + 10 * seed + offset)
        return float(np.mean([cell.facts["first_guard_return"] for cell in table.cells]))

    together = [mean([name], _EPISODES // len(pool), index) for index, name in enumerate(pool, start=1)]
    return {f"{size} a side": mean(pool, _EPISODES), f"{size} a side, drawn together": float(np.mean(together))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--baselines", nargs="*", default=["bot:hold", "bot:random"], metavar="PLAYER")
    parser.add_argument("--threads", type=int, default=0)
    add_reference_flag(parser)
    given = parser.parse_args()
    named = Config.of(preset="gpl").table("attackers").players
    pool = [name if name.startswith("bot:") else str(given.reference / "marlsave" / name) for name in named]
    players = {"attackers": pool, "guard_slots": [f"rest={name}" for name in pool]}

    def judged(player: Any, seed: int = 0) -> dict[str, float]:
        return returns(player, pool, 3, seed) | returns(player, pool, 5, seed)

    print(hardware(), flush=True)
    with using_threads(given.threads), tempfile.TemporaryDirectory() as folder:
        for seed in given.seeds:
            run = Path(folder, f"seed{seed}")
            training = Training(preset="gpl", **players, seed=seed, threads=given.threads, save_dir=run)
            training.run()
            print(f"seed {seed}: {training.master.clock.env_steps:,} steps in {training.master.clock.seconds:.0f} s")
            print_figures([judged(run, seed)])
        for script in given.baselines:
            print(script)
            print_figures([judged(script)])


if __name__ == "__main__":
    main()
