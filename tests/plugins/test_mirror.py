"""The mirror that a batched game declares."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fortattack import InputError
from master import Training
from models.mirrored import mirror_arrays

# An import would vouch for this file in the tests that expect it to be refused.
Chase = runpy.run_path(str(Path(__file__).with_name("chase.py")))["Chase"]
LEFT_FOR_RIGHT = {"actions": [0, 2, 1, 3, 4], "own": [0], "teammates": [1], "opponents": [1]}


def opened(declared, **settings):
    game = type("Mirrored", (Chase,), {"mirror": declared})
    return Training(env_name=game, num_games=4, num_frames=32, threads=1, test=True, **settings)


@pytest.mark.parametrize("declared", [LEFT_FOR_RIGHT, {"red": LEFT_FOR_RIGHT, "blue": LEFT_FOR_RIGHT}])
def test_a_network_is_shown_the_games_own_image(declared):
    training = opened(declared, mirror=True)
    arena = training.master.arena
    image = mirror_arrays(replace(arena.mirrors["blue"], always=True), arena.observe("blue"))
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


class ReadsTheMask(torch.nn.Module):
    def __init__(self, shapes, width):
        super().__init__()
        self.layer = torch.nn.Linear(5, width)

    def forward(self, obs):
        return 100 * self.layer(obs["action_mask"].float())


def test_a_body_that_reads_the_mask_learns_from_the_moves_that_it_made():
    def observe(self, team):
        seen = Chase.observe(self, team)
        return seen | {"action_mask": np.broadcast_to(np.arange(5) != 1, (*seen["alive"].shape, 5))}

    game, seen = type("Masked", (Chase,), {"mirror": LEFT_FOR_RIGHT, "observe": observe}), []
    settings = {"num_games": 16, "num_frames": 1, "num_mini_batch": 1, "ppo_epoch": 1, "threads": 1, "test": True}
    Training(env_name=game, network=ReadsTheMask, mirror=True, **settings).run(seen.append)
    assert seen[0]["red/kl"] < 1e-8


def test_what_a_mirror_cannot_serve_is_refused():
    with pytest.raises(InputError, match="differ in their mirror"):
        opened({"red": LEFT_FOR_RIGHT, "blue": LEFT_FOR_RIGHT | {"own": [1]}}, mirror=True, symmetric=True)
    game = type("Stated", (Chase,), {"mirror": LEFT_FOR_RIGHT, "state": lambda self: self.xy["red"][:, 0]})
    with pytest.raises(InputError, match="no mirror image"):
        Training(env_name=game, mirror=True, critic="state", num_games=4, test=True)


def test_one_policy_for_teams_of_two_sizes_keeps_each_ones_coins():
    one_step = {"num_mini_batch": 1, "ppo_epoch": 1, "normalize_observations": False}  # so nothing moves before it
    training = opened(LEFT_FOR_RIGHT, mirror=True, signal=1, symmetric=True, league=True, **one_step)
    seen = []
    training.run(seen.append)
    assert seen[0]["red/kl"] < 1e-8
