"""Each ability on a game that needs it, beside a control that lacks it and must fail."""

from pathlib import Path

import numpy as np
import pytest

from master import Callback, Training, load_policy

pytestmark = pytest.mark.usefixtures("no_workers")

GAMES = Path(__file__).with_name("tiny_games.py")
QUICK = {"num_games": 16, "num_steps": 8, "width": 32, "lr": 1e-2, "ppo_epoch": 2, "num_mini_batch": 1, "threads": 1}
LONG = "Recall", "Treadmill", "Patience"  # the others end after one step


class History(Callback, list):
    def on_update(self, master, metrics):
        self.append(metrics)


def trained(game, updates=25, arguments=(), **settings):
    # As many steps, in fewer calls of the network. DQN would learn less often from them.
    shape = {} if game in LONG or settings.get("algo") == "dqn" else {"num_games": 64, "num_steps": 2}
    settings = QUICK | shape | {"test": "save_dir" not in settings, "num_frames": 128 * updates} | settings
    training, history = Training(env_name=f"{GAMES}:{game}", env_args=dict(arguments), **settings), History()
    training.run([history])
    return training, history


def earned(game, updates=25, arguments=(), key="crew/return", **settings):
    return np.mean([metrics[key] for metrics in trained(game, updates, arguments, **settings)[1][-3:]])


@pytest.mark.parametrize(("action", "updates"), [("discrete", 14), ("multi", 16), ("continuous", 16), ("mixed", 24)])
def test_every_kind_of_action_is_learnt(action, updates):
    assert earned("Echo", updates, {"action": action}) > 0.8
    assert earned("Echo", updates, {"action": action, "blind": True}) < 0.55


def test_teammates_with_unlike_spaces_each_learn_their_part():
    assert earned("Unlike", 14, network="mlp") > 0.75
    assert earned("Unlike", 14, {"blind": True}, network="mlp") < 0.5


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_masks_are_obeyed_and_used(algo):
    settings = {"algo": algo, "replay_batch": 128, "final_epsilon": 0}
    history = trained("Locked", 18, **settings)[1]
    assert history[0]["crew/return"] > 0.4  # a closed action was never open to chance
    assert history[-1]["crew/return"] > 0.9
    assert earned("Locked", 12, {"told": False}, **settings) < 0.5


def test_a_cue_is_recalled_only_with_memory():
    assert earned("Recall", 60, recurrent=True, lr=4e-3, ppo_epoch=4) > 0.8
    assert earned("Recall", 60, lr=4e-3, ppo_epoch=4) < 0.5


@pytest.mark.parametrize(("network", "solved"), [("default", True), ("mean", True), ("mlp", False)])
def test_messages_share_a_teammates_sight_except_in_the_mlp(network, solved):
    assert earned("Telephone", 20, network=network, rounds=1) == pytest.approx(1 if solved else 2 / 3, abs=0.1)


def test_agents_act_alone_unless_messages_are_asked_for():
    assert earned("Telephone", 20) == pytest.approx(2 / 3, abs=0.1)


def test_attention_finds_the_marked_opponent():
    assert earned("Spotter", 30) > 0.9


def test_normalising_reveals_a_faint_cue_and_is_saved(tmp_path):
    assert earned("Faint", 14, save_dir=tmp_path) > 0.9
    assert earned("Faint", 14, normalize_observations=False) < 0.5
    seen = {"alive": np.ones((3, 2), bool), "own": 1000 + np.eye(3, dtype=np.float32)[:, None].repeat(2, 1) / 10}
    policy = load_policy(tmp_path, "crew", deterministic=True)
    assert policy.act(seen, policy.blank_memory(3, 2), np.random.default_rng(0)).actions.T.tolist() == [[0, 1, 2]] * 2


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
@pytest.mark.parametrize(("cut", "low", "high"), [(True, 4.6, 5.4), (False, 1.3, 2.3)])
def test_under_truncation_the_value_approaches_that_of_an_endless_game(algo, cut, low, high):
    """That is 1 / (1 − γ) = 5. If the same episodes terminate, it is under their length."""
    settings = {"algo": algo, "gamma": 0.8, "target_interval": 5, "replay_batch": 128, "normalize_values": False}
    training, _ = trained("Treadmill", 40, {"cut": cut}, rounds=0, **settings)
    assert low < training.master.rollouts["crew"].values[..., 0].mean() < high


def test_only_a_central_critic_foresees_what_the_state_alone_holds():
    assert earned("Lottery", 15, key="crew/explained_variance", critic="state") > 0.9
    assert earned("Lottery", 15, key="crew/explained_variance") < 0.1


@pytest.mark.parametrize(("algo", "updates"), [("ppo", 40), ("a2c", 50), ("dqn", 20)])
def test_each_learner_waits_for_the_larger_reward_unless_it_has_no_foresight(algo, updates):
    settings = {"algo": algo, "target_interval": 10, "replay_batch": 128, "final_epsilon": 0, "rounds": 0}
    assert earned("Patience", updates, **settings) > 0.9
    assert earned("Patience", min(updates, 25), gamma=0, **settings) < 0.45
