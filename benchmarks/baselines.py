"""python -m benchmarks.baselines FOLDER: VDN and QMIX on SMAX, and SAC beside PPO on VMAS's navigation.

SMAX has the game of a config in examples/ and default settings. Navigation has its whole config, as PPO does.
It trains the runs that FOLDER lacks, on one thread.
"""

import argparse
from pathlib import Path

from benchmarks.common import EPISODES, EVALUATION_SEED, effort, hardware, trained
from benchmarks.examples import example_settings
from benchmarks.field import judged
from master.cluster import using_threads

# By name: the config, the algorithm and its steps.
CHECKS = {
    "vdn-2s3z": ("smax_2s3z", "vdn", 500_000),
    "qmix-2s3z": ("smax_2s3z", "qmix", 500_000),
    "vdn-5m_vs_6m": ("smax_5m_vs_6m", "vdn", 2_000_000),
    "sac-navigation": ("vmas_navigation", "sac", 490_000),
    "ppo-navigation": ("vmas_navigation", "ppo", 1_000_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(1):
        for name in given.checks:
            game, algo, steps = CHECKS[name]
            for seed in given.seeds:
                settings = example_settings(game)
                if game.startswith("smax"):
                    settings = {key: settings[key] for key in ("env_name", "env_args", "teams")}
                settings |= {"algo": algo, "num_frames": steps, "seed": seed, "eval_interval": 0}
                run = trained(given.folder / name / f"seed{seed}", **settings)
                figure = judged(game, str(run), EPISODES, EVALUATION_SEED + seed)
                print(f"{name:16}{effort(run)}: {figure:.3g}", flush=True)


if __name__ == "__main__":
    main()
