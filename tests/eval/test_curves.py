import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eval.plots.curves import outline, read_metrics, smooth, team_names
from fortattack import InputError


def test_gaps_become_nan_and_a_cut_off_last_line_is_ignored(tmp_path):
    (tmp_path / "metrics.jsonl").write_text(
        '{"update": 1, "red/win_rate": null, "note": "text"}\n'
        '{"update": 2, "red/win_rate": 0.5, "a/b/return": -3, "pool/size": 2}\n'
        '{"update": 3, "red/wi'
    )
    metrics = read_metrics(tmp_path)
    assert_array_equal(metrics["update"], [1, 2])
    assert_array_equal(metrics["red/win_rate"], [np.nan, 0.5])
    assert_array_equal(metrics["a/b/return"], [np.nan, -3])
    assert "note" not in metrics
    assert team_names(metrics) == ["red", "a/b"]


def test_a_missing_or_damaged_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no metrics\.jsonl"):
        read_metrics(tmp_path)
    (tmp_path / "metrics.jsonl").write_bytes(b'{"update": 1}\n\xff{\n{"update": 3}\n')
    with pytest.raises(InputError, match="line 2"):
        read_metrics(tmp_path)


def test_smoothing_removes_noise_without_lag():
    truth = np.sin(np.linspace(0, 6, 1000))
    noisy = truth + np.random.default_rng(0).normal(0, 0.3, 1000)
    assert np.abs(smooth(noisy) - truth).mean() < 0.05


def test_smoothing_is_not_dragged_down_by_ends_or_gaps():
    values = np.full(300, 0.8)
    values[100:130] = np.nan
    assert_allclose(smooth(values), values)


def test_smoothing_trusts_heavier_points():
    assert_allclose(smooth(np.tile([0.0, 1.0], 200), np.tile([1.0, 9.0], 200))[50:-50], 0.9, atol=1e-3)


def test_a_long_curve_is_smoothed_from_all_its_points():
    trend = np.linspace(0, 1, 300_000)
    spiky = trend + 10 * (np.arange(len(trend)) % 100 == 37)  # which adds 0.1 to the mean
    assert_allclose(smooth(spiky)[20_000:-20_000], trend[20_000:-20_000] + 0.1, atol=1e-3)


def test_an_outline_is_short_and_keeps_the_ends_and_every_spike():
    values, spikes = np.random.default_rng(0).normal(size=100_001), [1, 33_333, 33_334, 70_001]
    values[spikes] = 50, -40, 30, 9
    kept = outline(values)
    assert len(kept) < 1000 and {0, *spikes, 100_000} <= set(kept) and (np.diff(kept) > 0).all()
    assert outline(values[:500]).tolist() == list(range(500))


@pytest.mark.parametrize("values", [[], [np.nan], [2.0], [0.0, 1.0, 0.0]])
def test_short_curves_are_left_alone(values):
    assert_allclose(smooth(np.array(values)), values)
