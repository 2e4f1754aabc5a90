"""The picture of a `Timeline`: each team's curve, with a row of frames above it, or below the last."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from matplotlib.ticker import MaxNLocator

from eval.analysis.measures import Scene
from eval.analysis.timeline.strategies import Strategy, labels
from eval.plots.figures import NARROW, is_narrow, noisy_line, percent_axis, saved_figure
from fortattack.game.drawing import palette
from fortattack.utils.labels import short_names

Point = tuple[int, float]  # an update, and the curve there

# In inches. The frames are placed by hand, since a layout engine would not keep them over their strategies.
_WIDTH, _FRAME, _CURVE, _GAP, _CAPTION = 10.0, (1.92, 1.57), 1.45, 0.14, 0.24
_LINK, _TICKS = 0.36, 0.26  # between a team's curve and its frames, and what the last curve's numbers add
_NARROW_COLUMNS = 3  # of frames
_KEY = "Hatched: the strategy changed somewhere between these two checkpoints."
_LABELS = {
    "return": "an agent's return",
    "reward": "reward in a rollout",
    "win_rate": "cross-play wins",
    "score": "cross-play score",
}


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
    width, teams = NARROW - 0.9 if is_narrow() else _WIDTH, dict(zip(curves, short_names(curves, 18), strict=True))
    boxes = {team: _frame_boxes(len(scenes.get(team, ())), width) for team in curves}
    room = {team: max((y + high + _CAPTION + _LINK for _, y, _, high in boxes[team]), default=0) for team in curves}
    top = sum(room.values()) + len(curves) * (_CURVE + _GAP) - _GAP + _TICKS
    key = [_KEY] * any(len(own) > 1 for own in strategies.values())

    with saved_figure(out, width, top, [*key, *conditions]) as figure:
        figure.set_layout_engine("none")
        for team, (updates, values) in curves.items():
            is_above, (colour, ink) = team != last or len(curves) == 1, palette.TEAM_COLOURS[colours[team]]
            bottom = top - room[team] * is_above - _CURVE
            axes = _placed(figure, 0, bottom, width, _CURVE)
            line = noisy_line(axes, updates, values, faint=0.25, color=colour)
            axes.set(xlim=limits, ylabel=f"{teams[team].capitalize()}\n{_LABELS[kind]}")
            axes.yaxis.set_label_coords(-0.78 / width, 0.5)
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            axes.tick_params(labelbottom=team == last)
            axes.tick_params(axis="y", pad=10)  # clear of a number at update 0
            if kind in ("win_rate", "score"):
                percent_axis(axes)
            elif np.isfinite(values).any():
                _zoom(axes, values, np.asarray(line.get_ydata()))
            if team in strategies:
                points = _mark_strategies(axes, np.asarray(line.get_xydata()), strategies[team], colour, ink)
                captions = [f"{name}  ·  {each.span}" for name, each in zip(names[team], strategies[team], strict=True)]
                level = bottom + _CURVE + _LINK if is_above else _CAPTION
                frames = [_placed(figure, x, level + y, *size) for x, y, *size in boxes[team]]
                for frame, scene, caption, point in zip(frames, scenes[team], captions, points, strict=False):
                    _draw_frame(frame, scene, caption, is_above)
                    if not is_narrow():  # where rows of frames would be in the way
                        _link(frame, axes, point, is_above)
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


def _mark_strategies(axes: Axes, line: np.ndarray, strategies: list[Strategy], colour: str, ink: str) -> list[Point]:
    """Shade each stretch, and number its typical checkpoint on the `line` [points, 2]. Returns where those lie."""
    points = [(each.typical, float(np.interp(each.typical, *line.T)) if len(line) else 0.0) for each in strategies]
    badge = {"boxstyle": "circle,pad=0.22", "facecolor": colour, "edgecolor": palette.PAPER}
    for number, (point, each) in enumerate(zip(points, strategies, strict=True), start=1):
        axes.axvspan(each.first, each.last, color=colour, alpha=0.09, linewidth=0, zorder=0)
        axes.text(*point, str(number), bbox=badge, color=ink, ha="center", va="center", weight="bold", size=9)
    # Nothing between two checkpoints was played, so no moment in there can be told from another.
    for before, after in itertools.pairwise(strategies):
        hatching = palette.mix(palette.PAPER, palette.MUTED, 0.4)
        axes.axvspan(before.last, after.first, fill=False, hatch="///", edgecolor=hatching, linewidth=0.9, zorder=0)
    return points


def _frame_boxes(count: int, width: float) -> list[tuple[float, float, float, float]]:
    """The left, bottom, width and height of so many frames: in one row, or in several if the figure is narrow."""
    if not count:
        return []
    columns = min(count, _NARROW_COLUMNS) if is_narrow() else count
    pitch, rows = width / columns, math.ceil(count / columns)
    across = min(_FRAME[0], pitch)
    high = _FRAME[1] * across / _FRAME[0]
    places = (divmod(index, columns) for index in range(count))
    return [((c + 0.5) * pitch - across / 2, (rows - 1 - r) * (high + _CAPTION), across, high) for r, c in places]


def _draw_frame(frame: Axes, scene: Scene, caption: str, is_above: bool) -> None:
    scene.draw(frame)
    frame.set_axis_off()
    height, align = (1.02, "bottom") if is_above else (-0.02, "top")
    look: dict[str, Any] = {"ha": "center", "va": align, "weight": "bold", "size": 8.5 if is_narrow() else 10}
    frame.text(0.5, height, caption, transform=frame.transAxes, **look)


def _link(frame: Axes, curve: Axes, point: Point, is_above: bool) -> None:
    look: dict[str, Any] = {"color": palette.MUTED, "linewidth": 0.7, "alpha": 0.7, "shrinkB": 8}
    frame.figure.add_artist(
        ConnectionPatch((0.5, float(not is_above)), point, frame.transAxes, curve.transData, **look)
    )


def _placed(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
