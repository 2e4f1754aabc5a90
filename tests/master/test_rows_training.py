"""A PettingZoo game with rows of teammates and opponents, from its observations to a trained team."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from eval import match
from fortattack import InputError, PettingZooVenue
from fortattack.envs.entities import visible
from master import Training, load_policy

GAME = str(Path(__file__).parents[1] / "skirmish.py")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {"num_games": 32, "num_steps": 12, "num_frames": 9000, "width": 32, "lr": 6e-3, "threads": 1}
    teams = {"blue": {"players": ["bot:random"]}}
    return Training(env_name=GAME, teams=teams, save_dir=tmp_path_factory.mktemp("rows"), **settings).run().path


def test_the_rows_reach_the_network_as_the_game_gave_them():
    with closing(PettingZooVenue(GAME, workers=1).open(2)) as arena:
        obs, space = arena.observe("red"), arena.spaces["red"]
    places = obs["own"][..., :2]
    assert np.allclose(obs["teammates"][:, 0, :, :2], places[:, 1:] - places[:, :1], atol=1e-6)
    assert visible(space, obs, "teammates").shape == visible(space, obs, "opponents").shape == (2, 3, 2)


@pytest.mark.parametrize("sizes", [{}, {"red": 6, "blue": 5}, {"red": 1, "blue": 1}])
def test_a_trained_team_beats_random_play_at_any_size(run, no_workers, sizes):
    venue = PettingZooVenue(GAME, sizes, workers=1)
    table = match(teams={"red": [run, "bot:random"], "blue": "bot:random"}, venue=venue, episodes=96)
    trained, random = table.scores("red").ravel()
    assert trained > random + 0.1


def test_an_mlp_needs_the_rows_that_it_was_trained_on(no_workers, tmp_path):
    Training(env_name=GAME, network="mlp", num_games=1, num_frames=1, width=16, threads=1, save_dir=tmp_path).run()
    with (
        closing(PettingZooVenue(GAME, {"blue": 3}, workers=1).open(1)) as arena,
        pytest.raises(InputError, match="fit"),
    ):
        load_policy(tmp_path, "red", arena=arena)
