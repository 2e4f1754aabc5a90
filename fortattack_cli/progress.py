"""What `train` shows while it runs, and says when it is done."""

import shlex
import shutil
import sys
from collections import deque
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from fortattack_cli.console import note
from master.master import Callback, Master
from master.metrics import Metrics
from master.run import Run
from master.training import Training

_SECONDS_BETWEEN_LINES = 10


class TrainingProgress(Callback):
    """A bar on a terminal. In a log, or beside other runs, a line now and then that starts with `label`."""

    def __init__(self, label: str = "") -> None:
        self._label, self._next_line = label, 0.0
        self._recent: deque[Metrics] = deque(maxlen=20)
        columns = BarColumn(bar_width=12), TaskProgressColumn(), TimeRemainingColumn(), "{task.description}"
        shown = sys.stderr.isatty() and not label
        self._bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=4) if shown else None

    def on_start(self, master: Master) -> None:
        self._recent.append({"env_steps": master.clock.env_steps, "seconds": master.clock.seconds, "episodes": 0})
        if self._bar:
            self._task = self._bar.add_task("starting (the first run compiles its kernels)", total=1)
            self._bar.start()

    def on_update(self, master: Master, metrics: Metrics) -> None:
        self._recent.append(metrics)
        if self._bar:
            self._bar.update(self._task, completed=metrics["progress"], description=self._status(master))
        elif metrics["seconds"] >= self._next_line or metrics["progress"] == 1:
            self._next_line = metrics["seconds"] + _SECONDS_BETWEEN_LINES
            note(f"{self._label}{metrics['progress']:4.0%}  update {master.clock.update}  {self._status(master)}")

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _status(self, master: Master) -> str:
        first, last = self._recent[0], self._recent[-1]
        speed = f"{(last['env_steps'] - first['env_steps']) / (last['seconds'] - first['seconds']):,.0f} steps/s"
        played = [metrics for metrics in self._recent if metrics["episodes"]]
        episodes = sum(metrics["episodes"] for metrics in played)
        wins = {team: sum(m[f"{team}/win_rate"] * m["episodes"] for m in played) for team in master.rosters}
        rates = ", ".join(f"{team} {won / episodes:.0%}" for team, won in wins.items()) if played else "none yet"
        return f"{speed}  wins: {rates}"


def closing_words(training: Training, run: Run | None, pictures: list[Path]) -> str:
    clock = training.master.clock
    verb = "Trained" if training.is_finished else "Stopped after"
    summary = f"{verb} {clock.env_steps:,} steps (to update {clock.update:,}) in {clock.seconds:,.0f} s."
    if run is None:
        return f"{summary} Nothing was saved, because of --test."
    name = shlex.quote(str(run.path) if len(run.path.parts) > 1 else f"./{run.path}")
    command = _program("fortattack")
    if not training.is_finished:
        return f"{summary} To go on:\n  {command} train --continue-training --load-dir {name}"
    lines = [f"{summary} The run is {run.path}:", *(f"  {path}" for path in (run.checkpoint(), *pictures)), "Next:"]
    lines += [
        f"  {command} render --guards {name} --attackers {name} --out replay.gif",
        f"  {command} match --guards {name} zoo:guards --attackers {name} zoo:attackers",
    ]
    if training.master.rosters["guards"].players[0].learner:
        again = " --overwrite" if (run.path / "reward_data_ensemble.npy").exists() else ""
        lines.append(f"  {command} sweep --guard-load-dir {name}{again}")
    install = "" if find_spec("tensorboard") else f"{_program('pip')} install tensorboard && "
    return "\n".join([*lines, f"  {install}{_program('tensorboard')} --logdir {name}"])


def _program(name: str) -> str:
    """`make train` does not activate its environment, so a program there has to be named by its path."""
    folder = Path(sys.executable).parent
    if not (folder / "fortattack").exists() or shutil.which("fortattack") == str(folder / "fortattack"):
        return name
    return shlex.quote(str((folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder) / name))
