"""python -m benchmarks.gap NAME FOLDER: how much fresh exploiters gain against a team, on one thread.

training  a default league beside default self-play, at equal steps
zoo       zoo:guards-3 and zoo:attackers-3 at three budgets, and then the whole zoo against itself and the scripts

Runs and exploiters that FOLDER already holds are kept.
"""

import argparse
import json
from pathlib import Path

from benchmarks.common import EPISODES, EVALUATION_SEED, hardware, print_figures, trained
from eval import match, measure_gap
from eval.exploits import save_exploit
from fortattack.game.bots import BOTS
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS
from master.cluster import using_threads
from master.runs.folder import Run
from master.runs.loading import zoo_for

_STEPS, _EXPLOITER_STEPS = 20_000_000, 3_000_000
_ZOO_EXPLOITER_STEPS, _ZOO_SEED = (3_000_000, 10_000_000, 30_000_000), 77
_ZOO = {team: f"zoo:{team}-3" for team in TEAMS}


def gap(players: dict[str, str], steps: int, seed: int, out: Path) -> dict[str, float]:
    if not out.exists():
        found = measure_gap(players, num_frames=steps, episodes=4 * EPISODES, seed=seed, threads=1)
        save_exploit(found, Run.create(str(out), "exploit"))
    result = json.loads((out / "exploit.json").read_text())
    wins = {f"exploiting {team}' wins (%)": 100 * win for team, win in result["exploiter_win"].items()}
    return wins | {"gap": result["gap"], "exploiters still rising": sum(result["rising"].values())}


def training(folder: Path, kind: str, seed: int) -> dict[str, float]:
    run = trained(folder / kind / f"seed{seed}", league=kind == "league", num_frames=_STEPS, seed=seed)
    out = folder / f"against-{kind}" / run.name
    return gap(dict.fromkeys(TEAMS, str(run)), _EXPLOITER_STEPS, EVALUATION_SEED + 2 * seed, out)


def zoo(folder: Path) -> None:
    for steps in _ZOO_EXPLOITER_STEPS:
        print(f"exploiters of {steps:,} steps")
        print_figures([gap(_ZOO, steps, _ZOO_SEED, folder / "against-zoo" / str(steps))])
    crossplay()


def crossplay() -> None:
    guards, attackers = ([*zoo_for(team), *_scripts_of(team)] for team in (GUARDS, ATTACKERS))
    table = match(guards, attackers, EPISODES, seed=EVALUATION_SEED, num_guards=5, num_attackers=5)
    print("| Guards' wins", *guards, sep=" | ")
    for name, rates in zip(attackers, table.guard_win.T, strict=True):
        print(f"| {name}", *(f"{rate:.1%}" for rate in rates), sep=" | ", flush=True)


def _scripts_of(team: str) -> list[str]:
    return [f"bot:{name}" for name, bot in BOTS.items() if team in bot.teams]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["training", "zoo"])
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(1):
        if given.name == "zoo":
            return zoo(given.folder)
        for kind in ("league", "self-play"):
            runs = [training(given.folder, kind, seed) for seed in given.seeds]
            print(kind, "with gaps of", ", ".join(f"{run['gap']:.3f}" for run in runs))
            print_figures(runs)


if __name__ == "__main__":
    main()
