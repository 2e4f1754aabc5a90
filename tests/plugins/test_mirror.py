"""The mirror that a batched game declares."""

from dataclasses import replace

import numpy as np
import pytest

from fortattack import InputError
from master import Training
from models.mirrored import arrays_in
from tests.plugins.chase import Chase

LEFT_FOR_RIGHT = {"actions": [0, 2, 1, 3, 4], "own": [0], "teammates": [1], "opponents": [1]}


def opened(declared, **settings):
    game = type("Mirrored", (Chase,), {"mirror": declared})
    return Training(env_name=game, num_games=4, num_frames=32, threads=1, test=True, **settings)


@pytest.mark.parametrize("declared", [LEFT_FOR_RIGHT, {"red": LEFT_FOR_RIGHT, "blue": LEFT_FOR_RIGHT}])
def test_a_network_is_shown_the_games_own_image(declared):
    training = opened(declared, mirror=True)
    arena = training.master.arena
    image = arrays_in(replace(arena.mirrors["blue"], always=True), arena.observe("blue"))
    for xy in arena.game.xy.values():
        xy[..., 0] *= -1
    arena.reset(np.zeros(4, bool))
    np.testing.assert_equal(image, arena.observe("blue"))
    training.run()


def test_a_method_of_that_name_is_no_declaration():
    assert not opened(lambda self, xy: -xy).master.arena.mirrors


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": [1, 2, 0, 3, 4]}, "the image of that is the action again"),
        ({"actions": [1, 0]}, "each of the 5 actions"),
        ({"actions": None}, "a list of whole numbers from 0 to 4"),
        ({"own": [-1, 1]}, "a list of whole numbers from 0 to 1"),
        ({"own": [True, False]}, "a list of whole numbers"),
        ({"rivals": [1]}, "the key 'rivals'"),
    ],
)
def test_a_wrong_declaration_is_named(change, message):
    with pytest.raises(InputError, match=f"Mirrored.mirror.*{message}"):
        opened(LEFT_FOR_RIGHT | change)


def test_one_policy_for_teams_of_two_sizes_keeps_each_ones_coins():
    training = opened(LEFT_FOR_RIGHT, mirror=True, signal=1, symmetric=True, league=True, num_mini_batch=1)
    seen = []
    training.run(seen.append)
    assert seen[0]["red/kl"] < 1e-8
