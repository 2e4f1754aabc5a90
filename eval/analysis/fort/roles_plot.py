"""The picture of `Roles`: for each player, how much teammates differ, the clearest gap, and a map of each role."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle, Wedge
from scipy.ndimage import gaussian_filter

from eval.analysis.fort.clusters import HabitCut
from eval.analysis.fort.player_roles import PlayerRoles, Role
from eval.plots.figures import NARROW, heading, is_narrow, saved_figure
from eval.scoring.tables import counted
from fortattack.game.drawing import palette
from fortattack.game.rules import ALIVE, X, Y
from fortattack.utils.labels import short_names

_SPARE = palette.GREEN, palette.WINE, palette.SKY, palette.PINK, palette.INDIGO
_SPREAD = "width", "advance", "speed", "shooting", "lifetime"
_MAP, _PANEL = 3.7, 3.2  # inches across


def plot_roles(players: list[PlayerRoles], conditions: list[str], out: Path) -> Figure:
    most = max(len(found.roles) for found in players)
    if is_narrow():
        heights = [2.6, 2.2] + [4.0] * most
        size, shape, ratios = (NARROW, sum(heights) * len(players)), (most + 2, 1), {"height_ratios": heights}
    else:
        widths = [0.8 * _PANEL, _PANEL] + [_MAP] * most
        size, shape, ratios = (_MAP * most + 2 * _PANEL, 4.1 * len(players)), (1, most + 2), {"width_ratios": widths}
    with saved_figure(out, *size, conditions) as figure:
        rows = figure.subfigures(len(players), squeeze=False, hspace=0.06)[:, 0]
        for row, found, name in zip(rows, players, short_names([found.player for found in players], 44), strict=True):
            count = len(found.roles)
            heading(row, _verdict(found, name))
            grid = row.add_gridspec(*shape, wspace=0.05, **ratios)
            colours = [palette.TEAM[found.team], *(_SPARE * count)][:count]
            for column, (role, colour) in enumerate(zip(found.roles, colours, strict=True)):
                _map(row.add_subplot(grid[2 + column]), role, colour, found.labels.shape[1])
            if found.cut:
                _gap(row.add_subplot(grid[1]), found, colours)
            if found.spread:
                _spread(row.add_subplot(grid[0]), found)
    return figure


def _verdict(found: PlayerRoles, name: str) -> str:
    team, episodes = found.team.capitalize(), counted(len(found.labels), "episode")
    player = f"{name} with stand-ins" if found.has_stand_ins else name
    if found.needs_more_episodes:
        return f"{team}: the roles of {player} cannot be counted from {episodes}"
    roles = f"{len(found.roles)} roles" if len(found.roles) > 1 else "one role"
    return f"{team}: {player} has {roles} in {episodes}"


def _map(axes: Axes, role: Role, colour: str, team_size: int) -> None:
    rules = role.replay.rules
    width, height = rules.half_width, rules.half_height
    axes.imshow(
        gaussian_filter(role.occupancy, 0.8),
        LinearSegmentedColormap.from_list("role", [palette.FIELD, colour]),
        PowerNorm(0.5, vmin=0),  # or the crowded start would outshine all else
        interpolation="bilinear",
        origin="lower",
        extent=(-width, width, -height, height),
    )
    axes.add_patch(Rectangle((-width, -height), 2 * width, 2 * height, fill=False, color=palette.MUTED, clip_on=False))
    axes.add_patch(Wedge((0, height), rules.fort_radius, 180, 360, fill=False, color=palette.INK, linewidth=0.8))
    rows = role.replay.states[:, role.agent]
    axes.plot(rows[:, X], rows[:, Y], color=palette.INK, linewidth=1.5, clip_on=False)
    axes.plot(rows[0, X], rows[0, Y], "o", color=palette.INK, markerfacecolor=palette.PAPER, clip_on=False)
    axes.plot(rows[-1, X], rows[-1, Y], "o" if rows[-1, ALIVE] else "X", color=palette.INK, ms=7, clip_on=False)
    habits = f"shoots in {role.features['shooting']:.0%} of its steps; {role.features['survived']:.0%} survive"
    axes.set(xlim=(-width, width), ylim=(-height, height), xticks=[], yticks=[], frame_on=False, anchor="N")
    axes.set_xlabel(f"where it spends its time, and a typical path\n{habits}")
    _title(axes, f"{role.name.capitalize()}: {round(role.agents, 1):g} of {team_size}")


def _gap(axes: Axes, found: PlayerRoles, colours: list[str]) -> None:
    assert found.cut
    _title(axes, found.cut.verdict)
    if found.cut.may_be_chance:  # the search made its histogram look like two groups, so that is not shown
        words = "With so few episodes, a gap\ncannot be told from chance.\nPlay more episodes."
        axes.text(0.5, 0.5, words, transform=axes.transAxes, ha="center", va="center", color=palette.MUTED)
        axes.set_axis_off()
        return
    offsets = found.cut.offsets
    known = np.isfinite(offsets)
    low, high = np.quantile(offsets[known], [0.003, 0.997])
    by_role = [offsets[known & (found.labels == role)] for role in range(len(colours))]
    axes.hist(by_role, np.linspace(low - 0.2, high + 0.2, 37).tolist(), color=colours, stacked=True, rwidth=0.9)
    if found.cut.parts_roles:
        axes.axvline(0, color=palette.INK, linewidth=1, linestyle="--")
    along = (
        "odds of one policy over the other"
        if isinstance(found.cut, HabitCut)
        else "mix of features that parts them most"
    )
    axes.set(xlabel=f"agents in their episodes, along the\n{along}", yticks=[], xticks=[])


def _spread(axes: Axes, found: PlayerRoles) -> None:
    teammates, any_two = np.array([found.spread[name] for name in _SPREAD]).T
    bars = axes.barh(_SPREAD, teammates, 0.6, color=palette.mix(palette.PAPER, palette.MUTED, 0.55))
    (marks,) = axes.plot(any_two, _SPREAD, "|", color=palette.INK, markersize=20, markeredgewidth=2)
    axes.set(xlim=(0, max(0.5, 1.08 * max(*teammates, *any_two))), ylim=(len(_SPREAD) - 0.4, -1.3))
    axes.legend(
        [bars, marks], ["teammates", "any two"], loc="upper left", ncols=2, markerscale=0.5, handlelength=1, borderpad=0
    )
    axes.set_xlabel("root mean square difference")
    axes.tick_params(axis="y", labelcolor=palette.INK)
    axes.grid(False)
    _title(axes, "How two agents differ")


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, size=11.5, weight="normal", pad=8)
