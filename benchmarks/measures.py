"""The measures of benchmarks/speed.py. Each takes a seed and the reference folder, and gives figures by name."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import collection
from benchmarks.common import RELEASE, ROOT, published_attackers
from benchmarks.cores import lone_runs, serial_share
from benchmarks.examples import EXAMPLES, example_settings
from benchmarks.rate import SECONDS, Plain, train
from benchmarks.strength import ensemble
from eval import render, sweep
from fortattack import Game
from fortattack.utils.limits import allowed_cores
from fortattack.utils.threads import parallel_map
from master import Budget, Callback, Master, Training
from master.cluster import using_threads
from master.config.config import Config
from master.config.files import read_settings
from models import TeamNetwork

Figures = dict[str, float]
PEER_PYTHON = ROOT / ".venv-peer" / "bin" / "python"
_SMAX_SECONDS = 8
_COMMAND = sys.executable, "-m", "fortattack_cli"
# By their flags: the settings, and the least share of the default's rate that each should reach.
_VARIANTS: dict[str, tuple[dict[str, Any], float]] = {
    "--critic state": ({"critic": "state"}, 0.55),
    "--recurrent": ({"recurrent": True}, 0.4),
    "--network mlp": ({"network": "mlp"}, 0.8),
}
_LAUNCH = "launch to the end of the first update (s)"


def warm_up() -> None:
    """Fill Numba's cache."""
    Training(test=True, num_frames=1, device="cpu").run()


def game(seed: int, reference: Path) -> Figures:
    """Random actions, with finished games reset."""
    batch = Game(num_games=8192, seed=seed)
    actions = np.random.default_rng(seed).integers(8, size=(50, 8192, 10))

    def play() -> None:
        for move in actions:
            batch.reset(batch.step(move).outcome != 0)

    return {"game steps/s, 8,192 games": len(actions) * 8192 / _mean_seconds(play, 2)}


def self_play(seed: int, reference: Path) -> Figures:
    """Default training, and the most that this machine's matrix rate would allow its network."""
    work = _CountWork()
    master, rate = train(SECONDS, [work], seed=seed)
    shares = {
        f"share of the time, {phase} (%)": 100 * took / master.clock.seconds for phase, took in master.timings.items()
    }
    memory = _peak_memory()
    learner = Training(test=True).config.learner
    passes = 1 + 3 * learner.ppo_epoch * learner.learn_share  # acting; then a forward and two backward products
    flops, matrix_rate = passes * work.flops / work.steps, _matrix_rate()
    return {
        "training steps/s": rate,
        **shares,
        "peak memory (GB)": memory,
        "the network's MFLOP a step": flops / 1e6,
        "matrix rate, all cores (GFLOP/s)": matrix_rate / 1e9,
        "arithmetic limit (steps/s)": matrix_rate / flops,
    }


def release(seed: int, reference: Path) -> Figures:
    """The release of commit a79b691, by its own benchmark."""
    rate, memory, launch = _in_release(f"warm_up() or train({SECONDS}, seed={seed})[1], _peak_memory(), _launch()")
    return {
        "the release: training steps/s": rate,
        "the release: peak memory (GB)": memory,
        f"the release: {_LAUNCH}": launch,
    }


def smax(seed: int, reference: Path) -> Figures:
    """5m_vs_6m, here and in the release. Both have the release's config, and their own defaults besides."""
    settings: dict[str, Any] = read_settings(RELEASE / "examples" / "smax_5m_vs_6m.toml") | {"seed": seed}
    theirs = _in_release(f"train({_SMAX_SECONDS}, **example_settings('smax_5m_vs_6m'), seed={seed})[1]")
    return {"the release: SMAX steps/s": theirs, "SMAX steps/s": train(_SMAX_SECONDS, **settings)[1]}


def one_thread(seed: int, reference: Path) -> Figures:
    return {"one thread, steps/s": train(SECONDS, seed=seed, threads=1)[1]}


def every_move(seed: int, reference: Path) -> Figures:
    return {"with --learn-share 1, steps/s": train(SECONDS, seed=seed, learn_share=1.0)[1]}


def variants(seed: int, reference: Path) -> Figures:
    """Self-play with the options that the kernels serve. The default runs first and last, as the machine may drift."""
    first = train(SECONDS, seed=seed)[1]
    rates = {flags: train(SECONDS, seed=seed, **settings)[1] for flags, (settings, _) in _VARIANTS.items()}
    default = (first + train(SECONDS, seed=seed)[1]) / 2
    return {f"{flags} over the default": rate / default for flags, rate in rates.items()}


def actions(seed: int, reference: Path) -> Figures:
    """One batched game with each kind of action."""
    rates = {
        kind: train(SECONDS, seed=seed, env_name=f"benchmarks.steering:{kind}")[1]
        for kind in ("Continuous", "OneChoice", "Composite")
    }
    one_choice = rates.pop("OneChoice")
    return {f"{kind.lower()} actions over one choice": rate / one_choice for kind, rate in rates.items()}


def league(seed: int, reference: Path) -> Figures:
    """With the full pools of a long run: as it is by default, and with the network and learner of self-play."""
    plain = Training(test=True, device="cpu").config.flat()
    alike = {name: plain[name] for name in ("heads", "mirror", "optimiser", "entropy_coef", "learn_share")}

    def rate(**settings: Any) -> float:
        with tempfile.TemporaryDirectory() as filled:
            first = Training(league=True, snapshot_interval=1, seed=seed, device="cpu", save_dir=filled, **settings)
            updates = first.config.league.pool_size
            first.budget = Budget(updates * first.master.num_steps * first.master.arena.num_games)
            first.run()
            usual = Config.of(league=True).league.snapshot_interval
            return train(SECONDS, skip=updates + 4, continue_training=True, load_dir=filled, snapshot_interval=usual)[1]

    return {"league steps/s": rate(), "league with self-play's network and learner, steps/s": rate(**alike)}


def flag(seed: int, reference: Path) -> Figures:
    """The capture-the-flag example, on the tuned path and off it."""
    settings = example_settings("capture_the_flag")
    settings.update(env_name=str(ROOT / settings["env_name"]), seed=seed)
    return {
        "capture the flag, steps/s": train(SECONDS, **settings)[1],
        "capture the flag in plain PyTorch, steps/s": train(SECONDS, [Plain()], **settings)[1],
    }


def workers(seed: int, reference: Path) -> Figures:
    return {f"{name}: {what}": value for name in EXAMPLES for what, value in collection.measure(name, seed).items()}


def peer(seed: int, reference: Path) -> Figures:
    config = Training(test=True, device="cpu").config
    ours = config.flat() | {"seconds": SECONDS, "devices": allowed_cores()}
    names = "num_games", "num_steps", "ppo_epoch", "num_mini_batch", "seconds", "devices"
    flags = [f"--{name.replace('_', '-')}={ours[name]}" for name in names]
    command = [str(PEER_PYTHON), str(ROOT / "benchmarks" / "peer" / "jaxmarl_ippo.py"), *flags]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])
    return {
        "JaxMARL training steps/s": result["training_steps_per_second"],
        "JaxMARL game steps/s": result["game_steps_per_second"],
        "JaxMARL compiling (s)": result["compile_seconds"],
    }


def paper(seed: int, reference: Path) -> Figures:
    return {"--preset paper steps/s": train(5, preset="paper", seed=seed)[1]}


def large_teams(seed: int, reference: Path) -> Figures:
    """Time for each pair of agents, alive or not. It must not rise with the teams."""
    figures = {}
    for size in (5, 20, 50):
        rate = train(2, num_agents=2 * size, seed=seed)[1]
        figures[f"{size} against {size}: steps/s"] = rate
        figures[f"{size} against {size}: ns a pair a step"] = 1e9 / rate / (2 * size * (2 * size - 1))
    return figures | {"large teams: peak memory (GB)": _peak_memory()}


def time_to_win(seed: int, reference: Path) -> Figures:
    return ensemble(seed, reference, seconds=15)


def sweeping(seed: int, reference: Path) -> Figures:
    """100 checkpoints of a young default run against the five published attackers, loading and plot included."""
    with tempfile.TemporaryDirectory() as folder:
        training = Training(save_dir=folder, save_interval=1, seed=seed, device="cpu")
        training.budget = Budget(steps=99 * training.master.num_steps * training.master.arena.num_games)
        training.run()
        started = time.perf_counter()
        with using_threads():
            sweep(folder, published_attackers(reference), episodes=100, seed=seed)
        seconds = time.perf_counter() - started
    return {"sweep of 100 × 5 × 100 episodes (s)": seconds, "sweep episodes/s": 50_000 / seconds}


def frames(seed: int, reference: Path) -> Figures:
    replays = render("zoo:guards", "zoo:attackers", None, episodes=3, seed=seed).replays
    seconds = _mean_seconds(lambda: [frame.shape for replay in replays for frame in replay.frames()], 1)
    return {"frames/s, with attention": sum(len(replay.states) for replay in replays) / seconds}


def start_up(seed: int, reference: Path) -> Figures:
    started = time.perf_counter()
    subprocess.run([*_COMMAND, "--help"], check=True, capture_output=True)
    return {"--help (s)": time.perf_counter() - started, _LAUNCH: _launch()}


def first_use(seed: int, reference: Path) -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        return {"the same, with no kernel compiled yet (s)": _launch(NUMBA_CACHE_DIR=cache)}


MEASURES: dict[str, Callable[[int, Path], Figures]] = {
    measure.__name__: measure
    for measure in (
        *(release, self_play, lone_runs, peer, every_move, one_thread, serial_share, smax, league, flag, workers),
        *(variants, actions, large_teams, start_up, first_use),
        *(game, paper, time_to_win, sweeping, frames),
    )
}
NEED_REFERENCE = ("time_to_win", "sweeping")
# Each is one figure over another from the same round.
RATIOS = {
    "self-play over the release": ("training steps/s", "the release: training steps/s"),
    "self-play over JaxMARL": ("training steps/s", "JaxMARL training steps/s"),
    "with --learn-share 1, over JaxMARL": ("with --learn-share 1, steps/s", "JaxMARL training steps/s"),
    "self-play over its arithmetic limit": ("training steps/s", "arithmetic limit (steps/s)"),
    "all threads over a lone run on each core": ("training steps/s", "a lone run on each core, steps/s in all"),
    "SMAX over the release": ("SMAX steps/s", "the release: SMAX steps/s"),
    "peak memory over the release's": ("peak memory (GB)", "the release: peak memory (GB)"),
    "launch over the release's": (_LAUNCH, f"the release: {_LAUNCH}"),
    "all threads over one": ("training steps/s", "one thread, steps/s"),
    "a league over self-play": ("league steps/s", "training steps/s"),
    "the same, with self-play's network and learner": (
        "league with self-play's network and learner, steps/s",
        "training steps/s",
    ),
    "capture the flag over self-play": ("capture the flag, steps/s", "training steps/s"),
    "capture the flag over its plain path": ("capture the flag, steps/s", "capture the flag in plain PyTorch, steps/s"),
}
# What a figure or a ratio should reach. `make benchmark` ends with these.
TARGETS = {
    "self-play over the release": "at least 1.5",
    "self-play over JaxMARL": "at least 1.75",
    "all threads over a lone run on each core": "at least 0.88",
    **{f"{flags} over the default": f"at least {least}" for flags, (_, least) in _VARIANTS.items()},
    **{f"{kind} actions over one choice": "at least 0.8" for kind in ("continuous", "composite")},
    "SMAX over the release": "at least 1.6",
    **{f"{name}: {collection.SHARE}": "at least 0.75" for name in EXAMPLES},
    "peak memory over the release's": "at most 1",
    "launch over the release's": "at most 1",
}


def _in_release(expression: str) -> Any:
    """Its value among the names of the release's own copy of this file."""
    code = f"import json, benchmarks.measures as theirs; print(json.dumps(eval({expression!r}, vars(theirs))))"
    environment = os.environ | {"PYTHONPATH": str(RELEASE)}
    result = subprocess.run([sys.executable, "-c", code], cwd=RELEASE, env=environment, check=True, capture_output=True)
    return json.loads(result.stdout.splitlines()[-1])


def _launch(**environment: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        launched, command = time.time(), [*_COMMAND, "train", "--num-frames=1", "--device=cpu", "--save-dir", folder]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        return (Path(folder) / "metrics.jsonl").stat().st_mtime - launched


class _CountWork(Callback):
    """The FLOPs of the default network's matrix products in one pass over the living, sampled at each update."""

    def __init__(self) -> None:
        self.flops = self.steps = 0
        sizes = {name: weight.numel() for name, weight in TeamNetwork().named_parameters() if weight.ndim == 2}
        self._per_pair = 2 * sizes["opponents.key.weight"]
        self._per_agent = 2 * sum(size for name, size in sizes.items() if ".key." not in name)

    def on_update(self, master: Master, metrics: dict[str, float]) -> None:
        living = sum(rollout.alive.sum(axis=-1) for rollout in master.rollouts.values())
        self.flops += int(np.sum(living * (self._per_agent + (living - 1) * self._per_pair)))
        self.steps += np.size(living)


def _matrix_rate() -> float:
    """FLOP/s of torch's float32 4096 × 128 by 128 × 128 product, on every core at once."""

    def rate(_: int) -> float:
        left, right, out = torch.ones(4096, 128), torch.ones(128, 128), torch.empty(4096, 128)
        return 2 * 4096 * 128 * 128 / _mean_seconds(lambda: torch.mm(left, right, out=out), 1)

    with using_threads():
        return sum(parallel_map(rate, range(allowed_cores())))


def _mean_seconds(work: Callable[[], object], at_least: float) -> float:
    work()
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < at_least:
        work()
        calls += 1
    return elapsed / calls


def _peak_memory() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
