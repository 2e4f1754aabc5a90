"""python -m benchmarks.examples [NAME...]: train each config of examples/, and judge it against random play."""

import argparse
import tempfile
from typing import Any

from benchmarks.common import EVALUATION_SEED, ROOT, hardware
from eval import match
from fortattack.utils.limits import allowed_cores
from master import Training
from master.cluster import using_threads
from master.config.files import read_settings

EXAMPLES = ("simple_tag", "simple_push", "simple_spread", "battle")
_EPISODES = 300


def strength(name: str, seed: int, threads: int) -> None:
    """Every team's trained player and a random one, in every pairing."""
    with tempfile.TemporaryDirectory() as run:
        training = Training(**example_settings(name), seed=seed, threads=threads, save_dir=run)
        training.run()
        learnt = {team: bool(roster.players[0].learner) for team, roster in training.master.rosters.items()}
        teams = {team: [run] * learns + ["bot:random"] for team, learns in learnt.items()}
        table = match(teams=teams, episodes=_EPISODES, venue=training.venue, seed=EVALUATION_SEED + seed)
    clock = training.master.clock
    print(f"{name}: {clock.env_steps:,} steps in {clock.seconds:.0f} s; {_EPISODES} episodes a row")
    for cell in table.cells:
        columns = [
            f"{'trained' if player == run else 'random'} {team}: wins {cell.wins[team] / cell.episodes:.1%}, "
            f"return {cell.returns[team]:.2f} ± {(cell.returns_ci[team] or [0, 0])[1] - cell.returns[team]:.2f}"
            for team, player in cell.players.items()
        ]
        print("  " + "".join(column.ljust(56) for column in columns).rstrip(), flush=True)


def example_settings(name: str) -> dict[str, Any]:
    return read_settings(ROOT / "examples" / f"{name}.toml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXAMPLES)} (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=allowed_cores())
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(given.threads):
        for name in given.names or EXAMPLES:
            strength(name, given.seed, given.threads)


if __name__ == "__main__":
    main()
