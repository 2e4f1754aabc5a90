"""Learning curves, sweeps, cross-play maps and exploiters' curves. Each is saved to `out`: PNG, PDF or SVG.

`conditions` are lines to write below a plot, on the game that was played.
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from eval.plots.curves import read_metrics, team_names
from eval.plots.figures import (
    NARROW,
    heading,
    is_narrow,
    noisy_line,
    percent_axis,
    saved_figure,
    series_style,
    side_legend,
    thinned,
)
from eval.scoring.records import Record, figures_of
from eval.scoring.tables import counted
from fortattack.game.drawing import palette
from fortattack.game.rules import TEAMS
from fortattack.utils.errors import InputError
from fortattack.utils.labels import short_names
from fortattack.utils.settings import check_count

Curves = Mapping[str, tuple[np.ndarray, np.ndarray]]  # by an exploiter's start: seconds or steps, and scores

_LEAST_CELL = 0.33  # inches across, to hold a number


def plot_learning_curve(run: Path, out: Path) -> Figure:
    """Each team's wins, draws and return against steps, in training and, where logged, in held-out matches."""
    metrics = read_metrics(run)
    if "env_steps" not in metrics:
        raise InputError(f"{run} has logged no update yet: train for at least one")
    steps, missing = metrics["env_steps"], np.full(len(metrics["env_steps"]), np.nan)
    episodes = np.fmax(metrics.get("episodes", missing), 1)  # an update with more episodes says more
    teams = team_names(metrics)
    panels = _learning_panels(metrics, teams)

    with saved_figure(out, 3.5 + 3.5 * len(panels), 4.2) as figure:
        (row,) = figure.subplots(1, len(panels), sharex=True, squeeze=False, gridspec_kw={"wspace": 0.06})
        legend = {}
        for axes, panel in zip(row, panels, strict=True):
            for team, colour in zip(teams, team_colours(teams), strict=True):
                trained = metrics.get(f"{team}/{panel.trained}", missing)
                legend[team] = noisy_line(axes, steps, trained, episodes, color=colour)
                held_out = metrics.get(f"{team}/{panel.held_out}", missing)
                if (known := np.isfinite(held_out)).any():
                    name = f"{team} against held-out opponents" if len(teams) > 1 else f"{team} in evaluation"
                    look = {"color": colour, "linewidth": 1, "markersize": 5, "mfc": palette.PAPER}
                    legend[name] = axes.plot(*thinned(steps[known], held_out[known]), "D--", **look)[0]
            for end in steps[:-1][np.diff(metrics.get("stage", missing)) > 0]:
                legend["a stage ends"] = axes.axvline(end, color="grey", linestyle=":", linewidth=1)
            if panel.trained != "return":
                percent_axis(axes)
            axes.set(title=panel.title, xlabel="steps")
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if legend:
            figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=min(len(legend), 4))
    return figure


class _Panel(NamedTuple):
    """A panel of a learning curve, and the names of a team's metrics in it."""

    title: str
    trained: str
    held_out: str


def _learning_panels(metrics: Mapping[str, np.ndarray], teams: Sequence[str]) -> list[_Panel]:
    """A game that has only draws gets only the returns. Updates that logged a score alone get a panel for it."""

    def logged(*names: str) -> np.ndarray:
        values = np.concatenate([[], *(metrics.get(f"{team}/{name}", []) for team in teams for name in names)])
        return values[np.isfinite(values)]

    wins, draws = logged("win_rate", "held_out_win_rate"), logged("draw_rate", "held_out_draw_rate")
    panels = []
    if wins.size and not (draws.size and (draws == 1).all()):
        panels.append(_Panel("Win rate", "win_rate", "held_out_win_rate"))
        if draws.any():
            panels.append(_Panel("Draws", "draw_rate", "held_out_draw_rate"))
    if logged("score").size > logged("win_rate").size and (logged("score") != 0.5).any():
        panels.append(_Panel("Score (a draw is half)", "score", "held_out" if len(teams) > 1 else ""))
    return [*panels, _Panel("An agent's mean return", "return", "held_out_return")]


def plot_sweep(
    data: np.ndarray,
    opponents: Sequence[str],
    size: int,
    out: Path,
    first: int = 0,
    teams: Sequence[str] = TEAMS,
    conditions: Sequence[str] = (),
) -> Figure:
    """The mean return of the first of `teams` at each checkpoint, against each opponent and on average.

    `data` is [checkpoints, opponents × episodes, 1 + agents], as in `reward_data_ensemble.npy`. The team has `size`
    of those agents, from the `first`.
    """
    count, (team, *rivals) = len(opponents), teams
    if data.ndim != 3 or data.size == 0 or count == 0 or data.shape[1] % count:
        raise InputError(
            f"a sweep must have shape (checkpoints, {count} opponents × episodes, 1 + agents), not {data.shape}"
        )
    check_count("the team's size", size, most=data.shape[2] - 1 - max(first, len(rivals)))
    checkpoints = data[:, 0, 0]
    returns = data[..., 1 + first : 1 + first + size].reshape(len(data), count, -1).mean(axis=-1)

    with saved_figure(out, *(NARROW, 4 + 0.22 * count) if is_narrow() else (9.5, 4.6), conditions) as figure:
        axes = figure.subplots()
        lines = [
            noisy_line(axes, checkpoints, y, faint=0.08, linewidth=1.5, **series_style(i))
            for i, y in enumerate(returns.T)
        ]
        names = short_names(opponents)
        if count > 1:
            lines.append(noisy_line(axes, checkpoints, returns.mean(axis=1), color=palette.INK, linewidth=3))
            names.append("mean of all")
        title = f"Team {team}" + " against each opponent" * (count > 1)
        axes.set(title=title, xlabel="checkpoint", ylabel="an agent's mean return")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        if rivals:
            side_legend(axes, lines, names, " + ".join(rivals))
    return figure


def plot_cross_play(
    records: np.ndarray,
    row_names: Sequence[str],
    column_names: Sequence[str],
    teams: tuple[str, str],
    episodes: int,
    out: Path,
    conditions: Sequence[str] = (),
) -> Figure:
    """A heat map of the first team's `Record`s [rows, columns]. Its players are the rows.

    A cell has the wins, and below them any draws. Its colour is the score, so that a draw favours neither team.
    """
    rows, columns = len(row_names), len(column_names)
    if records.shape != (rows, columns) or records.size == 0:
        raise InputError(
            f"the results have shape {records.shape}: give one or more, with a name for each row and column"
        )
    has_draws = Record.pooled(records.flat).draws > 0
    first, second = team_colours(teams)
    colours = LinearSegmentedColormap.from_list("win", [second, palette.FIELD, first])
    cell = float(np.clip(4 / max(rows, columns), 0.48, 1.2))  # inches
    names = short_names([*row_names, *column_names], 14 if is_narrow() else 32)
    if is_narrow():
        cell = min(cell, (NARROW - 1.2 - 0.08 * max(map(len, names[:rows]))) / columns)
        cell = max(cell, 2 / columns)

    with saved_figure(out, cell * columns, cell * rows, conditions) as figure:
        # The cells fill the figure and the saved picture grows around them, so long names cannot squeeze them.
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1))
        mesh = axes.pcolormesh(
            figures_of(records, "score"),
            cmap=colours,
            vmin=0,
            vmax=1,
            edgecolors=palette.PAPER,
            linewidth=min(1.5, 3 * cell),
        )
        is_labelled = cell >= _LEAST_CELL
        for (row, column), record in np.ndenumerate(records) if is_labelled else ():
            size, colour = min(5 + 9 * cell, 14), palette.PAPER if _is_dark(colours(record.score)) else palette.INK
            write = functools.partial(axes.text, color=colour, ha="center", va="center")
            write(column + 0.5, row + (0.38 if has_draws else 0.5), f"{record.win_rate:.0%}", size=size)
            if has_draws:
                write(column + 0.5, row + 0.7, f"({record.draw_rate:.0%})", size=0.8 * size)

        labels = names[rows:]
        angle, align = (0, "center") if max(map(len, labels)) <= 10 * cell else (90 if is_narrow() else 40, "right")
        axes.set_xticks(
            np.arange(columns) + 0.5,
            labels,
            color=palette.INK,
            rotation=angle,
            ha=align,
            rotation_mode="anchor",
            va="center" if angle == 90 else "top",
        )
        axes.set_yticks(np.arange(rows) + 0.5, names[:rows], color=palette.INK)
        axes.set(xlabel=teams[1], ylabel=teams[0], ylim=(rows, 0), frame_on=False)
        axes.tick_params(length=0, grid_alpha=0, labelsize=min(10.5, 66 * cell))
        title = "Win rate"
        if has_draws:
            title = "Wins (and draws)" if is_labelled else "Score"
        axes.set_title(f"{title} of team {teams[0]}", pad=26)
        note = f"{counted(episodes, 'episode')} a cell"
        axes.annotate(note, (0, 1), (0, 9), "axes fraction", "offset points", color=palette.MUTED)

        width, height = figure.get_size_inches()
        length = min(3 / height, 1)
        scale = figure.add_axes((1 + 0.2 / width, 1 - length, 0.14 / width, length))
        figure.colorbar(mesh, scale, ticks=[0, 0.5, 1], format=PercentFormatter(1))
        scale.set_frame_on(False)
        if has_draws:
            scale.set_ylabel("score (a draw is half)", size=9)
    return figure


def plot_exploit(
    curves: Curves, out: Path, conditions: Sequence[str] = (), unit: str = "seconds", measure: str = "score"
) -> Figure:
    """A line for each start of an exploiter, against the seconds or the steps that it has trained for."""
    with saved_figure(out, 8.5, 4.4, conditions) as figure:
        axes = figure.subplots()
        axes.set_title(f"The exploiter's {measure} in training")
        side_legend(axes, _draw_starts(axes, curves, unit), short_names(list(curves)), "Start")
    return figure


def plot_gap(
    curves: Mapping[str, Curves],
    scores: Mapping[str, float],
    out: Path,
    conditions: Sequence[str],
    unit: str,
    measure: str,
) -> Figure:
    """A panel for each side's exploiter, with its result as a level. `curves` and `scores` are by its team."""
    with saved_figure(out, 8.5, 7.4, conditions) as figure:
        heading(figure, f"The gap is {sum(scores.values()) - 1:.3f}: the two exploiters' {measure}s, less 1")
        for axes, (team, starts) in zip(figure.subplots(len(curves)), curves.items(), strict=True):
            lines = _draw_starts(axes, starts, unit)
            level = axes.axhline(scores[team], color=palette.INK, linewidth=1, linestyle="--")
            axes.set_title(f"Team {team} as the exploiter", weight="normal")
            side_legend(axes, [*lines, level], [*short_names(list(starts)), f"the result, {scores[team]:.1%}"], "Start")
    return figure


def _draw_starts(axes: Axes, curves: Curves, unit: str) -> list[Line2D]:
    if not curves or any(len(spent) != len(scores) for spent, scores in curves.values()):
        raise InputError("give one or more curves, each with as many scores as times")
    lines = [noisy_line(axes, *np.array(curve, float), **series_style(i)) for i, curve in enumerate(curves.values())]
    percent_axis(axes)
    axes.set(xlabel=f"{unit} of training", xlim=(0, None))
    if unit == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return lines


def team_colours(teams: Sequence[str]) -> list[str]:
    """The same as in the replays."""
    return [palette.TEAM_COLOURS[name][0] for name in palette.team_colours(teams)]


def _is_dark(colour: Sequence[float]) -> bool:
    return bool(np.dot(colour[:3], (0.2126, 0.7152, 0.0722)) < 0.58)
