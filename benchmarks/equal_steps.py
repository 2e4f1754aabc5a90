"""python -m benchmarks.equal_steps: whether speed costs learning. This code and the release train for as long."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import (
    EPISODES,
    EVALUATION_SEED,
    RELEASE,
    ROOT,
    add_reference_flag,
    print_figures,
    published_attackers,
)
from eval import match

_GUARDS, _ATTACKERS = ["bot:hold", "bot:patrol", "bot:hunt"], ["bot:rush", "bot:flank", "bot:decoy", "bot:snipe"]
_ENSEMBLE_STEPS, _SELF_PLAY_STEPS = 400_000, 1_200_000


def win_rates(code: Path, seed: int, attackers: list[str]) -> dict[str, float]:
    """Runs are trained by the program in the folder `code`, and judged by this one."""

    def train(run: Path, steps: int, **settings: object) -> Path:
        settings |= {"save_dir": str(run), "num_frames": steps, "seed": seed, "threads": 1, "device": "cpu"}
        subprocess.run(
            [sys.executable, "-c", f"import master; master.Training(**{settings}).run()"], cwd=code, check=True
        )
        return run

    def guard_wins(guards: list, rivals: list) -> float:
        return 100 * match(guards, rivals, EPISODES, seed=EVALUATION_SEED + seed).guard_win.mean()

    with tempfile.TemporaryDirectory() as folder:
        ensemble = train(Path(folder, "ensemble"), _ENSEMBLE_STEPS, train_guards_only=True, attackers=attackers)
        both = train(Path(folder, "self-play"), _SELF_PLAY_STEPS)
        return {
            "ensemble guards against the published five (%)": guard_wins([ensemble], attackers),
            "self-play's guards against the four scripts (%)": guard_wins([both], _ATTACKERS),
            "self-play's attackers against the three scripts (%)": 100 - guard_wins(_GUARDS, [both]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    versions = {"now": ROOT, "release": RELEASE}
    parser.add_argument("--versions", nargs="+", choices=versions, default=list(versions))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    add_reference_flag(parser)
    arguments = parser.parse_args()
    if not RELEASE.is_dir():
        parser.error(f"run `make {RELEASE.name}` first")
    for name in arguments.versions:
        print(name)
        attackers = published_attackers(arguments.reference.absolute())
        print_figures([win_rates(versions[name], seed, attackers) for seed in arguments.seeds])


if __name__ == "__main__":
    main()
