"""The picture of a `Timeline`: each team's curve, with a row of frames above it, or below the last."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from matplotlib.ticker import MaxNLocator

from eval.analysis.measures import Scene
from eval.analysis.timeline.strategies import Strategy, labels
from eval.plots.figures import noisy_line, percent_axis, saved_figure
from fortattack.game.drawing import palette
from fortattack.utils.labels import short_names

Point = tuple[int, float]  # an update, and the curve there

# In inches. The frames are placed by hand, since a layout engine would not keep them over their strategies.
_WIDTH, _FRAME, _CURVE, _GAP, _CAPTION = 10.0, (1.92, 1.57), 1.45, 0.14, 0.24
_LINK, _TICKS = 0.36, 0.26  # between a team's curve and its frames, and what the last curve's numbers add
_LABELS = {"return": "an agent's return", "reward": "reward in a rollout", "win_rate": "cross-play wins"}


def plot_timeline(
    strategies: dict[str, list[Strategy]],
    scenes: dict[str, list[Scene]],
    kind: str,
    curves: dict[str, tuple[np.ndarray, np.ndarray]],
    conditions: list[str],
    out: Path,
) -> Figure:
    """`curves` has each team's updates and values, which are of one `kind` of the _LABELS."""
    spans = [(each.first, each.last) for own in strategies.values() for each in own]
    ends = np.concatenate([*spans, *(updates for updates, _ in curves.values())])
    limits, names, last = (np.nanmin(ends), np.nanmax(ends)), labels(strategies), list(curves)[-1]
    colours = dict(zip(curves, palette.team_colours(list(curves)), strict=True))
    room = {team: (_FRAME[1] + _CAPTION + _LINK) * bool(scenes.get(team)) for team in curves}
    top = sum(room.values()) + len(curves) * (_CURVE + _GAP) - _GAP + _TICKS

    with saved_figure(out, _WIDTH, top, conditions) as figure:
        figure.set_layout_engine("none")
        for team, (updates, values) in curves.items():
            is_above, (colour, ink) = team != last or len(curves) == 1, palette.TEAM_COLOURS[colours[team]]
            bottom = top - room[team] * is_above - _CURVE
            axes = _placed(figure, 0, bottom, _WIDTH, _CURVE)
            line = noisy_line(axes, updates, values, faint=0.25, color=colour)
            axes.set(xlim=limits, ylabel=f"{short_names([team], 18)[0].capitalize()}\n{_LABELS[kind]}")
            axes.yaxis.set_label_coords(-0.078, 0.5)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            axes.tick_params(labelbottom=team == last)
            axes.tick_params(axis="y", pad=10)  # clear of a number at update 0
            if kind == "win_rate":
                percent_axis(axes)
            elif np.isfinite(values).any():
                _zoom(axes, values, np.asarray(line.get_ydata()))
            if team in strategies:
                points = _mark_strategies(axes, np.asarray(line.get_xydata()), strategies[team], colour, ink, limits)
                captions = [f"{name}  ·  {each.span}" for name, each in zip(names[team], strategies[team], strict=True)]
                level = bottom + _CURVE + _LINK if is_above else _CAPTION
                _add_frames(figure, axes, list(zip(scenes[team], captions, points, strict=False)), level, is_above)
            top = bottom - _GAP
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


def _mark_strategies(
    axes: Axes, line: np.ndarray, strategies: list[Strategy], colour: str, ink: str, limits: tuple[float, float]
) -> list[Point]:
    """Shade each stretch, and number its typical checkpoint on the `line` [points, 2]. Returns where those lie."""
    # A change lies somewhere between two checkpoints, so it is drawn halfway.
    cuts = [(before.last + after.first) / 2 for before, after in itertools.pairwise(strategies)]
    points = [(each.typical, float(np.interp(each.typical, *line.T)) if len(line) else 0.0) for each in strategies]
    badge = {"boxstyle": "circle,pad=0.22", "facecolor": colour, "edgecolor": palette.PAPER}
    for index, (point, edges) in enumerate(zip(points, itertools.pairwise([limits[0], *cuts, limits[1]]), strict=True)):
        axes.axvspan(*edges, color=colour, alpha=0.1 if index % 2 else 0.03, linewidth=0, zorder=0)
        axes.text(*point, str(index + 1), bbox=badge, color=ink, ha="center", va="center", weight="bold", size=9)
    for cut in cuts:
        axes.axvline(cut, color=palette.MUTED, linewidth=0.9, linestyle=(0, (3, 2)))
    return points


def _add_frames(figure: Figure, curve: Axes, row: list[tuple[Scene, str, Point]], level: float, is_above: bool) -> None:
    """A row of scenes from `level` up, each with its caption and a line to its point on the `curve`."""
    for index, (scene, caption, point) in enumerate(row):
        pitch = _WIDTH / len(row)
        width = min(_FRAME[0], pitch)
        frame = _placed(figure, (index + 0.5) * pitch - width / 2, level, width, _FRAME[1])
        scene.draw(frame)
        frame.set_axis_off()
        height, align = (1.02, "bottom") if is_above else (-0.02, "top")
        frame.text(0.5, height, caption, transform=frame.transAxes, ha="center", va=align, weight="bold", size=10)
        look: dict[str, Any] = {"color": palette.MUTED, "linewidth": 0.7, "alpha": 0.7, "shrinkB": 8}
        figure.add_artist(ConnectionPatch((0.5, float(not is_above)), point, frame.transAxes, curve.transData, **look))


def _placed(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
