"""The look that all plots share, and how they are saved."""

import functools
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from eval.plots.curves import outline, smooth
from fortattack.game.drawing import palette
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write, expanded
from fortattack.utils.outputs import Outputs

NARROW = 4.7  # inches across, at which a figure's type can be read on a phone
COLUMN = 3.2  # inches across, which fit one column of a two-column paper
_IS_NARROW = ContextVar("is_narrow", default=False)
_LETTERS_PER_INCH = 14
_FALLBACK_FONTS = "Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei"
_DASHES = ("-", "--", ":", "-.")
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # players are named by users, and a name may hold dollar signs
    "text.color": palette.INK,
    "font.size": 10.5,
    "axes.titlesize": 12.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 10,
    "axes.labelcolor": palette.MUTED,
    "axes.edgecolor": palette.MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": palette.FAINT,
    "xtick.color": palette.MUTED,
    "ytick.color": palette.MUTED,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse matplotlib's default, Type 3
}
_IN_PRINT: dict[str, Any] = {"font.size": 8} | dict.fromkeys(
    ("axes.labelcolor", "xtick.color", "ytick.color"), palette.INK
)


def check_plot_path(out: Path) -> None:
    """Refuse a path that a plot could not be saved to."""
    if out.suffix.lower() not in (".png", ".pdf", ".svg") or out.is_dir():
        raise InputError(f"cannot save a plot as {out}: name a file that ends in .png, .pdf or .svg")


@contextmanager
def plot_file(out: str | Path, outputs: Outputs) -> Iterator[Path]:
    """Yield the path to draw a plot to, for a file that a user has named."""
    path = expanded(out)
    check_plot_path(path)
    outputs.check(path)
    with outputs.write(path) as draft:
        yield draft


@contextmanager
def saved_figure(
    out: Path, width: float, height: float, conditions: Sequence[str] = (), in_print: bool = False
) -> Iterator[Figure]:
    """Yield an empty figure of this many inches, and save it to `out` once it is drawn, with `conditions` below.

    `in_print`, it has a paper's small type and no margin.
    """
    check_plot_path(out)
    styles: list[Any] = ["default", _STYLE, _IN_PRINT if in_print else {}, {"font.family": _fonts()}]
    with style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # no font here has it, and a box shows as much
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        # The layout is most of a plot's cost, and saving would do it twice.
        if figure.axes and (engine := figure.get_layout_engine()):
            engine.execute(figure)
            figure.set_layout_engine(None)
        if conditions and not is_narrow():  # they would widen it and shrink its type, and its page states them
            _write_below(figure, conditions)
        with atomic_write(out) as draft:
            dpi, margin = (300, 0.02) if in_print else (150, 0.2)
            figure.savefig(draft, dpi=dpi, bbox_inches=figure.get_tightbbox().padded(margin))


@contextmanager
def narrow_figures() -> Iterator[None]:
    """Within this, plots that would be wider than NARROW stack their parts instead."""
    token = _IS_NARROW.set(True)
    try:
        yield
    finally:
        _IS_NARROW.reset(token)


def is_narrow() -> bool:
    return _IS_NARROW.get()


@functools.cache
def _fonts() -> list[str]:
    """Matplotlib's own, and then any that are installed for the scripts that it lacks, in which a run may be named."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]


def _write_below(figure: Figure, lines: Sequence[str]) -> None:
    """Under all that is drawn, and about as wide. The saved picture grows to hold it."""
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    text = "\n".join(textwrap.fill(line, max(60, round(_LETTERS_PER_INCH * drawn.width))) for line in lines)
    figure.text(drawn.x0 / width, (drawn.y0 - 0.15) / height, text, va="top", size=9, color=palette.MUTED)


def series_style(index: int) -> dict[str, Any]:
    """A colour for each line, and a new kind of dash each time that the colours run out."""
    lap, colour = divmod(index, len(palette.SERIES))
    return {"color": palette.SERIES[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def noisy_line(
    axes: Axes, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, faint: float = 0.2, **look: Any
) -> Line2D:
    """A smoothed line over a faint raw one. Missing points are bridged, and a few points are each marked."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y, weights = x[known], y[known], None if weights is None else weights[known]
    axes.plot(*thinned(x, y), color=look["color"], linewidth=0.7, alpha=faint, zorder=1.8)
    look = {"linewidth": 2, "marker": "o" if len(x) <= 12 else "", "markersize": 4.5} | look
    return axes.plot(*thinned(x, smooth(y, weights)), **look)[0]


def thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `outline` of a line, so that a figure's file does not grow with the run."""
    kept = outline(y)
    return x[kept], y[kept]


def heading(row: Figure | SubFigure, text: str) -> None:
    row.suptitle(textwrap.fill(text, 42) if is_narrow() else text, x=0.005, ha="left", size=13, weight="bold")


def percent_axis(axes: Axes) -> None:
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def side_legend(axes: Axes, lines: Sequence[Line2D], names: Sequence[str], title: str) -> None:
    place = (0, -0.16) if is_narrow() else (1.01, 1)
    axes.legend(lines, names, title=title, loc="upper left", bbox_to_anchor=place, alignment="left")
