"""python -m benchmarks.collection [NAME...]: collecting from each game of examples/, against the bare game's speed."""

import argparse
import time
from importlib import import_module
from typing import Any

from benchmarks.common import hardware, print_figures
from benchmarks.examples import EXAMPLES, example_settings
from fortattack.utils.limits import allowed_cores
from master import Master, Training

SHARE = "collecting over a bare game on each core"
_SECONDS = 3.0
_STEPS_TO_WARM = 8  # untimed, as training has pushed the bare game out of the caches
_BARE_SHARE = 0.25  # of a core's steps in a rollout, which the bare game plays after it


def measure(name: str, seed: int = 0, workers: int = 0, seconds: float = _SECONDS) -> dict[str, float]:
    """One example's figures, from at least `seconds` of collection on all cores. `workers` of 0 is the default.

    Rollouts and the bare game take turns, so that both meet the same machine. Updates are not timed, and nor is the
    first rollout, which loads the kernels. It covers a whole episode, as steps get cheaper when agents die.
    """
    settings, cores = example_settings(name), allowed_cores()
    env = import_module(settings["env_name"]).parallel_env(**settings.get("env_args", {}))
    env.reset(seed=seed)
    steps, collecting, bare_steps, bare = 0, 0.0, 0, 0.0

    def after_rollout(master: Master, metrics: dict[str, float]) -> None:
        nonlocal steps, collecting, bare_steps, bare
        games = master.arena.num_games
        if master.clock.update > 1:
            steps += games * master.num_steps
            collecting += master.timings["acting"] + master.timings["game"]
            _play_bare(env, _STEPS_TO_WARM)
            bare += _play_bare(env, turn := int(_BARE_SHARE * games * master.num_steps / cores))
            bare_steps += turn
        master.timings = dict.fromkeys(master.timings, 0.0)
        if collecting >= seconds and steps >= games * env.unwrapped.max_cycles:
            master.stop()

    Training(**settings, seed=seed, workers=workers, device="cpu", test=True).run(after_rollout, progress=False)
    return {
        "the bare game on one core, steps/s": bare_steps / bare,
        "collecting, steps/s": steps / collecting,
        SHARE: steps / collecting / (cores * bare_steps / bare),
    }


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
    parser.add_argument("--workers", type=int, default=0)
    given = parser.parse_args()
    if unknown := set(given.names) - set(EXAMPLES):
        parser.error(f"there is no example {min(unknown)}: choose from {', '.join(EXAMPLES)}")
    print(hardware(), flush=True)
    for name in given.names or EXAMPLES:
        print(name)
        print_figures([measure(name, seed, given.workers, given.seconds) for seed in given.seeds])


if __name__ == "__main__":
    main()
