"""python -m benchmarks.football FOLDER: a league at VMAS's football, against its past selves and the game's script.

It runs on one thread. A run that FOLDER already holds is kept.
"""

import argparse
from pathlib import Path
from typing import Any

from benchmarks.common import EVALUATION_SEED, effort, hardware, trained
from benchmarks.examples import example_settings
from eval import match
from master.cluster import using_threads
from master.config.config import Config
from master.runs.folder import Run


def print_records(teams: dict[str, Any], episodes: int, seed: int, **env_args: Any) -> None:
    settings = example_settings("vmas_football")
    venue = Config.of(env_name=settings["env_name"], env_args=settings["env_args"] | env_args, threads=1).venue()
    for cell in match(teams=teams, episodes=episodes, venue=venue, seed=EVALUATION_SEED + seed).cells:
        counts = "–".join(str(each["blue"]) for each in (cell.wins, cell.draws, cell.losses))
        print(
            f"  {cell.players['blue']:16}{cell.players.get('red', 'the script'):16}won–drawn–lost {counts}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=300, help="of each pairing")
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(1):
        run = trained(given.folder / "league", **example_settings("vmas_football"), seed=given.seed)
        print(effort(run), flush=True)
        files, (*_, last) = Run(run).checkpoints(), Run(run).rows()
        updates = [min(files, key=lambda update: abs(update - share * last["update"])) for share in (0.25, 0.5, 0.75)]
        selves = {f"{update / last['update']:.0%} trained": str(files[update]) for update in updates}
        final, random = {"final": str(run)}, {"bot:random": "bot:random"}
        print_records({"blue": final, "red": random | selves | final}, given.episodes, given.seed)
        print_records({"blue": random | selves | final}, given.episodes, given.seed, ai_red_agents=True)


if __name__ == "__main__":
    main()
