"""The picture of a `Timeline`: the guards' frames, their curve, the attackers' curve, and their frames."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from matplotlib.ticker import MaxNLocator

from eval.analysis.history import read_history
from eval.analysis.scenes import Scene
from eval.analysis.strategies import Strategy
from eval.analysis.timeline import Timeline
from eval.plots.figures import check_plot_path, noisy_line, percent_axis, saved_figure
from fortattack.game.drawing import palette
from fortattack.game.drawing.field import View, draw_field
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS, X, Y
from fortattack.utils.errors import InputError
from master.runs.folder import Run

# In inches. The frames are placed by hand, since a layout engine would not keep them over their strategies.
_WIDTH, _FRAME, _CURVE, _GAP, _CAPTION = 10.0, (1.92, 1.57), 1.45, 0.14, 0.24
_LINKS = {GUARDS: 0.36, ATTACKERS: 0.62}  # between a team's curve and its frames
_LABELS = {"return": "an agent's return", "reward": "reward in a rollout", "win_rate": "cross-play wins"}


def reward_curves(timeline: Timeline) -> tuple[str, dict[str, tuple[np.ndarray, np.ndarray]]]:
    """What is plotted, and each team's updates and values: rewards in training, or else the cross-play's win rates."""
    series = timeline.series
    try:
        history = read_history(Run.find(series.name).path)
    except InputError:
        history = {}
    for kind in ("return", "reward"):
        if all(f"{team}/{kind}" in history for team in TEAMS):
            return kind, {team: (history["update"], history[f"{team}/{kind}"]) for team in TEAMS}
    wins = {GUARDS: timeline.guard_win.mean(axis=1), ATTACKERS: 1 - timeline.guard_win.mean(axis=0)}
    return "win_rate", {team: (np.array(series.updates, float), wins[team]) for team in series.learned}


def plot_timeline(timeline: Timeline, out: Path) -> Figure:
    check_plot_path(out)
    (kind, curves), scenes = reward_curves(timeline), timeline.scenes
    ends = np.concatenate([timeline.series.updates, *(updates for updates, _ in curves.values())])
    limits = np.nanmin(ends), np.nanmax(ends)
    room = {team: (_FRAME[1] + _CAPTION + _LINKS[team]) * (team in scenes) for team in TEAMS}
    height = sum(room.values()) + len(curves) * (_CURVE + _GAP) - _GAP

    with saved_figure(out, _WIDTH, height) as figure:
        figure.set_layout_engine("none")
        for row, (team, (updates, values)) in enumerate(curves.items()):
            bottom = height - room[GUARDS] - _CURVE - row * (_CURVE + _GAP)
            axes = _placed(figure, 0, bottom, _WIDTH, _CURVE)
            line = noisy_line(axes, updates, values, faint=0.25, color=palette.TEAM[team])
            axes.set(xlim=limits, ylabel=f"{team.capitalize()}\n{_LABELS[kind]}")
            axes.yaxis.set_label_coords(-0.06, 0.5)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            axes.tick_params(labelbottom=row == len(curves) - 1)
            axes.tick_params(axis="y", pad=10)  # clear of a number at update 0
            if kind == "win_rate":
                percent_axis(axes)
            elif np.isfinite(values).any():
                _zoom(axes, values, np.asarray(line.get_ydata()))
            if team in scenes:
                _mark_stretches(axes, timeline.strategies[team], limits)
                level = height - _FRAME[1] - _CAPTION if team == GUARDS else _CAPTION
                _add_frames(figure, axes, np.asarray(line.get_xydata()), timeline.strategies[team], scenes[team], level)
        look: dict[str, Any] = {"ha": "right", "va": "top", "color": palette.MUTED}
        axes.annotate("update", (0, 0), (-14, -7), "axes fraction", "offset points", **look)
        if out.suffix.lower() == ".pdf":  # keep every pixel of the frames, for those who zoom in
            for image in itertools.chain(*(each.images for each in figure.axes)):
                image.set_interpolation("none")
    return figure


def _zoom(axes: Axes, values: np.ndarray, smoothed: np.ndarray) -> None:
    """A few wild updates, as at the start, must not flatten the curve."""
    shown = np.concatenate([np.quantile(values[np.isfinite(values)], [0.005, 0.995]), smoothed])
    if margin := 0.12 * np.ptp(shown):
        axes.set_ylim(shown.min() - margin, shown.max() + margin)


def _mark_stretches(axes: Axes, strategies: list[Strategy], limits: tuple[float, float]) -> None:
    """A change lies somewhere between two checkpoints, so it is drawn halfway."""
    cuts = [(before.last + after.first) / 2 for before, after in itertools.pairwise(strategies)]
    edges, colour = [limits[0], *cuts, limits[1]], palette.TEAM[strategies[0].team]
    for index in range(len(strategies)):
        axes.axvspan(*edges[index : index + 2], color=colour, alpha=0.1 if index % 2 else 0.03, linewidth=0, zorder=0)
    for cut in cuts:
        axes.axvline(cut, color=palette.MUTED, linewidth=0.9, linestyle=(0, (3, 2)))


def _add_frames(
    figure: Figure, curve: Axes, line: np.ndarray, strategies: list[Strategy], scenes: list[Scene], level: float
) -> None:
    """A row of frames from `level` up, each tied to its checkpoint on the `line` [points, 2]."""
    team, pitch = strategies[0].team, _WIDTH / len(strategies)
    width, is_above = min(_FRAME[0], pitch), team == GUARDS
    for index, (strategy, scene) in enumerate(zip(strategies, scenes, strict=True)):
        frame = _placed(figure, (index + 0.5) * pitch - width / 2, level, width, _FRAME[1])
        _draw_scene(frame, scene)
        height, align = (1.02, "bottom") if is_above else (-0.01, "top")
        caption = f"{label(team, index)}  ·  {strategy.span}"
        frame.text(0.5, height, caption, transform=frame.transAxes, ha="center", va=align, weight="bold", size=10)

        point = strategy.typical, float(np.interp(strategy.typical, *line.T)) if len(line) else 0.0
        look: dict[str, Any] = {"color": palette.MUTED, "linewidth": 0.7, "alpha": 0.7}
        figure.add_artist(
            ConnectionPatch((0.5, 0.04 if is_above else 1), point, frame.transAxes, curve.transData, shrinkB=8, **look)
        )
        badge = {"boxstyle": "circle,pad=0.22", "facecolor": palette.TEAM[team], "edgecolor": palette.PAPER}
        ink = palette.ON_TEAM[team]
        curve.text(*point, str(index + 1), bbox=badge, color=ink, ha="center", va="center", weight="bold", size=9)


def _draw_scene(axes: Axes, scene: Scene) -> None:
    view = View(scene.rules)
    axes.imshow(draw_field(scene.states[-1].astype(float), scene.num_guards, scene.rules, scene.actions, None))
    for agent, rows in enumerate(scene.states.swapaxes(0, 1)):
        team = GUARDS if agent < scene.num_guards else ATTACKERS
        path = np.array([view.point(row[X], row[Y]) for row in rows])
        path[np.abs(path - path[-1]) < view.radius] = np.nan  # it stops at the agent's rim
        width, alpha = (1.2, 0.85) if team == scene.team else (0.6, 0.4)
        axes.plot(path.real, path.imag, color=palette.TEAM[team], lw=width, alpha=alpha, scalex=False, scaley=False)
    axes.set_axis_off()


def label(team: str, index: int) -> str:
    """G1 for the guards' first strategy."""
    return f"{team[0].upper()}{index + 1}"


def _placed(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
