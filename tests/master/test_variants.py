"""FortAttack with memory, baselines, other learners and limited sight."""

import math

import numpy as np
import pytest

from eval.plots.curves import read_metrics
from fortattack.game.arena import FortVenue
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from master import Training, load_policy
from master.learner.replay_buffer import ReplayBuffer
from master.learner.returns import n_step_returns

SMALL = {"num_agents": 5, "num_games": 6, "num_steps": 5, "num_env_steps": 7, "num_frames": 90, "threads": 1}
BLINKERS = {"sight_range": 1.5, "sight_angle": 2, "masking": True, "mask_dist": 0.5, "dropout_masking": True}


@pytest.mark.parametrize(
    "variant",
    [
        {"recurrent": True},
        {"recurrent": True, "unshared": True, "rounds": 2, "width": 16},
        {"network": "mlp", "recurrent": True, **BLINKERS},
        {"network": "mean", "critic": "state", **BLINKERS},
        {"network": "published", **BLINKERS},
        {"algo": "a2c", "league": True, "snapshot_interval": 1, "recurrent": True, "pool_share": 0.3},
    ],
    ids=lambda variant: " ".join(map(str, list(variant.values())[:2])),
)
def test_learning_sees_just_what_the_players_saw_and_remembered(tmp_path, variant):
    """Otherwise the first minibatch's probabilities would differ from those that were played."""
    run = Training(**SMALL | variant, ppo_epoch=1, num_mini_batch=1, save_dir=tmp_path).run()
    assert np.nanmax(np.abs(read_metrics(run.path)["guards/kl"])) < 1e-6
    Training(continue_training=True, load_dir=tmp_path, num_frames=1, threads=1).run()
    assert max(run.checkpoints()) == 4


def test_dqn_plays_greedily_once_frozen(tmp_path):
    Training(**SMALL, algo="dqn", replay_batch=16, save_dir=tmp_path).run()
    seen = FortVenue(3, 2).open(4).observe("guards")
    probs = load_policy(tmp_path, "guards").action_probs(seen["own"], seen["opponents"], np.zeros(4))
    assert set(probs.ravel().tolist()) == {0, 1}


def test_an_mlp_refuses_other_team_sizes(tmp_path):
    Training(**SMALL | {"num_frames": 1}, network="mlp", save_dir=tmp_path).run()
    with pytest.raises(InputError, match="only 3 guards against 2"):
        load_policy(tmp_path, "guards", arena=FortVenue(2, 2).open(1))


def test_sight_has_a_range_and_a_cone_and_teammates_a_range():
    arena = FortVenue(3, 3, sight=Sight(sight_range=0.5, sight_angle=math.pi / 2, masking=True, mask_dist=0.25)).open(1)
    arena.game.state[0, :, 1:3] = [[0, 0], [0.2, 0], [0.4, 0], [0.1, 0.4], [0, 0.6], [0.3, 0.2]]
    arena.game.state[0, :, 3] = math.pi / 2 + 4 * math.pi
    seen = arena.observe("guards")
    assert seen["sees_opponents"][0, 0].tolist() == [True, False, False]  # in view, too far, too far aside
    assert seen["sees_team"][0].tolist() == [[True, True, False], [True, True, True], [False, True, True]]


def test_links_drop_at_their_rate_and_anew_each_step_but_not_each_look():
    arena = FortVenue(sight=Sight(dropout_masking=True, dropout_rate=0.2)).open(200)
    first, again = (arena.observe("guards")["sees_team"] for _ in range(2))
    arena.step(dict.fromkeys(arena.team_sizes, np.zeros((200, 5), int)))
    assert (first == again).all()
    assert (first & arena.observe("guards")["sees_team"]).mean() == pytest.approx(0.64, abs=0.03)


def test_n_step_returns_stop_at_ends_cuts_and_the_edge():
    reward, discount = np.float32([1, 2, 4, 8, 16]), np.float32([0.5, 0, 0.5, 0.5, 0.5])
    cut = np.array([False, True, False, True, False])  # a termination, and then a truncation
    total, remaining, last = n_step_returns(reward[:, None, None], discount[:, None, None], cut[:, None], 3)
    assert total.ravel().tolist() == [2, 2, 8, 8, 16]
    assert remaining.ravel().tolist() == [0, 0, 0.25, 0.5, 0.5]
    assert last.ravel().tolist() == [1, 1, 3, 3, 4]


def test_replay_keeps_the_newest_and_favours_errors_which_importance_undoes():
    replay = ReplayBuffer(3, exponent=1)
    replay.add({"x": np.arange(2)})
    replay.add({"x": np.arange(2, 4)})
    replay.prioritise(np.arange(3), np.array([6.0, 1, 3]))
    rows = replay.sample(20_000, 1, np.random.default_rng(0))[1]
    assert np.bincount(rows["x"]) / 20_000 == pytest.approx([0, 0.1, 0.3, 0.6], abs=0.02)
    assert np.average(rows["x"], weights=rows["importance"]) == pytest.approx(2, abs=0.03)
