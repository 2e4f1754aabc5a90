"""python -m benchmarks.strength NAME: how strong the players get, on fresh episodes at 5 against 5.

ensemble   fresh guards, trained against the five published attackers
league     a league that never meets a published policy or the zoo, against both
exploit    a best response to the published ensemble guards, or to --target
zoo        zoo:guards against every scripted attacker, at three team sizes
crossplay  the published players against each other, beside the original program's results
"""

import argparse
import csv
import math
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import (
    EPISODES,
    EVALUATION_SEED,
    add_reference_flag,
    hardware,
    print_figures,
    published_attackers,
    published_guards,
)
from eval import exploit, match
from fortattack.game.bots import BOTS
from master import Training
from master.cluster import using_threads

Figures = dict[str, float]
Budget = dict[str, Any]  # `time_limit` or `num_frames`


def ensemble(seed: int, reference: Path, seconds: float, threads: int = 0) -> Figures:
    attackers = published_attackers(reference)
    training = Training(
        train_guards_only=True, attackers=attackers, time_limit=seconds, seed=seed, threads=threads, test=True
    )
    training.run()
    with using_threads(threads):
        wins = match(training.master.rosters["guards"].players, attackers, EPISODES, seed=EVALUATION_SEED + seed)
    return {
        "steps trained": training.master.clock.env_steps,
        f"guards' wins after {seconds:g} s, on average (%)": 100 * wins.guard_win.mean(),
        f"guards' wins after {seconds:g} s, at worst (%)": 100 * wins.guard_win.min(),
    }


def league(seed: int, reference: Path, budget: Budget, threads: int = 0, keep: Path | None = None) -> Figures:
    """It judges the last checkpoint, so none of its opponents here has a part in choosing it."""
    with tempfile.TemporaryDirectory() as scratch:
        run = (keep or Path(scratch)).absolute() / f"seed{seed}"
        training = Training(league=True, **budget, seed=seed, threads=threads, save_dir=run)
        training.run()
        with using_threads(threads):
            attackers, fresh = [*published_attackers(reference), "zoo:attackers"], EVALUATION_SEED + seed
            guards, script = 100 * match([run, "bot:hold"], attackers, EPISODES, seed=fresh).guard_win
            against = match([published_guards(reference), "zoo:guards"], [run, "bot:snipe"], EPISODES, seed=fresh)
    (published, zoo), (script_published, script_zoo) = 100 * (1 - against.guard_win.T)
    return {
        "steps trained": training.master.clock.env_steps,
        "guards against the published attackers, on average (%)": guards[:-1].mean(),
        "guards against the published attackers, at worst (%)": guards[:-1].min(),
        "guards against zoo:attackers (%)": guards[-1],
        "attackers against the published ensemble guards (%)": published,
        "attackers against zoo:guards (%)": zoo,
        "bot:hold against the published attackers, on average (%)": script[:-1].mean(),
        "bot:hold against the published attackers, at worst (%)": script[:-1].min(),
        "bot:hold against zoo:attackers (%)": script[-1],
        "bot:snipe against the published ensemble guards (%)": script_published,
        "bot:snipe against zoo:guards (%)": script_zoo,
    }


def exploiter(seed: int, target: str, budget: Budget, threads: int = 0) -> Figures:
    with using_threads(threads):
        result = exploit(target, "guards", **budget, episodes=4 * EPISODES, seed=seed, threads=threads)
    known = max(rate for name, rate in result.candidates.items() if name.startswith(("bot:", "zoo:")))
    return {
        "steps trained": result.as_dict()["env_steps"],
        "the best known attacker's wins (%)": 100 * known,
        "the exploiter's wins (%)": 100 * result.win,
    }


def zoo(seed: int) -> Figures:
    figures = {}
    for size in (3, 5, 10):
        sizes: dict[str, Any] = {"num_guards": size, "num_attackers": size}
        for cell in match(
            "zoo:guards",
            [f"bot:{name}" for name, bot in BOTS.items() if "attackers" in bot.teams],
            EPISODES,
            seed=EVALUATION_SEED + seed,
            **sizes,
        ).cells:
            figures[f"{size} against {size}, {cell.attackers} (%)"] = 100 * cell.guard_win
    return figures


def crossplay(seed: int, reference: Path) -> Figures:
    """Each cell's gap from the original's win rate, in standard errors of the difference."""
    with (reference / "crossplay.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    guards = [published_guards(reference), *(f"{reference}/marlsave/tmp_1@{row['guards']}" for row in rows[5::5])]
    cells = match(guards, published_attackers(reference), EPISODES, seed=EVALUATION_SEED + seed).cells
    gaps = []
    for row, cell in zip(rows, cells, strict=True):
        theirs = float(row["guard_win"])
        pooled = (theirs + cell.guard_win) / 2
        gaps.append(
            (cell.guard_win - theirs) / math.sqrt(pooled * (1 - pooled) * (1 / int(row["episodes"]) + 1 / EPISODES))
        )
    return {
        "largest gap of 20 cells (standard errors)": max(map(abs, gaps)),
        "chi-squared (20 expected; above 31.4 in 5% of trials)": sum(gap**2 for gap in gaps),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["ensemble", "league", "exploit", "zoo", "crossplay"])
    parser.add_argument(
        "--seconds", type=float, help="of training (default: 60 for an ensemble, or else 20M and 10M steps)"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--target", metavar="PLAYER", help="the guards to exploit")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the league's runs here")
    add_reference_flag(parser)
    given = parser.parse_args()
    reference, target = given.reference, given.target or published_guards(given.reference)

    def budget(steps: int) -> Budget:
        return {"time_limit": given.seconds} if given.seconds else {"num_frames": steps}

    measure = {
        "ensemble": lambda seed: ensemble(seed, reference, given.seconds or 60, given.threads),
        "league": lambda seed: league(seed, reference, budget(20_000_000), given.threads, given.keep),
        "exploit": lambda seed: exploiter(seed, target, budget(10_000_000), given.threads),
        "zoo": zoo,
        "crossplay": lambda seed: crossplay(seed, reference),
    }[given.name]

    print(hardware(), flush=True)
    runs = []
    with using_threads(given.threads):
        for seed in given.seeds:
            runs.append(measure(seed))
            print(f"seed {seed}")
            print_figures(runs[-1:])
    if len(runs) > 1:
        print("median and range")
        print_figures(runs)


if __name__ == "__main__":
    main()
