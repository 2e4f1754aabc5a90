import numpy as np
import pytest

from eval.plots.bands import band_of


def level(value, steps):
    return {"env_steps": np.array(steps, float), "y": np.full(len(steps), float(value))}


def test_seeds_that_log_at_other_steps_and_stop_early_share_a_band():
    band = band_of([level(1, [0, 10, 20, 30]), level(2, [0, 15, 30]), level(6, [0, 10])], "env_steps", "y")
    assert band.x.tolist() == [0, 10, 15, 20, 30]
    assert band.runs.tolist() == [3, 3, 2, 2, 2]
    assert band.mean == pytest.approx([3, 3, 1.5, 1.5, 1.5])
    assert band.low == pytest.approx([1] * 5)
    assert band.high == pytest.approx([6, 6, 2, 2, 2])


def test_a_lone_run_keeps_its_own_numbers_and_has_no_band():
    noisy = {"env_steps": np.arange(300.0), "y": np.tile([0, 2, np.nan], 100)}
    band = band_of([noisy, {"env_steps": np.arange(3.0)}], "env_steps", "y")
    assert [row["unsmoothed"] for row in band.rows("env_steps")] == [0, 2] * 100
    assert band.low[100] == band.high[100] == pytest.approx(1, abs=0.01)
    assert band_of([noisy], "env_steps", "other") is None
