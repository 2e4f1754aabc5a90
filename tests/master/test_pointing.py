"""Actions that point at rows, from a game's declaration to a player of other sizes."""

import numpy as np
import pytest
from gymnasium import spaces

import fortattack
from eval import match, render
from fortattack.envs.pettingzoo.layout import survey
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master import Training
from models import GeneralNetwork

pytestmark = pytest.mark.usefixtures("one_thread", "no_pictures")


class Weakest(fortattack.Arena):
    """The team wins if its first agent points at the weakest opponent. Action 0 points at nobody."""

    def __init__(self, num_games, rng, rows=3, points_at="opponents", actions=0):
        self.team_sizes, self.points_at = {"red": 1}, points_at or None
        self.action_space = spaces.Discrete(actions or 1 + rows)
        self.health = np.zeros((num_games, rows))

    def reset(self, mask):
        self.health[mask] = 0.1 + (self.rng.random(self.health[mask].shape).argsort(axis=1) > 0)

    def observe(self, team):
        alive, mask = np.ones((self.num_games, 1), bool), np.ones((self.num_games, 1, self.action_space.n))
        return {"alive": alive, "own": mask[..., :1], "opponents": self.health[:, None, :, None], "action_mask": mask}

    def state(self):
        return self.health

    def step(self, actions):
        won, done = actions["red"][:, 0] == 1 + self.health.argmin(axis=1), np.ones(self.num_games, bool)
        return fortattack.Transition({"red": fortattack.TeamStep(won, done, False, won)}, done)


def trained(folder, **settings):
    settings = {"rounds": 0, "num_games": 64, "num_steps": 2, "num_frames": 4000} | settings
    training = Training(env_name=Weakest, save_dir=folder, **settings)
    training.run(progress=False)
    return training


def wins(run, **env_args):
    return match(teams={"red": str(run)}, game={"env_name": Weakest, "env_args": env_args}, episodes=200).scores("red")


@pytest.mark.parametrize(
    "settings", [{}, {"recurrent": True}, {"critic": "state"}, {"algo": "dqn", "lr": 0.01}], ids=str
)
def test_a_player_that_learnt_among_three_rows_points_among_twelve(tmp_path, settings):
    policy = trained(tmp_path, **settings).master.rosters["red"].players[0].policy
    assert bool(policy.route().kernels) == ("algo" not in settings)
    assert wins(tmp_path, rows=12).item() > 0.9  # chance gives 1 in 13


@pytest.mark.parametrize("critic", ["own", "state"])
def test_a_replay_shows_no_values_from_a_critic_that_lacks_its_state(tmp_path, critic):
    trained(tmp_path, critic=critic, num_frames=128)
    (replay,) = render(teams={"red": str(tmp_path)}, game={"env_name": Weakest}).replays
    assert np.isnan(replay.values["red"][..., 0]).all() == (critic == "state")


def test_training_goes_on_among_more_rows(tmp_path):
    trained(tmp_path / "few")
    trained(tmp_path / "many", env_args={"rows": 7}, teams={"red": {"start": str(tmp_path / "few")}})
    assert wins(tmp_path / "many", rows=7).item() > 0.9


@pytest.mark.parametrize(
    ("settings", "env_args"),
    [
        ({"network": "mlp"}, {"rows": 4}),
        ({"env_args": {"points_at": ""}}, {"rows": 4}),
        ({}, {"rows": 2, "actions": 4}),
        ({}, {"rows": 2, "actions": 4, "points_at": ""}),
    ],
)
def test_a_player_whose_actions_would_mean_something_else_is_refused(tmp_path, settings, env_args):
    trained(tmp_path, **settings)
    with pytest.raises(InputError, match="does not fit red"):
        wins(tmp_path, **env_args)


def test_it_is_exported(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    trained(tmp_path / "run")
    main(["export", str(tmp_path / "run"), "--team", "red", "--out", str(tmp_path / "red.onnx")])
    given = {"alive": np.ones((1, 1), bool), "action_mask": np.ones((1, 1, 4), bool)}
    given |= {"own": np.ones((1, 1, 1), np.float32), "opponents": np.float32([[[[1.1], [0.1], [1.1]]]])}
    (probs,) = onnxruntime.InferenceSession(tmp_path / "red.onnx").run(["probs"], given)
    assert probs[0, 0, 2] > 0.9


@pytest.mark.parametrize(
    ("env_args", "message"),
    [
        ({"points_at": "enemies"}, "expected opponents or teammates"),
        ({"points_at": "teammates"}, "0 rows of teammates"),
        ({"actions": 2}, "3 rows of opponents and 2 actions"),
    ],
)
def test_a_wrong_declaration_is_refused(env_args, message):
    with pytest.raises(InputError, match=message):
        Training(env_name=Weakest, env_args=env_args, test=True).run()


def test_a_network_with_too_few_actions_for_its_rows_is_refused():
    with pytest.raises(ValueError, match="an action for each"):
        GeneralNetwork([{"agents": 1, "shapes": {"own": [1], "opponents": [3, 1]}}], [2], points_at="opponents")


def test_a_pettingzoo_game_declares_it_in_its_metadata():
    class Game:
        possible_agents, metadata = ["red_0", "blue_0"], {"points_at": {"red": "opponents"}}

        def observation_space(self, agent):
            return spaces.Dict(own=spaces.Box(0, 1, (2,)), opponents=spaces.Box(0, 1, (3, 2)))

        def action_space(self, agent):
            return spaces.Discrete(4)

    layout, _ = survey(Game(), {}, 0)
    assert [space.points_at for space in layout.spaces.values()] == ["opponents", ""]
