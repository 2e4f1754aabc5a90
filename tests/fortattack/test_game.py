"""`Game`: starts, resets, properties of whole games, and bad input."""

import math

import numpy as np
import pytest

from fortattack import Action, Game, InputError, Rules
from fortattack.game.rules import ALIVE, HEADING, VX, X, Y
from fortattack.utils import threads


def scattered(games=200, guards=4, attackers=3):
    """Games with agents all over the field, so that random actions bring kills, collisions and endings."""
    game = Game(games, guards, attackers, seed=0)
    game.state[..., 1:] = game.rng.uniform([-1, -0.8, 0, -1, -1], [1, 0.8, 7, 1, 1], (games, guards + attackers, 5))
    return game


def random_actions(game):
    return game.rng.integers(8, size=game.state.shape[:2])


def assert_spans(values, low, high):
    margin = (high - low) / 100
    assert low <= values.min() < low + margin
    assert high - margin < values.max() <= high


def test_starts_fill_their_ranges():
    game = Game(1000, 3, 2, seed=0)
    guards, attackers = game.state[:, :3], game.state[:, 3:]
    assert_spans(guards[..., X], -0.06, 0.06)
    assert_spans(guards[..., Y], 0.64, 0.8)
    assert_spans(attackers[..., X], -1, 1)
    assert_spans(attackers[..., Y], -0.8, -0.64)
    assert (game.state[..., HEADING] == [1.5 * math.pi] * 3 + [0.5 * math.pi] * 2).all()
    assert game.state[..., ALIVE].all()
    assert not game.state[..., VX:].any()


def test_starts_follow_the_rules():
    game = Game(2000, 1, 1, seed=0, rules=Rules(half_width=3, half_height=2, start_depth=1, guard_spread=0.5))
    assert_spans(game.state[:, 0, X], -0.5, 0.5)
    assert_spans(game.state[:, 0, Y], 1, 2)
    assert_spans(game.state[:, 1, X], -3, 3)


def test_the_seed_decides_the_start():
    assert np.array_equal(Game(seed=1).state, Game(seed=1).state)
    assert not np.array_equal(Game(seed=1).state, Game(seed=2).state)


def test_reset_touches_only_the_masked_games():
    game = scattered(games=3)
    game.step(random_actions(game))
    before = game.state.copy()
    game.reset([False, True, False])
    assert game.steps.tolist() == [1, 0, 1]
    assert np.array_equal(game.state[::2], before[::2])
    assert not game.state[1, :, VX:].any()


def test_the_game_is_symmetric_left_to_right():
    def mirrored(state):
        return state * [1, -1, 1, -1, -1, 1] + [0, 0, 0, math.pi, 0, 0]

    mirrored_action = np.array([0, 2, 1, 3, 4, 6, 5, 7])
    game, mirror = scattered(), scattered()
    for _ in range(20):
        mirror.state = mirrored(game.state)
        actions = random_actions(game)
        result, mirror_result = game.step(actions), mirror.step(mirrored_action[actions])
        difference = mirror.state - mirrored(game.state)
        difference[..., HEADING] = np.sin(difference[..., HEADING] / 2)  # whole turns do not count
        np.testing.assert_allclose(difference, 0, atol=1e-9)
        np.testing.assert_allclose(mirror_result.reward, result.reward, atol=1e-9)
        assert np.array_equal(mirror_result.outcome, result.outcome)


def test_reordering_teammates_reorders_the_outputs():
    order = [2, 0, 3, 1, 6, 4, 5]
    game, shuffled = scattered(), scattered()
    for _ in range(20):
        shuffled.state = game.state[:, order]
        actions = random_actions(game)
        result, shuffled_result = game.step(actions), shuffled.step(actions[:, order])
        np.testing.assert_allclose(shuffled.state, game.state[:, order], atol=1e-9)
        np.testing.assert_allclose(shuffled_result.reward, result.reward[:, order], atol=1e-9)
        assert np.array_equal(shuffled_result.outcome, result.outcome)


def test_the_dead_never_move_return_or_earn():
    game = scattered()
    for _ in range(50):
        before, dead = game.state.copy(), game.state[..., ALIVE] == 0
        result = game.step(random_actions(game))
        assert np.array_equal(game.state[dead], before[dead])
        assert not result.reward[dead].any()
    assert dead.mean() > 0.2


@pytest.mark.parametrize(("guards", "attackers"), [(1, 1), (1, 256), (256, 1), (256, 256)])
def test_the_smallest_and_largest_teams(guards, attackers):
    game = Game(2, guards, attackers, max_steps=20, seed=0)
    for _ in range(20):
        result = game.step(random_actions(game))
        assert np.isfinite(game.state).all()
        assert np.linalg.norm(game.state[..., VX:], axis=-1).max() <= 3 + 1e-9
    assert result.reward.shape == (2, guards + attackers)
    assert result.outcome.all()


def test_threads_do_not_change_the_result(request):
    usual = threads.num_threads()
    request.addfinalizer(lambda: threads.set_threads(usual))

    def play(count):
        threads.set_threads(count)
        game = scattered(games=3001)  # enough for three threads, and not a multiple of three
        results = [game.step(random_actions(game)) for _ in range(3)]
        return [game.state, game.steps, [r.reward for r in results], [r.outcome for r in results]]

    np.testing.assert_equal(play(1), play(3))


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("step", [[1, 1], [1, 8]], "action 8 of agent 1 in game 1"),
        ("step", [[1, 1], [-1, 1]], "action -1 of agent 0 in game 1"),
        ("step", np.ones((2, 2)), "integers"),
        ("step", np.ones((2, 2), bool), "integers"),
        ("step", [Action.SHOOT, Action.SHOOT], r"shape \(2, 2\)"),
        ("reset", [0, 1], "bool"),
        ("reset", [True], r"shape \(2,\)"),
    ],
)
def test_bad_input_changes_nothing(method, argument, message):
    game, untouched = Game(2, 1, 1, seed=0), Game(2, 1, 1, seed=0)
    with pytest.raises(InputError, match=message):
        getattr(game, method)(argument)
    np.testing.assert_equal([game.state, game.steps], [untouched.state, untouched.steps])
    assert game.rng.random() == untouched.rng.random()


@pytest.mark.parametrize(
    ("name", "value"),
    [("num_games", 0), ("num_guards", 257), ("num_attackers", 0), ("num_guards", 2.5), ("max_steps", True)],
)
def test_bad_sizes_are_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        Game(**{name: value})
