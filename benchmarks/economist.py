"""python -m benchmarks.economist FOLDER: train both phases on one thread, and judge them on fresh episodes.

Runs that FOLDER already holds are kept.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import EVALUATION_SEED, effort, hardware, trained
from benchmarks.examples import example_settings
from eval.economy import GAME
from eval.scoring.statistics import mean_interval
from fortattack.adapters.economist import parallel_env
from master import load_team
from master.cluster import using_threads

# The United States' federal rates of 2018, for which the game's brackets were made, to the nearest 5%.
_FIXED_RATES = np.array([10, 10, 20, 25, 30, 35, 35])


def fixed(obs: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """A planner. Option 0 keeps a bracket's rate, and is the only one between tax days."""
    return obs["action_mask"].all(axis=-1, keepdims=True) * (1 + _FIXED_RATES // 5)


def episodes(players: dict[str, str], seeds: range) -> Iterator[dict[str, float]]:
    """At the full cost of labour. One seed gives every pairing the same map and skills."""
    world = example_settings("economist")["env_args"]
    env, teams = parallel_env(**world), [load_team(p, team, GAME, world, seed=seeds[0]) for team, p in players.items()]
    for seed in seeds:
        (seen, _), paid = env.reset(seed), 0.0
        for team in teams:
            team.reset()
        while env.agents:
            seen, rewards, *_ = env.step({name: move for team in teams for name, move in team.act(seen).items()})
            paid += sum(rewards.values()) - rewards["planner"]
        end, workers = env.engine.previous_episode_metrics, range(world["n_agents"])
        unused = sum(end[f"endow/{worker}/{resource}"] for worker in workers for resource in ("Wood", "Stone"))
        yield {
            "utility": paid / len(workers),
            "gathered": unused + 2 * end["Build/total_builds"],
            "trades": end["Trade/n_trades"],
            "houses": end["Build/total_builds"],
            "equality (%)": 100 * end["social/equality"],
            "productivity": end["social/productivity"],
            "their product": end["social/equality"] * end["social/productivity"],
        }


def shown(values: np.ndarray) -> str:
    low, high = mean_interval(values.sum(), np.square(values).sum(), len(values))
    return f"{values.mean():z.0f} ± {(high - low) / 2:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=48, help="in a row")
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(1):
        first = trained(given.folder / "workers", **example_settings("economist_workers"), seed=given.seed)
        settings = example_settings("economist")
        settings["teams"]["worker"]["start"] = str(first)
        second = trained(given.folder / "economy", **settings, seed=given.seed)
        print(effort(first), effort(second), sep="\n", flush=True)
        rows = {
            "idle workers, no taxes": ("bot:idle", "bot:idle"),
            "random workers, no taxes": ("bot:random", "bot:idle"),
            "first phase's workers, no taxes": (first, "bot:idle"),
            "second phase's workers, no taxes": (second, "bot:idle"),
            "second phase's workers, random rates": (second, "bot:random"),
            "second phase's workers, fixed rates": (second, f"bot:{__file__}:fixed"),
            "second phase's workers, learnt planner": (second, second),
        }
        start = EVALUATION_SEED + given.seed * given.episodes
        for name, (worker, planner) in rows.items():
            played = [*episodes({"worker": str(worker), "planner": str(planner)}, range(start, start + given.episodes))]
            figures = (f"{key} {shown(np.array([each[key] for each in played]))}" for key in played[0])
            print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
