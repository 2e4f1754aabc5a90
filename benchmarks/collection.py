"""python -m benchmarks.collection [NAME...]: collecting from each game of examples/, against the bare game's speed."""

import argparse
import time
from contextlib import closing
from importlib import import_module
from typing import Any

from benchmarks.common import hardware, print_figures
from benchmarks.examples import EXAMPLES, example_settings
from fortattack.utils.limits import allowed_cores
from master import Master, Training
from master.cluster import using_threads

_SECONDS = 3.0
_STEPS_TO_WARM = 8  # untimed, as collection has pushed the bare game out of the caches


def measure(name: str, seed: int = 0, workers: int = 0, seconds: float = _SECONDS) -> dict[str, float]:
    """One example's figures, from at least `seconds` of collection. `workers` of 0 is one for each core.

    Collection and the bare game take turns at every step, so that both meet the same machine. Updates are not timed.
    It stops after whole episodes, so that resets count as much as they do in a long run.
    """
    settings, workers = example_settings(name), workers or allowed_cores()
    env = import_module(settings["env_name"]).parallel_env(**settings.get("env_args", {}))
    env.reset(seed=seed)
    with using_threads(workers), closing(Training(**settings, seed=seed, threads=workers, test=True)) as training:
        master, games = training.master, training.master.arena.num_games
        _warm_up(master)
        steps, collecting, acting, bare = 0, 0.0, 0.0, 0.0
        while collecting < seconds or steps % env.unwrapped.max_cycles:
            whole, networks = _collect(master)
            steps, collecting, acting = steps + 1, collecting + whole, acting + networks
            _play_bare(env, _STEPS_TO_WARM)
            bare += _play_bare(env, games // workers)
            if steps % master.num_steps == 0:
                master.wrap_horizon()
                master.update()
    return {
        "the bare game on one core, steps/s": steps * games / workers / bare,
        "collecting, steps/s": steps * games / collecting,
        "as a share of a bare game on each core, %": 100 * bare / collecting,
        "the same, without the time that players take to act, %": 100 * bare / (collecting - acting),
    }


def _warm_up(master: Master) -> None:
    """Pay for what only a run's first rollout does: compiling kernels, and touching the rollout's memory."""
    master.act()
    for rollout in master.rollouts.values():
        for array in rollout.observations.values():
            array.fill(0)


def _collect(master: Master) -> tuple[float, float]:
    """The seconds that one step takes to act, play, store and reset; and those of acting alone."""
    started = time.perf_counter()
    actions = master.act()
    acting = time.perf_counter() - started
    master.update_rollout(master.arena.step(actions))
    return time.perf_counter() - started, acting


def _play_bare(env: Any, steps: int) -> float:
    """The seconds that `steps` take with their resets, not counting those of drawing the actions."""
    spent = 0.0
    for _ in range(steps):
        actions = {agent: env.action_space(agent).sample() for agent in env.agents}
        started = time.perf_counter()
        env.step(actions)
        if not env.agents:
            env.reset()
        spent += time.perf_counter() - started
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXAMPLES)} (default: all)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--seconds", type=float, default=_SECONDS, help="of collection, for each example and seed")
    parser.add_argument("--workers", type=int, default=allowed_cores())
    given = parser.parse_args()
    if unknown := set(given.names) - set(EXAMPLES):
        parser.error(f"there is no example {min(unknown)}: choose from {', '.join(EXAMPLES)}")
    print(hardware(), flush=True)
    for name in given.names or EXAMPLES:
        print(name)
        print_figures([measure(name, seed, given.workers, given.seconds) for seed in given.seeds])


if __name__ == "__main__":
    main()
