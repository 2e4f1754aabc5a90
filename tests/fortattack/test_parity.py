"""The kernel against steps recorded from the original program."""

from pathlib import Path

import numpy as np
import pytest

from fortattack import Game

DATA = Path(__file__).parent / "data"


def assert_matches(path):
    with np.load(path) as recorded:
        games, agents, _ = recorded["state"].shape
        guards = int(recorded["num_guards"])
        game = Game(games, guards, agents - guards)
        game.state[:], game.steps[:] = recorded["state"], recorded["step"]
        result = game.step(recorded["action"])
        np.testing.assert_allclose(game.state, recorded["next_state"], rtol=0, atol=1e-6, err_msg=path.name)
        np.testing.assert_allclose(result.reward, recorded["reward"], rtol=0, atol=1e-6, err_msg=path.name)
        np.testing.assert_array_equal(result.outcome, recorded["outcome"], err_msg=path.name)
        np.testing.assert_array_equal(game.steps, recorded["step"] + 1, err_msg=path.name)


@pytest.mark.parametrize("sizes", ["4v4", "40v4"])
def test_the_recordings_kept_here(sizes):
    assert_matches(DATA / f"steps_{sizes}.npz")


def test_every_reference_recording(reference):
    paths = sorted(reference.glob("steps_*.npz"))
    assert paths
    for path in paths:
        assert_matches(path)
