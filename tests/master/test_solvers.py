import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

from fortattack.utils.errors import InputError
from master.league.solvers import ELO_PER_LOGIT, PRIOR_ELO, bradley_terry, joint_ratings, nash

ROCK_PAPER_SCISSORS = np.array([[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]])
THIRDS = [1 / 3] * 3

KNOWN_GAMES = {
    "rock-paper-scissors": (ROCK_PAPER_SCISSORS, THIRDS, THIRDS, 0.5),
    "all ties": (np.full((2, 3), 0.5), [0.5, 0.5], THIRDS, 0.5),
    "all wins": (np.ones((3, 2)), THIRDS, [0.5, 0.5], 1),
    "one cell": ([[0.3]], [1], [1], 0.3),
    "one row": ([[0.9, 0.2, 0.2]], [1], [0, 0.5, 0.5], 0.2),
    "uneven mixtures": ([[0.9, 0.2], [0.3, 0.6]], [0.3, 0.7], [0.4, 0.6], 0.48),
    "duplicated row": (ROCK_PAPER_SCISSORS[[0, 0, 1, 2]], [1 / 6, 1 / 6, 1 / 3, 1 / 3], THIRDS, 0.5),
    "duplicated column": (ROCK_PAPER_SCISSORS[:, [0, 1, 2, 2]], THIRDS, [1 / 3, 1 / 3, 1 / 6, 1 / 6], 0.5),
    "dominated row": ([*ROCK_PAPER_SCISSORS, [0.4, 0, 0.9]], [*THIRDS, 0], THIRDS, 0.5),
    "barely dominated row": ([[0.999], [1]], [0, 1], [1], 1),
    "unbeaten rows": ([[1, 1], [1, 1], [1, 0]], [0.5, 0.5, 0], [0.5, 0.5], 1),
    # The first column may have any weight up to a quarter; a quarter is the nearest to uniform.
    "bounded set of equilibria": ([[0.5, 0.5], [0.8, 0.4]], [1, 0], [0.25, 0.75], 0.5),
}


@pytest.mark.parametrize(("win", "rows", "columns", "value"), KNOWN_GAMES.values(), ids=KNOWN_GAMES)
def test_nash_of_known_games(win, rows, columns, value):
    found = nash(np.array(win))
    assert_allclose(found.rows, rows, atol=1e-4)
    assert_allclose(found.columns, columns, atol=1e-4)
    assert_array_equal(found.rows == 0, np.array(rows) == 0)
    assert found.value == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("shape", [(3, 17), (25, 6), (40, 40)])
@pytest.mark.parametrize(("episodes", "rate"), [(1, 0.5), (2, 0.5), (100, 0.99), (1000, 0.5)])
def test_nash_cannot_be_exploited_and_has_the_value_of_the_linear_program(shape, episodes, rate):
    win = np.random.default_rng(0).binomial(episodes, rate, shape) / episodes
    found = nash(win)
    program = linprog(np.ones(shape[0]), A_ub=-(win.T + 1), b_ub=-np.ones(shape[1]))
    assert found.value == pytest.approx(1 / program.fun - 1, abs=1e-4)
    assert (win @ found.columns).max() - (found.rows @ win).min() < 1e-4
    assert_allclose([found.rows.sum(), found.columns.sum()], 1)
    assert_array_equal(nash(win).rows, found.rows)


def test_ten_to_one_is_400_points_around_zero():
    rows, columns = bradley_terry(np.array([[10_000]]), np.array([[11_000]]))
    assert_allclose([rows[0], columns[0]], [200, -200], atol=0.1)


def test_planted_ratings_are_recovered_from_a_table_with_holes():
    rows, columns = np.array([-100, 50, 200, 450]), np.array([-400, -200, 0])
    games = np.full((4, 3), 20_000)
    games[0, 0] = games[3, 1] = 0
    wins = np.random.default_rng(0).binomial(games, 1 / (1 + 10 ** ((columns - rows[:, None]) / 400)))
    assert_allclose(np.concatenate(bradley_terry(wins, games)), [*rows, *columns], atol=8)


def test_roles_that_never_met_are_rated_on_one_scale_through_a_third():
    """The middle role's two players are ten to one apart, and so is each from the next role."""
    tables = {(0, 1): ([[10, 100]], [[11, 101]]), (1, 2): ([[100], [10]], [[101], [11]])}
    ratings = joint_ratings([1, 2, 1], {pair: tuple(1000 * np.array(table)) for pair, table in tables.items()})
    assert_allclose(np.concatenate(ratings), [600, 200, -200, -600], atol=0.5)


def test_draws_and_decayed_counts_give_equal_ratings():
    games = np.array([[0.3, 7.0], [1.0, 0.0]])
    assert_allclose(np.concatenate(bradley_terry(games / 2, games)), 0, atol=1e-6)


def test_perfect_records_stay_finite_and_count_for_more_when_longer():
    games = np.array([[1], [100], [1_000_000]])
    rows, columns = bradley_terry(games, games)
    assert -3000 < columns[0] < rows[0] < rows[1] < rows[2] < 3000


def test_players_without_games_are_rated_zero_and_move_nobody():
    rows, columns = bradley_terry(np.array([[8, 0], [0, 0]]), np.array([[10, 0], [0, 0]]))
    assert rows[1] == columns[1] == 0
    assert_allclose([rows[:1], columns[:1]], bradley_terry(np.array([[8]]), np.array([[10]])))


@pytest.mark.parametrize("win", [np.zeros((0, 2)), np.zeros(3), np.array([[np.nan]])])
def test_nash_refuses_what_is_not_a_table_of_numbers(win):
    with pytest.raises(InputError, match="win rates"):
        nash(win)


@pytest.mark.parametrize(("wins", "games"), [([[3]], [[2]]), ([[-1]], [[2]]), ([[1, 1]], [[2]]), ([[1]], [[np.inf]])])
def test_impossible_counts_are_refused(wins, games):
    with pytest.raises(InputError, match="games"):
        bradley_terry(np.array(wins), np.array(games))


@pytest.mark.parametrize("seed", range(20))
def test_each_player_is_expected_to_win_what_it_won_less_the_pull_of_the_prior(seed):
    """On lopsided tables, whose cells hold from no game to millions."""
    rng = np.random.default_rng(seed)
    games = (10 ** rng.uniform(-1, 7, (6, 9))).astype(int)
    wins = rng.binomial(games, 1 / (1 + np.exp(rng.normal(0, 10, 9) - rng.normal(0, 10, (6, 1)))))
    rows, columns = bradley_terry(wins, games)
    surprise = wins - games / (1 + 10 ** ((columns - rows[:, None]) / 400))
    pull = np.concatenate([rows, columns]) * ELO_PER_LOGIT / PRIOR_ELO**2
    assert_allclose([*surprise.sum(1), *-surprise.sum(0)], pull, atol=0.02)
