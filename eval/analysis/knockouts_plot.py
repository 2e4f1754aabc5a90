"""The picture of `KnockOuts`: a row of two panels for each player."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from eval.analysis.hiding import KINDS, OPPONENTS, SIDES, TEAMMATES
from eval.analysis.knockouts import Effect, KnockOuts
from eval.plots.figures import saved_figure, short_names
from eval.scoring.statistics import Interval
from fortattack.game.drawing import palette

_COLOURS = {OPPONENTS: palette.OPPONENT, TEAMMATES: palette.TEAMMATE}
_MOVE_LABEL = "change in action probabilities\n(total variation on the same states)"
_WIN_LABEL = "change in win rate, in points\n(hollow where the 95% interval holds 0)"
_HEADING = 1.3  # rows kept for a side's name


def plot_knock_outs(found: KnockOuts, out: Path) -> Figure:
    players = [list(group) for _, group in itertools.groupby(found.effects, lambda each: (each.team, each.player))]
    most_varied = max([0.1, *(each.variation_ci[1] for each in found.effects if each.variation_ci)])
    ends = [0.03, -0.03, *(end for each in found.effects for end in each.win_change_ci)]
    margin = 0.15 * (max(ends) - min(ends))
    with saved_figure(out, 10.5, 4.1 * len(players)) as figure:
        rows = figure.subfigures(len(players), squeeze=False, hspace=0.06)[:, 0]
        names = short_names([each[0].player for each in players], 44)
        for row, effects, name in zip(rows, players, names, strict=True):
            first = effects[0]
            title = f"{first.team.capitalize()}: {name} wins {first.intact_win:.0%} of {first.episodes:,} episodes"
            row.suptitle(title, x=0.005, ha="left", size=13, weight="bold")
            moves, wins = row.subplots(1, 2, sharey=True, gridspec_kw={"wspace": 0.06})
            _draw(moves, wins, effects)
            moves.set(xlim=(0, 1.15 * most_varied), xlabel=_MOVE_LABEL)
            wins.set(xlim=(min(ends) - margin, max(ends) + margin), xlabel=_WIN_LABEL)
            wins.xaxis.set_major_formatter(FuncFormatter(lambda change, _: _points(change)))
    return figure


def _draw(moves: Axes, wins: Axes, effects: Sequence[Effect]) -> None:
    ticks = {}
    for block, side in enumerate(SIDES):
        top, colour = block * (len(KINDS) + _HEADING), _COLOURS[side]
        ticks[top] = side.capitalize(), colour, "bold"
        for each in (each for each in effects if each.side == side):
            y = top + 1 + list(KINDS).index(each.kind)
            weighed = "" if each.weight is None else f" (weight {each.weight:.2f})"
            ticks[y] = KINDS[each.kind] + weighed, palette.INK, "normal"
            if each.variation is None or each.variation_ci is None:
                _label(moves, "never two in sight", 0, y)
            else:
                moves.barh(y, each.variation, 0.68, color=colour, alpha=0.85)
                moves.plot(each.variation_ci, (y, y), color=palette.INK, linewidth=1.2)
                _label(moves, f"{each.variation:.2f}", each.variation_ci[1], y)
            _dot(wins, each.win_change, each.win_change_ci, y, colour)
    moves.set_yticks(list(ticks), [text for text, *_ in ticks.values()])
    for label, (_, colour, weight) in zip(moves.get_yticklabels(), ticks.values(), strict=True):
        label.set(color=colour, weight=weight)
    moves.set_ylim(2 * len(KINDS) + _HEADING + 0.7, -0.5)
    wins.axvline(0, color=palette.MUTED, linewidth=1)
    for axes in (moves, wins):
        axes.grid(False)
        axes.grid(True, axis="x")


def _dot(axes: Axes, change: float, interval: Interval, y: float, colour: str) -> None:
    """Hollow, if its interval allows no change."""
    fill = palette.PAPER if interval[0] <= 0 <= interval[1] else colour
    axes.plot(interval, (y, y), color=colour, linewidth=2)
    axes.plot(change, y, "o", color=colour, markerfacecolor=fill, markersize=7, markeredgewidth=1.5)
    _label(axes, _points(change, 0), interval[change > 0], y, left=change <= 0)


def _label(axes: Axes, text: str, x: float, y: float, left: bool = False) -> None:
    look = {"ha": "right" if left else "left", "va": "center", "color": palette.MUTED, "size": 9.5}
    axes.annotate(text, (x, y), (-6 if left else 6, 0), textcoords="offset points", **look)  # type: ignore[arg-type]


def _points(change: float, digits: int = 1) -> str:
    points = round(100 * change, digits)
    return f"{points:+g}".replace("-", "−") if points else "0"
