import numpy as np
import pytest

from eval.analysis.timeline import changes


def players(levels, seed, opponents=4, episodes=20):
    """Noise of deviation 1 in six features. A player's level moves the first, and each opponent moves them all."""
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(len(levels), opponents, episodes, 6)) + 5 * rng.normal(size=(opponents, 1, 6))
    samples[..., 0] += np.reshape(levels, (-1, 1, 1))
    return changes.standardised(samples)


def cuts(samples):
    return list(changes.find_cuts(samples, np.random.default_rng(0)))


@pytest.mark.parametrize("seed", range(5))
def test_steps_are_found_where_they_were_planted_the_largest_first(seed):
    assert cuts(players([0] * 3 + [1.5] * 4 + [7] * 2, seed)) == [7, 3]


def test_a_brief_strategy_between_two_spells_of_another_is_found_and_the_other_counts_once():
    samples = players([0] * 6 + [2] + [0] * 6, seed=0)
    assert sorted(cuts(samples)) == [6, 7]
    assert changes.distinct(samples, [2, 6, 10]) == [6, 10]


def test_noise_is_seldom_cut_even_when_it_is_larger_than_the_least_change(monkeypatch):
    runs = [players([0] * 6, seed, opponents=1, episodes=3) for seed in range(100)]
    assert sum(bool(cuts(samples)) for samples in runs) <= 2
    monkeypatch.setattr(changes, "_SHUFFLES", 0)
    assert sum(bool(cuts(samples)) for samples in runs) > 20  # so it is the shuffles that hold it back


def test_a_sure_but_small_change_is_no_new_strategy():
    assert cuts(players([0] * 4 + [0.4] * 4, seed=0, episodes=500)) == []


def test_distance_is_not_inflated_by_noise():
    samples = players([0, 0, 2], seed=0, opponents=400, episodes=5)
    assert changes.distance(samples[[0]], samples[[1]]) < 0.45  # the plain distance is about 1.5
    assert changes.distance(samples[[0]], samples[[2]]) == pytest.approx(2, abs=0.15)


def test_the_typical_player_is_the_middle_of_a_drift_and_the_later_of_two():
    samples = players([0, 2, 4, 6, 8], seed=0)
    assert changes.most_typical(samples, range(5), range(5)) == 2
    assert changes.most_typical(samples, range(2), range(2)) == 1
