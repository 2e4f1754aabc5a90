"""Timing a training run."""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

from master import Budget, Callback, Master, NetworkPolicy, Training

SECONDS = 6  # of a timed run


def train(seconds: float, callbacks: Sequence[Callback] = (), skip: int = 1, **settings: Any) -> tuple[Master, float]:
    """Steps/s by the wall clock, with logs, checkpoints and held-out matches. The first `skip` updates are not timed,
    and nor is the last, whose matches and checkpoint a run of any length has once.
    """
    marks: list[tuple[int, float]] = []

    class Mark(Callback):
        def on_update(self, master: Master, metrics: dict[str, float]) -> None:
            if master.clock.update <= skip:
                master.clock.seconds, master.timings = 0, dict.fromkeys(master.timings, 0.0)
            if master.clock.update >= skip and (metrics["progress"] < 1 or len(marks) < 2):
                marks.append((master.clock.env_steps, time.perf_counter()))

    with tempfile.TemporaryDirectory() as folder:
        training = Training(**{"device": "cpu"} | settings, save_dir=folder)
        training.budget = Budget(seconds=seconds)
        training.run([*callbacks, Mark()], progress=False)
    return training.master, (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])


class Plain(Callback):
    """Keeps every network off the kernels, by a hook that does nothing. Snapshots inherit it."""

    def on_start(self, master: Master) -> None:
        for player in (player for roster in master.rosters.values() for player in roster.everyone):
            if isinstance(player.policy, NetworkPolicy):
                network: Any = player.policy.network
                network.last.register_forward_pre_hook(lambda *_: None)
