"""python -m benchmarks.microrts FOLDER: clone a script, go on by PPO and in a league, and judge each on fresh seeds.

It runs on one thread. Runs that FOLDER already holds are kept.
"""

import argparse
import itertools
from pathlib import Path

from benchmarks.common import EVALUATION_SEED, ROOT, effort, hardware, trained
from benchmarks.examples import example_settings
from eval import match, record
from fortattack.envs.arena import Venue
from master import clone
from master.cluster import using_threads
from master.config.config import Config

_TEACHER = f"bot:{ROOT}/examples/microrts.py:rush"
_BOTS = [f"bot:{name}" for name in ("randomBiasedAI", "workerRushAI", "lightRushAI", "coacAI")]


def cloned(run: Path, venue: Venue, seed: int) -> Path:
    if not run.exists():
        teams = {"blue": [_TEACHER], "red": _BOTS[:3]}
        result = clone(record(teams=teams, episodes=50, venue=venue, seed=seed), "blue", seed=seed)
        print(f"The clone's held-out accuracy is {result.held_out.accuracy:.1%}.")
        result.save(str(run))
    return run


def continued(run: Path, start: Path, example: str, seed: int) -> Path:
    settings = example_settings(example)
    for team in settings["teams"].values():
        team |= {"start": str(start)} if "start" in team else {}
    print(effort(trained(run, **settings, seed=seed)), flush=True)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=100, help="against each bot")
    given = parser.parse_args()
    folder, seed, venue = given.folder, given.seed, Config.of(**example_settings("microrts"), threads=1).venue()

    def judge(players: list[Path | str], opponents: list[str]) -> None:
        for player, opponent in itertools.product(map(str, players), opponents):
            teams = {"blue": [player], "red": [opponent]}
            cell = match(episodes=given.episodes, venue=venue, teams=teams, seed=EVALUATION_SEED + seed).cells[0]
            counts = "–".join(str(each["blue"]) for each in (cell.wins, cell.draws, cell.losses))
            print(f"  {Path(player).name:20}{Path(opponent).name:20}won–drawn–lost {counts}", flush=True)

    print(hardware(), flush=True)
    with using_threads(1):
        novice = cloned(folder / "novice", venue, seed)
        fighter = continued(folder / "fighter", novice, "microrts", seed)
        league = continued(folder / "league", fighter, "microrts_league", seed)
        judge(["bot:random", _TEACHER, novice, fighter, league], [*_BOTS, str(league)])


if __name__ == "__main__":
    main()
