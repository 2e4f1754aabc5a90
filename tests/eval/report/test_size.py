"""A page does not grow with its run."""

from functools import partial

import numpy as np
import pytest

from eval.analysis.timeline.plot import plot_timeline
from eval.plots.bands import band_of, plot_bands
from eval.plots.charts import plot_sweep
from eval.report.blocks import chart


def learning_curve(x, y):
    return partial(plot_bands, {"": band_of([{"x": x, "y": y}], "x", "y")}, [{"color": "red"}], "", "", False)


def sweep(x, y):
    return partial(plot_sweep, np.stack([x, y, y], axis=1)[:, None], ["all"], 1)


def timeline(x, y):
    return partial(plot_timeline, {}, {}, "return", {"red": band_of([{"x": x, "y": y}], "x", "y")}, [])


@pytest.mark.parametrize("plot", [learning_curve, sweep, timeline])
def test_a_long_curve_is_small_and_keeps_its_spike_and_its_mean(plot):
    y, figures = np.random.default_rng(0).exponential(size=100_000), []
    y[54_321] = 40
    draw = plot(np.arange(len(y), dtype=float), y)
    shown = chart("curve", "", lambda out: figures.append(draw(out)) or figures[-1])
    assert len(shown.image) < 150_000 and len(shown.narrow_image) < 150_000
    raw, *_, smoothed = figures[0].axes[0].lines
    assert [54_321, 40] in raw.get_xydata().tolist()
    assert smoothed.get_ydata() == pytest.approx(1, abs=0.07)
