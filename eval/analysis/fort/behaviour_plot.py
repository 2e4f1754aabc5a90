"""The picture of a `Behaviour`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from eval.analysis.fort.features import FEATURES
from eval.plots.figures import saved_figure
from fortattack.game.drawing import palette


def plot_behaviour(features: dict[str, np.ndarray], conditions: list[str], out: Path) -> Figure:
    """Draw a histogram of each feature for each team. `features` are [..., FEATURES] by team."""
    with saved_figure(out, 12, 5.6, conditions) as figure:
        grid = figure.subplots(2, len(FEATURES) // 2, gridspec_kw={"hspace": 0.08, "wspace": 0.06})
        for index, (axes, (name, meaning)) in enumerate(zip(grid.flat, FEATURES.items(), strict=True)):
            values = {team: own[..., index].ravel() for team, own in features.items()}
            usual_range = [-1, 1] if name == "x" else [0, 1]
            edges = np.histogram_bin_edges(np.concatenate([*values.values(), usual_range]), 24)
            for team, column in values.items():
                shares, colour = np.histogram(column, edges)[0] / len(column), palette.TEAM[team]
                axes.stairs(shares, edges, color=colour, fill=True, alpha=0.25)
                axes.stairs(shares, edges, color=colour, linewidth=1.5, label=team)
            axes.set(title=name.capitalize(), xlabel=meaning)
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.supylabel("share of agents' episodes", color=palette.MUTED, size="medium")
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
