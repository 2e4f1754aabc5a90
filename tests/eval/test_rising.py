"""Whether an exploiter's curve is still rising, and the interval of a sum of rates."""

import numpy as np
import pytest

from eval.exploits.attempts import Point, final_rise
from eval.scoring.statistics import rate_sum_interval


def is_rising(rates, episodes, rng):
    wins = rng.binomial(episodes, rates) / episodes
    return final_rise([Point(0.0, step, episodes, win) for step, win in enumerate(wins, 1)], len(wins)).is_clear


@pytest.mark.parametrize(
    ("rates", "episodes", "least", "most"),
    [
        (np.full(40, 0.5), 20, 0, 0.05),
        (np.linspace(0.2, 0.7, 40), 100, 0.99, 1),
        (np.linspace(0.7, 0.2, 40), 100, 0, 0),
        (np.linspace(0.1, 1.2, 40).clip(max=0.6), 100, 0, 0.05),
        (np.linspace(0.5, 0.51, 40), 10**6, 0, 0),
    ],
    ids=["noise", "a climb", "a fall", "a climb that has ended", "a climb too slight to matter"],
)
def test_how_often_a_curve_is_called_rising(rates, episodes, least, most):
    rng = np.random.default_rng(0)
    assert least <= np.mean([is_rising(rates, episodes, rng) for _ in range(300)]) <= most


def test_updates_count_by_their_episodes():
    rise = final_rise([Point(0, 6, 100, 0.5), Point(0, 7, 1, 1.0), Point(0, 8, 99, 49 / 99)], 8)
    assert rise.gain == pytest.approx(0) and not rise.is_clear


def test_too_short_a_curve_says_nothing():
    assert final_rise([], 8) is final_rise([Point(0, 8, 100, 0.5)], 8) is None


def test_the_interval_of_a_sum_covers_the_truth():
    wins = np.random.default_rng(0).binomial((200, 50), (0.6, 0.9), (2000, 2))
    intervals = [rate_sum_interval((first / 200, 200), (second / 50, 50)) for first, second in wins]
    assert np.mean([low <= 1.5 <= high for low, high in intervals]) == pytest.approx(0.95, abs=0.015)
