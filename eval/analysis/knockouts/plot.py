"""The picture of `KnockOuts`: a row of two panels for each player."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from eval.analysis.knockouts.effects import Effect
from eval.analysis.knockouts.hiding import KINDS
from eval.plots.figures import NARROW, heading, is_narrow, saved_figure
from eval.scoring.records import Record
from eval.scoring.statistics import Interval
from fortattack.envs.entities import OPPONENTS, TEAMMATES
from fortattack.game.drawing import palette
from fortattack.utils.labels import short_names

_COLOURS = {OPPONENTS: palette.OPPONENT, TEAMMATES: palette.TEAMMATE}
_MOVE_LABEL = "change in action probabilities\n(total variation on the same states)"
_HOLLOW = "\n(hollow where the 95% interval holds 0)"
_HEADING = 1.3  # rows kept for a side's name


def plot_knock_outs(found: Sequence[Effect], conditions: list[str], out: Path) -> Figure:
    """Where nobody wins or loses, as when one team plays alone, returns take the place of win rates."""
    players = [list(group) for _, group in itertools.groupby(found, lambda each: (each.team, each.player))]
    overall = Record.pooled(record for each in found for record in (each.intact, each.knocked_out))
    by_score = not overall.is_all_draws
    most_varied = max([0.1, *(each.variation_ci[1] for each in found if each.variation_ci)])
    ends = [0.03, -0.03, *(end for each in found for end in _change(each, by_score)[1])]
    margin = 0.15 * (max(ends) - min(ends))
    heights = [0.9 + (2.2 if is_narrow() else 1.6) * len({each.side for each in effects}) for effects in players]
    width, shape = (NARROW, (2, 1)) if is_narrow() else (10.5, (1, 2))
    with saved_figure(out, width, shape[0] * sum(heights), conditions) as figure:
        rows = figure.subfigures(len(players), squeeze=False, hspace=0.06, height_ratios=heights)[:, 0]
        names = short_names([each[0].player for each in players], 44)
        for row, effects, name in zip(rows, players, names, strict=True):
            first = effects[0]
            result = f"{first.intact.in_words()} of" if by_score else f"earns {first.intact_return:.3g} in"
            title = f"{first.team.capitalize()}: {name} {result} {first.episodes:,} episodes"
            heading(row, title)
            moves, wins = row.subplots(*shape, sharey=True, gridspec_kw={"wspace": 0.06})
            _draw(moves, wins, effects, by_score)
            moves.set(xlim=(0, 1.15 * most_varied), xlabel=_MOVE_LABEL)
            changed = f"{overall.score_name}, in points" if by_score else "an agent's return"
            wins.set(xlim=(min(ends) - margin, max(ends) + margin), xlabel=f"change in {changed}{_HOLLOW}")
            wins.xaxis.set_major_formatter(FuncFormatter(lambda change, _: _signed(change, by_score, 1)))
    return figure


def _change(effect: Effect, by_score: bool) -> tuple[float, Interval]:
    if by_score:
        return effect.score_change, effect.score_change_ci
    return effect.return_change, effect.return_change_ci or (effect.return_change, effect.return_change)


def _draw(moves: Axes, wins: Axes, effects: Sequence[Effect], by_score: bool) -> None:
    ticks, y, gap = {}, -_HEADING, "\n" if is_narrow() else " "
    for side, own in itertools.groupby(effects, lambda each: each.side):
        y, colour = y + _HEADING, _COLOURS[side]
        ticks[y] = side.capitalize(), colour, "bold"
        for each in own:
            y += 1
            weighed = "" if each.weight is None else f"{gap}(weight {each.weight:.2f})"
            ticks[y] = KINDS[each.kind] + weighed, palette.INK, "normal"
            if each.variation is None or each.variation_ci is None:
                _label(moves, "never two in sight", 0, y)
            else:
                moves.barh(y, each.variation, 0.68, color=colour, alpha=0.85)
                moves.plot(each.variation_ci, (y, y), color=palette.INK, linewidth=1.2)
                _label(moves, f"{each.variation:.2f}", each.variation_ci[1], y)
            _dot(wins, *_change(each, by_score), y, colour, by_score)
    moves.set_yticks(list(ticks), [text for text, *_ in ticks.values()])
    moves.set_ylim(y + 0.7, -0.5)
    wins.axvline(0, color=palette.MUTED, linewidth=1)
    for axes in (moves, wins):
        for label, (_, colour, weight) in zip(axes.get_yticklabels(), ticks.values(), strict=False):
            label.set(color=colour, weight=weight)
        axes.xaxis.label.set(**{"x": 1, "ha": "right"} if is_narrow() else {})
        axes.grid(False)
        axes.grid(True, axis="x")


def _dot(axes: Axes, change: float, interval: Interval, y: float, colour: str, by_score: bool) -> None:
    """Hollow, if its interval allows no change."""
    fill = palette.PAPER if interval[0] <= 0 <= interval[1] else colour
    axes.plot(interval, (y, y), color=colour, linewidth=2)
    axes.plot(change, y, "o", color=colour, markerfacecolor=fill, markersize=7, markeredgewidth=1.5)
    _label(axes, _signed(change, by_score, 0), interval[change > 0], y, left=change <= 0)


def _label(axes: Axes, text: str, x: float, y: float, left: bool = False) -> None:
    look = {"ha": "right" if left else "left", "va": "center", "color": palette.MUTED, "size": 9.5}
    axes.annotate(text, (x, y), (-6 if left else 6, 0), textcoords="offset points", **look)  # type: ignore[arg-type]


def _signed(change: float, by_score: bool, digits: int) -> str:
    """A score's change in points, rounded to `digits`, or a return's to three figures."""
    shown = round(100 * change, digits) if by_score else float(f"{change:.3g}")
    return f"{shown:+g}".replace("-", "−") if abs(shown) > 1e-9 else "0"
