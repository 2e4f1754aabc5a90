import math

import numpy as np
import pytest
from scipy.stats import trim_mean

from eval.scoring.seeds import SeedScores
from eval.scoring.statistics import (
    FEWEST_SEEDS,
    bootstrap_interval,
    improvement_chance,
    interquartile_mean,
    mean_interval,
    rating_intervals,
    score_interval,
    wilson_interval,
)
from fortattack.utils.errors import InputError
from master.league.solvers import bradley_terry


@pytest.fixture
def rng():
    return np.random.default_rng(0)


# The worked examples of Newcombe (1998), "Two-sided confidence intervals for the single proportion".
@pytest.mark.parametrize(
    ("successes", "trials", "expected"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_matches_published_values(successes, trials, expected):
    assert wilson_interval(successes, trials) == pytest.approx(expected, abs=5e-5)


def test_wilson_at_the_edges():
    assert wilson_interval(0, 0) == (0, 1)
    assert all(wilson_interval(0, n)[0] == 0 and wilson_interval(n, n)[1] == 1 for n in range(1, 200))
    assert sum(wilson_interval(0.5, 1)) == pytest.approx(1)


@pytest.mark.parametrize("rate", [0.5, 0.97])
def test_wilson_covers_the_true_rate(rate, rng):
    low, high = np.transpose([wilson_interval(wins, 200) for wins in rng.binomial(200, rate, 2000)])
    assert 0.93 < np.mean((low <= rate) & (rate <= high)) < 0.98


def test_rating_intervals_cover_planted_ratings(rng, monkeypatch):
    monkeypatch.setattr("eval.scoring.statistics._RATING_DRAWS", 120)
    covered = []
    for _ in range(15):
        planted = rng.normal(0, 200, 14)
        planted -= planted.mean()
        games = np.full((8, 6), 30)
        wins = rng.binomial(games, 1 / (1 + 10 ** ((planted[8:] - planted[:8, None]) / 400)))
        low, high = np.concatenate(rating_intervals(wins, games, rng)).T
        covered.append((low <= planted) & (planted <= high))
    assert 0.88 < np.mean(covered) < 0.99


def test_rating_intervals_stay_wide_on_perfect_records_and_widest_without_games(rng):
    games = np.array([[100, 100], [100, 100], [0, 0]])
    rows, columns = rating_intervals(games, games, rng)
    assert (rows.shape, columns.shape) == ((3, 2), (2, 2))
    low, high = np.concatenate([rows, columns]).T
    ratings = np.concatenate(bradley_terry(games, games))
    assert ((low <= ratings) & (ratings <= high) & (high - low > 100)).all()
    assert np.argmax(high - low) == 2
    assert rows[:2, 0].min() > columns[:, 1].max()


def test_interquartile_mean_ignores_outliers():
    assert interquartile_mean([[1000, 2, 3, 4], [5, 1, -1000, 6]]) == 3.5
    assert interquartile_mean([7]) == 7


@pytest.mark.parametrize("count", range(2, 10))
def test_interquartile_mean_is_the_quarter_trimmed_mean(count, rng):
    values = rng.normal(size=count)
    assert interquartile_mean(values) == pytest.approx(trim_mean(values, 0.25))


@pytest.mark.parametrize("seeds", [0, 1])
def test_no_interval_without_two_seeds(seeds, rng):
    assert bootstrap_interval(rng.random((seeds, 5)), rng) is None


@pytest.mark.parametrize("seeds", [3, 10])
def test_bootstrap_covers_the_truth_when_a_seeds_scores_move_together(seeds, rng, monkeypatch):
    monkeypatch.setattr("eval.scoring.statistics._SEED_DRAWS", 100)
    experiments = rng.normal(0.6, 0.1, (200, seeds, 1)) + rng.normal(0, 0.03, (200, seeds, 5))
    low, high = np.transpose([bootstrap_interval(scores, rng) for scores in experiments])
    assert 0.9 < np.mean((low <= 0.6) & (high >= 0.6)) < 0.99


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (wilson_interval, (3, 2)),
        (wilson_interval, (-1, 2)),
        (interquartile_mean, ([],)),
        (interquartile_mean, ([1, 2, 3, np.nan],)),
    ],
)
def test_bad_input_is_refused(function, arguments):
    with pytest.raises(InputError):
        function(*arguments)


@pytest.mark.parametrize("chances", [(0.05, 0.9, 0.05), (0.3, 0.4, 0.3), (0.8, 0.2, 0), (0.02, 0.5, 0.48)])
def test_score_intervals_cover_the_true_score_with_draws(chances):
    games, truth, covered = 40, chances[0] + chances[1] / 2, 0
    for wins, draws in ((won, drawn) for won in range(games + 1) for drawn in range(games + 1 - won)):
        counts = wins, draws, games - wins - draws
        low, high = score_interval(*counts)
        ways = math.comb(games, wins) * math.comb(games - wins, draws)
        covered += (low <= truth <= high) * ways * math.prod(map(pow, chances, counts))
    assert 0.93 < covered < 0.98


def test_draws_narrow_an_interval_but_never_close_it():
    assert score_interval(30, 1e-9, 10) == pytest.approx(wilson_interval(30, 40))
    assert (
        0.01
        < np.ptp(score_interval(0, 100, 0))
        < np.ptp(score_interval(25, 50, 25))
        < np.ptp(score_interval(50, 0, 50))
    )


def test_a_mean_has_students_interval():
    assert mean_interval(1 + 2 + 6, 1 + 4 + 36, 3) == pytest.approx((-3.5724, 9.5724), abs=1e-4)


def test_aggregates_over_seeds_are_those_of_rliable():
    """The expected values are rliable 1.2.0's `aggregate_mean`, `aggregate_iqm` and `probability_of_improvement`."""
    one = np.array([[0.9, 0.4, 0.7], [0.8, 0.5, 0.7], [0.95, 0.2, 0.6], [0.7, 0.45, 0.9], [0.85, 0.5, 0.65]])
    other = np.array([[0.8, 0.3, 0.7], [0.6, 0.5, 0.5], [0.9, 0.1, 0.75], [0.75, 0.35, 0.4]])
    figures = SeedScores(one, ["a", "b", "c"], None).as_dict()
    found = figures["mean"], figures["iqm"], improvement_chance(one, other)[0]
    assert found == pytest.approx((0.6533333, 0.6666667, 0.6833333))


def test_intervals_over_three_seeds_cover_the_truth(rng):
    draws = rng.normal(size=(400, 2, 3, 1)) + rng.normal(size=(400, 2, 3, 4)) / 2
    means = [SeedScores(one, list("abcd"), None).ci for one, _ in draws]
    assert np.mean([low < 0 < high for low, high in means]) > 0.92
    assert all(low < 0.5 < high for _, (low, high) in (improvement_chance(*pair) for pair in draws))
    assert improvement_chance(np.ones((FEWEST_SEEDS, 1)), np.zeros((FEWEST_SEEDS, 1)))[1][0] > 0.5
