"""The picture of a `Timeline`: for each team, a frame of each strategy above its curve."""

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
from eval.plots.bands import Band, draw_bands
from eval.plots.figures import is_narrow, percent_axis, saved_figure
from eval.wording import sentence_case
from fortattack.game.drawing import palette
from fortattack.utils.labels import short_names

Box = tuple[float, float, float, float]  # left, bottom, width and height

# In inches. All is placed by hand, since a layout engine would not keep the frames over their strategies.
_WIDTH, _NARROW_WIDTH, _AXIS = 10.5, 3.8, 0.55  # of the figure, and of the numbers left of a curve
_FRAME, _CURVE, _HEADING, _CAPTION, _TICKS = (1.92, 1.57), 1.45, 0.36, 0.26, 0.4
_BADGE, _LINK = 0.26, 0.2  # across a strategy's number, and from there to its frame
_NARROW_COLUMNS = 2  # of frames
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
    curves: dict[str, Band],
    conditions: list[str],
    out: Path,
) -> Figure:
    """Each team's curve is by update, and of one `kind` of the _LABELS."""
    spans = [(each.first, each.last) for own in strategies.values() for each in own]
    ends = np.concatenate([*spans, *(curve.x for curve in curves.values())])
    names, width = labels(strategies), _NARROW_WIDTH if is_narrow() else _WIDTH
    boxes = {team: _frame_boxes(len(scenes.get(team, ())), width) for team in curves}
    room = {team: max((y + high + _CAPTION for _, y, _, high in boxes[team]), default=0) for team in curves}
    link = 0 if is_narrow() or not any(boxes.values()) else _LINK  # rows of frames would be in a link's way
    rest = _HEADING + link + 1.5 * _BADGE + _CURVE + _TICKS
    top = sum(room.values()) + len(curves) * rest
    has_changes = any(len(own) > 1 for own in strategies.values())
    notes = [_KEY, *conditions] if has_changes else conditions

    with saved_figure(out, width, top, notes) as figure:
        figure.set_layout_engine("none")
        for (team, curve), title, colour_name in zip(
            curves.items(), short_names(curves, 14), palette.team_colours(list(curves)), strict=True
        ):
            colour, ink = palette.TEAM_COLOURS[colour_name]
            heading = f"{sentence_case(title)}: {_LABELS[kind]}"
            figure.text(0, (top - 0.05) / figure.get_figheight(), heading, va="top", size=12, weight="bold")
            floor, top = top - _HEADING - room[team], top - room[team] - rest
            axes = _placed(figure, (_AXIS, top + _TICKS, width - _AXIS - _BADGE / 2, _CURVE))
            _draw_curve(axes, curve, kind, colour, (ends.min(), ends.max()))
            if team not in strategies:
                continue
            badges = _mark_strategies(axes, strategies[team], colour, ink)
            for (x, y, *size), scene, name, strategy, badge in zip(
                boxes[team], scenes.get(team, ()), names[team], strategies[team], badges, strict=False
            ):
                frame = _placed(figure, (x, floor + y, size[0], size[1]))
                _draw_frame(frame, scene, f"{name}  ·  {strategy.span}")
                if link:
                    look: dict[str, Any] = {"color": palette.MUTED, "linewidth": 0.7, "alpha": 0.7, "shrinkB": 8}
                    figure.add_artist(ConnectionPatch((0.5, 0), badge, frame.transAxes, axes.transAxes, **look))
        if out.suffix.lower() == ".pdf":  # keep every pixel of the frames, for those who zoom in
            for image in itertools.chain(*(each.images for each in figure.axes)):
                image.set_interpolation("none")
    return figure


def _draw_curve(axes: Axes, curve: Band, kind: str, colour: str, limits: tuple[float, float]) -> None:
    draw_bands(axes, [curve], [{"color": colour}], "")
    axes.set_xlim(limits)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.annotate(
        "update", (0, 0), (-8, -7), "axes fraction", "offset points", ha="right", va="top", color=palette.MUTED
    )
    if kind in ("win_rate", "score"):
        percent_axis(axes)
        return
    # A few wild updates, as at the start, must not flatten the curve.
    shown = np.concatenate([np.quantile(curve.unsmoothed, [0.005, 0.995]), curve.mean])
    if margin := 0.12 * np.ptp(shown):
        axes.set_ylim(shown.min() - margin, shown.max() + margin)


def _mark_strategies(axes: Axes, strategies: list[Strategy], colour: str, ink: str) -> list[tuple[float, float]]:
    """Shade each stretch, and number its typical checkpoint. Returns where the numbers are, as shares of the axes.

    They stand above the axes and not on the curve, which may have no value there: nothing is logged at update 0.
    """
    (low, high), inches = axes.get_xlim(), axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi
    places = _spread_out([(each.typical - low) / (high - low) for each in strategies], _BADGE / inches)
    badges = [(place, 1 + 0.9 * _BADGE / _CURVE) for place in places]
    circle = {"boxstyle": "circle,pad=0.2", "facecolor": colour, "edgecolor": palette.PAPER}
    look: dict[str, Any] = {"bbox": circle, "color": ink, "ha": "center", "va": "center", "weight": "bold", "size": 10}
    stem = {"arrowstyle": "-", "color": colour, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
    for number, (badge, each) in enumerate(zip(badges, strategies, strict=True), start=1):
        axes.axvspan(each.first, each.last, color=colour, alpha=0.09, linewidth=0, zorder=0)
        axes.axvline(each.typical, color=colour, linewidth=0.8, clip_on=False)
        where = axes.get_xaxis_transform(), axes.transAxes
        axes.annotate(str(number), (each.typical, 1), badge, *where, stem, annotation_clip=False, **look)
    # Nothing between two checkpoints was played, so no moment in there can be told from another.
    for before, after in itertools.pairwise(strategies):
        hatching = palette.mix(palette.PAPER, palette.MUTED, 0.4)
        axes.axvspan(before.last, after.first, fill=False, hatch="///", edgecolor=hatching, linewidth=0.9, zorder=0)
    return badges


def _spread_out(places: list[float], gap: float) -> list[float]:
    """Move rising `places`, from 0 to 1, until they are at least `gap` apart."""
    places = list(itertools.accumulate(places, lambda before, place: max(place, before + gap)))
    return [min(place, 1 - gap * (len(places) - 1 - index)) for index, place in enumerate(places)]


def _frame_boxes(count: int, width: float) -> list[Box]:
    """So many frames: in one row, or in several if the figure is narrow."""
    if not count:
        return []
    columns = min(count, _NARROW_COLUMNS) if is_narrow() else count
    pitch, rows = width / columns, math.ceil(count / columns)
    across = min(_FRAME[0], pitch - 0.04)
    high = _FRAME[1] * across / _FRAME[0]
    places = (divmod(index, columns) for index in range(count))
    return [((c + 0.5) * pitch - across / 2, (rows - 1 - r) * (high + _CAPTION), across, high) for r, c in places]


def _draw_frame(frame: Axes, scene: Scene, caption: str) -> None:
    scene.draw(frame)
    frame.set_axis_off()
    frame.text(0.5, 1.02, caption, transform=frame.transAxes, ha="center", va="bottom", weight="bold", size=10)


def _placed(figure: Figure, box: Box) -> Axes:
    (left, bottom, width, height), (across, up) = box, figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
