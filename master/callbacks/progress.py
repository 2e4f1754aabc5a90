"""How far a training has come, and how its teams are doing."""

import sys
from collections import deque
from collections.abc import Callable
from statistics import fmean

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from fortattack.envs.arena import Venue
from master.master import Callback, Master
from master.rollout.metrics import Metrics

_SECONDS_BETWEEN_LINES, _REDRAWS_A_SECOND, _BAR_WIDTH = 10, 4, 12


class TrainingProgress(Callback):
    """A bar in a terminal or a notebook. Elsewhere, or beside other runs, `log` gets a line now and then.

    Each line starts with `label`, which says that there are other runs.
    """

    def __init__(self, venue: Venue, log: Callable[[str], None] | None = None, label: str = "") -> None:
        # A game's winner may never change while its teams learn. But rewards that only serve training say little.
        self._shows_returns = venue == venue.for_judging()
        self._log, self._label, self._next_line, self._drawn = log, label, 0.0, 0
        self._recent: deque[Metrics] = deque(maxlen=20)
        self._held_out = ""
        status = TextColumn("{task.description}", markup=False)  # it holds the names of a user's teams
        columns = BarColumn(bar_width=_BAR_WIDTH), TaskProgressColumn(), TimeRemainingColumn(), status
        console = Console(stderr=True)
        self._in_notebook = console.is_jupyter  # where rich's bar would need ipywidgets
        shown = sys.stderr.isatty() and not (label or self._in_notebook)
        self._bar = Progress(*columns, console=console, refresh_per_second=_REDRAWS_A_SECOND) if shown else None

    def on_start(self, master: Master) -> None:
        self._recent.append({"env_steps": master.clock.env_steps, "seconds": master.clock.seconds, "episodes": 0})
        if self._bar:
            self._task = self._bar.add_task("starting (the first run compiles its kernels)", total=1)
            self._bar.start()

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if (last := self._recent[-1]).get("stage", metrics.get("stage")) != metrics.get("stage"):
            self._say(f"{self._label}Stage {last['stage']} ended at {last['env_steps']:,} steps.  {self._held_out}")
            self._held_out = ""  # which was of another game
        self._recent.append(metrics)
        self._held_out = _describe_held_out(metrics, list(master.rosters)) or self._held_out
        done, is_due = metrics["progress"], metrics["seconds"] >= self._next_line or metrics["progress"] == 1
        if self._bar:
            self._bar.update(self._task, completed=done, description=self._status(master))
        elif is_due and self._in_notebook:
            self._next_line = metrics["seconds"] + 1 / _REDRAWS_A_SECOND
            line = f"{'█' * round(done * _BAR_WIDTH):░<{_BAR_WIDTH}} {done:4.0%}  {self._status(master)}"
            print(f"\r{line:{self._drawn}}", end="", flush=True)
            self._drawn = len(line)
        elif is_due and self._log:
            self._next_line = metrics["seconds"] + _SECONDS_BETWEEN_LINES
            self._log(f"{self._label}{done:4.0%}  update {master.clock.update}  {self._status(master)}")

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        if self._drawn:
            print()

    def _say(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(line.rstrip(), markup=False, highlight=False)
        elif self._log:
            self._log(line.rstrip())

    def _status(self, master: Master) -> str:
        first, last = self._recent[0], self._recent[-1]
        speed = f"{(last['env_steps'] - first['env_steps']) / (last['seconds'] - first['seconds']):,.0f} steps/s"
        played = [metrics for metrics in self._recent if metrics["episodes"]]
        if not played:
            return f"{speed}  no episode has ended yet"
        weights = [metrics["episodes"] for metrics in played]
        wins, draws, returns = (
            {team: fmean([metrics[f"{team}/{name}"] for metrics in played], weights) for team in master.rosters}
            for name in ("win_rate", "draw_rate", "return")
        )
        figures = [speed, self._held_out] if self._held_out else [speed]
        if "stage" in last:
            figures.insert(0, f"stage {last['stage']}")
        if not self._shows_returns or min(draws.values()) < 1:  # or else nobody can win
            figures.append(describe_results(wins, draws))
        if self._shows_returns:
            figures.append("returns: " + ", ".join(f"{team} {value:.3g}" for team, value in returns.items()))
        return "  ".join(figures)


def _describe_held_out(metrics: Metrics, teams: list[str]) -> str:
    """The scores of this update's held-out matches, or the returns where they have no winners. Or nothing."""
    judged = [team for team in teams if f"{team}/held_out" in metrics]
    if not judged:
        return ""
    if all(metrics.get(f"{team}/held_out_draw_rate") == 1 and f"{team}/held_out_return" in metrics for team in judged):
        return "held-out returns: " + ", ".join(f"{team} {metrics[f'{team}/held_out_return']:.3g}" for team in judged)
    name = "return" if len(teams) == 1 else "score"
    return f"held-out {name}: " + ", ".join(f"{team} {metrics[f'{team}/held_out']:.3g}" for team in judged)


def describe_results(wins: dict[str, float], draws: dict[str, float]) -> str:
    """Such as "wins: red 8%, blue 26%  draws: 66%", from each team's shares of the episodes."""

    def by_team(shares: dict[str, float]) -> str:
        return ", ".join(f"{team} {share:.0%}" for team, share in shares.items())

    most = max(draws.values())
    if not most:
        return f"wins: {by_team(wins)}"
    drawn = f"{most:.0%}" if min(draws.values()) == most else by_team(draws)
    return f"wins: {by_team(wins)}  draws: {drawn}"
