"""The picture of `Roles`: for each player, how much teammates differ, the clearest gap, and a map of each role."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle, Wedge
from scipy.ndimage import gaussian_filter

from eval.analysis.fort.clusters import LEAST_DEPTH, LEAST_DISTANCE, Cut
from eval.analysis.fort.player_roles import PlayerRoles, Role
from eval.plots.figures import saved_figure
from fortattack.game.drawing import palette
from fortattack.game.rules import ALIVE, X, Y
from fortattack.utils.labels import short_names

_SPARE = palette.GREEN, palette.WINE, palette.SKY, palette.PINK, palette.INDIGO
_SPREAD = "width", "advance", "speed", "shooting", "lifetime"
_MAP, _PANEL = 3.7, 3.2  # inches across


def plot_roles(players: list[PlayerRoles], conditions: list[str], out: Path) -> Figure:
    most = max(len(found.roles) for found in players)
    with saved_figure(out, _MAP * most + 2 * _PANEL, 4.1 * len(players), conditions) as figure:
        rows = figure.subfigures(len(players), squeeze=False, hspace=0.06)[:, 0]
        for row, found, name in zip(rows, players, short_names([found.player for found in players], 44), strict=True):
            count = len(found.roles)
            verdict = f"{count} roles" if count > 1 else "one role"
            name += " with stand-ins" * found.has_stand_ins
            title = f"{found.team.capitalize()}: {name} has {verdict} in {len(found.labels):,} episodes"
            row.suptitle(title, x=0.005, ha="left", size=13, weight="bold")
            grid = row.add_gridspec(1, most + 2, width_ratios=[0.8 * _PANEL, _PANEL] + [_MAP] * most, wspace=0.05)
            colours = [palette.TEAM[found.team], *(_SPARE * count)][:count]
            for column, (role, colour) in enumerate(zip(found.roles, colours, strict=True)):
                _map(row.add_subplot(grid[2 + column]), role, colour, found.labels.shape[1])
            if found.cut:
                _gap(row.add_subplot(grid[1]), found, colours)
            if found.spread:
                _spread(row.add_subplot(grid[0]), found)
    return figure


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
    offsets = found.cut.offsets
    known = np.isfinite(offsets)
    low, high = np.quantile(offsets[known], [0.003, 0.997])
    by_role = [offsets[known & (found.labels == role)] for role in range(len(colours))]
    axes.hist(by_role, np.linspace(low - 0.2, high + 0.2, 37).tolist(), color=colours, stacked=True, rwidth=0.9)
    if found.cut.parts_roles:
        axes.axvline(0, color=palette.INK, linewidth=1, linestyle="--")
    axes.set(xlabel="agents in their episodes, along the\nmix of features with the clearest gap", yticks=[], xticks=[])
    _title(axes, f"A gap {found.cut.depth:.0%} deep" if found.cut.parts_roles else _no_gap(found.cut))


def _no_gap(cut: Cut) -> str:
    if cut.depth < LEAST_DEPTH:
        return "No gap between teammates"
    return "A gap, but they act much alike" if cut.distance < LEAST_DISTANCE else "A gap, but too few episodes"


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
