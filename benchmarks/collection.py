"""python -m benchmarks.collection [NAME...]: collecting from each game of examples/, against the bare game's speed."""

import argparse
import time
from contextlib import closing
from importlib import import_module
from typing import Any

from benchmarks.common import hardware, print_figures
from benchmarks.examples import EXAMPLES, example_settings
from fortattack.utils.threads import allowed_cores
from master import Master, Training
from master.cluster import using_threads

_SECONDS, _REPEATS = 8, 3


def measure(name: str, seed: int, workers: int) -> dict[str, float]:
    """Rollouts and the bare game take turns, so that both meet the same machine. Updates are not timed."""
    settings = example_settings(name)
    env = import_module(settings["env_name"]).parallel_env(**settings.get("env_args", {}))
    env.reset(seed=seed)
    with closing(Training(**settings, seed=seed, threads=workers, test=True)) as training:
        master = training.master
        rollout = master.num_steps * master.arena.num_games
        _collect(master)  # the first one pays for its memory
        steps, collecting, acting, bare = 0, 0.0, 0.0, 0.0
        while collecting < _SECONDS:
            whole, networks = _collect(master)
            steps, collecting, acting = steps + rollout, collecting + whole, acting + networks
            bare += _play_bare(env, rollout // workers)
    return {
        "the bare game on one core, steps/s": steps / workers / bare,
        "collecting, steps/s": steps / collecting,
        f"as a share of {workers} bare games, %": 100 * bare / collecting,
        "the same, without the time that players take to act, %": 100 * bare / (collecting - acting),
    }


def _collect(master: Master) -> tuple[float, float]:
    """The seconds that a rollout takes to act, step, store and reset; and those of acting alone."""
    acting, started = 0.0, time.perf_counter()
    for _ in range(master.num_steps):
        before = time.perf_counter()
        actions = master.act()
        acting += time.perf_counter() - before
        master.update_rollout(master.arena.step(actions))
    whole = time.perf_counter() - started
    master.wrap_horizon()
    master.update()
    return whole, acting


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
    parser.add_argument("--workers", type=int, default=allowed_cores())
    given = parser.parse_args()
    print(hardware(), flush=True)
    with using_threads(given.workers):
        for name in given.names or EXAMPLES:
            print(name)
            print_figures([measure(name, seed, given.workers) for seed in range(_REPEATS)])


if __name__ == "__main__":
    main()
