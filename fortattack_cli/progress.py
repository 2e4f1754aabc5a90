"""What `train` shows while it runs, and says when it is done."""

import json
import shlex
import shutil
import sys
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from fortattack_cli.console import note
from master.config.config import SETTINGS
from master.config.trust import harmless
from master.master import Callback, Master
from master.rollout.metrics import Metrics
from master.runs.folder import SWEEP_FILE, Run, as_typed
from master.runs.loading import zoo_for
from master.training import Training

_SECONDS_BETWEEN_LINES = 10


class TrainingProgress(Callback):
    """A bar on a terminal. In a log, or beside other runs, a line now and then that starts with `label`."""

    def __init__(self, training: Training, label: str = "") -> None:
        # A game's winner may never change while its teams learn. But rewards that only serve training say little.
        self._shows_returns = training.venue == training.venue.for_judging()
        self._label, self._next_line = label, 0.0
        self._recent: deque[Metrics] = deque(maxlen=20)
        status = TextColumn("{task.description}", markup=False)  # it holds the names of a user's teams
        columns = BarColumn(bar_width=12), TaskProgressColumn(), TimeRemainingColumn(), status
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
        if not played:
            return f"{speed}  no episode has ended yet"
        weights = [metrics["episodes"] for metrics in played]
        wins, returns = (
            {team: fmean([metrics[f"{team}/{name}"] for metrics in played], weights) for team in master.rosters}
            for name in ("win_rate", "return")
        )
        figures = [speed]
        if not self._shows_returns or any(rate != 0.5 for rate in wins.values()):  # or else nobody can win
            figures.append("wins: " + ", ".join(f"{team} {rate:.0%}" for team, rate in wins.items()))
        if self._shows_returns:
            figures.append("returns: " + ", ".join(f"{team} {value:.3g}" for team, value in returns.items()))
        return "  ".join(figures)


def closing_words(training: Training, run: Run | None, pictures: list[Path]) -> str:
    clock = training.master.clock
    verb = "Trained" if training.is_finished else "Stopped after"
    summary = f"{verb} {clock.env_steps:,} steps (to update {clock.update:,}) in {clock.seconds:,.0f} s."
    if run is None:
        return f"{summary} Nothing was saved, because of --test."
    name = shlex.quote(as_typed(run.path))
    command, game = _program("fortattack"), _game_flags(training.venue.settings())
    if not training.is_finished:
        return f"{summary} To go on:\n  {command} train --continue-training --load-dir {name}{game}"
    again = " --overwrite" if (run.path / SWEEP_FILE).exists() else ""
    commands = [
        f"render --load-dir {name} --out replay.html",
        _match(training, name),
        f"sweep {name}{again}",
        f"report {name}",
    ]
    lines = [f"{summary} The run is {run.path}:", *(f"  {path}" for path in (run.checkpoint(), *pictures)), "Next:"]
    lines += [f"  {command} {words}{game}" for words in commands]
    install = "" if find_spec("tensorboard") else f"{_program('pip')} install tensorboard && "
    return "\n".join([*lines, f"  {install}{_program('tensorboard')} --logdir {name}"])


def _match(training: Training, name: str) -> str:
    """Each team that learned is compared with the zoo's player or, where there is none, with a random one."""
    arena, words = training.master.arena, ["match"]
    for team, roster in training.master.rosters.items():
        yardstick = [*zoo_for(team, arena), "bot:random"][0] if roster.players[0].learner else ""
        words += ["--team", shlex.quote(team), name, yardstick]
    return " ".join(filter(None, words)) + " --num-eval-episodes 100" * (not training.venue.in_process)


def _game_flags(game: dict[str, Any]) -> str:
    """What a checkpoint cannot be trusted to say: which game to import, and any argument that could name a file."""
    if game["env_name"] == SETTINGS["env_name"].default:
        return ""
    arguments = game.get("env_args", {})
    entries = [f"{key}={json.dumps(value)}" for key, value in arguments.items() if key not in harmless(arguments)]
    return " " + shlex.join(["--env-name", game["env_name"], *["--env-args"] * bool(entries), *entries])


def _program(name: str) -> str:
    """`make train` does not activate its environment, so a program there has to be named by its path."""
    folder = Path(sys.executable).parent
    if not (folder / "fortattack").exists() or shutil.which("fortattack") == str(folder / "fortattack"):
        return name
    return shlex.quote(str((folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder) / name))
