"""What must hold in any state, tried on many that are drawn from a seed."""

import math

import numpy as np
import pytest

from fortattack import Action, Game
from fortattack.game.rules import ALIVE, HEADING, VX, X

MIRRORED = [Action[a.name.replace("LEFT", "?").replace("RIGHT", "LEFT").replace("?", "RIGHT")] for a in Action]


@pytest.fixture(params=[(1, 1), (3, 5), (12, 9)], ids=str)
def scramble(request):
    """The team sizes, and states and actions for 300 games that are crowded enough for collisions and kills."""
    rng, shape = np.random.default_rng(sum(request.param)), (300, sum(request.param))
    state = rng.uniform(-1, 1, (*shape, 6)) * [0, 1.05, 0.85, 30, 2, 2]
    state[..., ALIVE] = rng.random(shape) < 0.8
    return request.param, state, rng.integers(8, size=shape)


def played(sizes, state, actions):
    game = Game(len(state), *sizes, seed=0)
    game.state[:] = state
    result = game.step(actions)
    return game.state, result.reward, result.outcome


def mirrored(state):
    image = state.copy()
    image[..., [X, VX]] *= -1
    image[..., HEADING] = math.pi - state[..., HEADING]
    return image


def test_a_mirrored_game_plays_out_mirrored(scramble):
    sizes, state, actions = scramble
    after, reward, outcome = played(sizes, state, actions)
    image, image_reward, image_outcome = played(sizes, mirrored(state), np.array(MIRRORED)[actions])
    gap = image - mirrored(after)
    gap[..., HEADING] = np.sin(gap[..., HEADING] / 2)  # whole turns do not count
    np.testing.assert_allclose(gap, 0, atol=1e-9)
    np.testing.assert_allclose(image_reward, reward, atol=1e-6)
    assert np.array_equal(image_outcome, outcome)


def test_reordering_teammates_reorders_what_follows(scramble):
    (guards, attackers), state, actions = scramble
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(guards), guards + rng.permutation(attackers)])
    after, reward, outcome = played((guards, attackers), state, actions)
    moved = played((guards, attackers), state[:, order], actions[:, order])
    for result, expected in zip(moved, (after[:, order], reward[:, order], outcome), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-6)


def test_the_dead_never_move_return_or_earn(scramble):
    sizes, state, _ = scramble
    rng, first_dead = np.random.default_rng(1), np.count_nonzero(state[..., ALIVE] == 0)
    for _ in range(30):
        dead = state[..., ALIVE] == 0
        after, reward, _ = played(sizes, state, rng.integers(8, size=dead.shape))
        assert np.array_equal(after[dead], state[dead])
        assert not reward[dead].any()
        state = after
    assert np.count_nonzero(dead) > first_dead
