"""One training curve from several seeds: their mean, in a band from the lowest to the highest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from eval.plots.curves import outline, smooth
from eval.plots.figures import percent_axis, saved_figure
from fortattack.utils.labels import short_names

_POINTS = 200  # on which the seeds are compared, since they need not have logged at the same steps


@dataclass(frozen=True, eq=False)
class Band:
    """Each is [points]."""

    x: np.ndarray
    runs: np.ndarray  # how many had got this far
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    unsmoothed: np.ndarray  # NaN, unless there is just one run

    @classmethod
    def of_one_run(cls, x: np.ndarray, smoothed: np.ndarray, unsmoothed: np.ndarray) -> "Band":
        return cls(x, np.ones(len(x)), smoothed, smoothed, smoothed, unsmoothed)

    def outlined(self) -> "Band":
        """With only the points that it takes to draw it."""
        kept = np.union1d(outline(self.mean), outline(self.unsmoothed))
        return Band(*(values[kept] for values in vars(self).values()))

    def rows(self, x_name: str) -> list[dict[str, float]]:
        names = [x_name if name == "x" else name for name in vars(self)]
        return [dict(zip(names, row, strict=True)) for row in np.column_stack(list(vars(self).values())).tolist()]


def band_of(histories: Sequence[Mapping[str, np.ndarray]], x_name: str, name: str, holds: bool = False) -> Band | None:
    """Each run's curve is smoothed first. None if no run has it. If it `holds`, a run that has ended keeps its last
    value, so that the mean does not jump to that of the slowest.
    """
    curves = []
    for history in (history for history in histories if name in history):
        if (known := np.isfinite(history[x_name]) & np.isfinite(history[name])).any():
            weights = np.fmax(history["episodes"][known], 1) if "episodes" in history else None
            curves.append((history[x_name][known], history[name][known], smooth(history[name][known], weights)))
    if not curves:
        return None
    if len(curves) == 1:
        x, raw, smoothed = curves[0]
        return Band.of_one_run(x, smoothed, raw)
    grid = np.unique(np.concatenate([x for x, *_ in curves]))
    grid = grid if len(grid) <= _POINTS else np.linspace(grid[0], grid[-1], _POINTS)
    lines = np.array(
        [np.interp(grid, x, smoothed, left=np.nan, right=None if holds else np.nan) for x, _, smoothed in curves]
    )
    runs = np.isfinite(lines).sum(axis=0)
    grid, lines, runs = grid[runs > 0], lines[:, runs > 0], runs[runs > 0]
    return Band(grid, runs, np.nanmean(lines, 0), np.nanmin(lines, 0), np.nanmax(lines, 0), np.full(len(grid), np.nan))


def draw_bands(axes: Axes, bands: Iterable[Band], looks: Sequence[dict], x_label: str) -> list[Line2D]:
    lines = []
    for band, look in zip(map(Band.outlined, bands), looks, strict=True):
        axes.plot(band.x, band.unsmoothed, color=look["color"], linewidth=0.6, alpha=0.22)
        if band.runs.max() > 1:
            axes.fill_between(band.x, band.low, band.high, color=look["color"], alpha=0.22, linewidth=0)
        axes.plot(band.x, band.mean, linewidth=0.9, color=look["color"])  # shows alone where some seeds had stopped
        whole = np.where(band.runs == band.runs.max(), band.mean, np.nan)
        lines += axes.plot(band.x, whole, linewidth=2, marker="o" if len(band.x) <= 12 else "", markersize=4, **look)
    axes.set_xlabel(x_label)
    axes.set_xlim(left=0)
    if axes.get_xlim()[1] > 1000:  # or half a second would read 500m
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return lines


def plot_bands(
    bands: Mapping[str, Band], looks: Sequence[dict], title: str, x_label: str, is_share: bool, out: Path
) -> Figure:
    with saved_figure(out, 5.2, 3.1) as figure:
        axes = figure.subplots()
        lines = draw_bands(axes, bands.values(), looks, x_label)
        if is_share:
            percent_axis(axes)
        axes.set_title(short_names([title], 42)[0])
        if any(bands):
            figure.legend(lines, short_names(list(bands), 24), loc="outside lower center", ncols=2)
    return figure
