import numpy as np
import pytest
import torch

from fortattack.envs.spaces import Actions
from master import NetworkPolicy
from master.config.settings import LearnerSettings
from master.learner.ppo import PPO, has_choice
from master.rollout.buffer import Rollout
from models import GeneralNetwork


def test_a_choice_needs_a_number_or_two_options_of_one_part():
    masks = [[1, 0, 0, 1, 0, 0], [0, 0, 1, 1, 0, 0], [1, 0, 1, 0, 0, 1], [0, 0, 0, 0, 0, 0]]
    assert has_choice(torch.tensor(masks, dtype=torch.bool), (2, 3)).tolist() == [False, True, True, False]


def update(steps, deciding=1):
    """Six games, in which only the first steps offer a choice. The forced moves after them are paid far more."""
    policy = NetworkPolicy(GeneralNetwork([{"agents": 1, "shapes": {"own": [2]}}], (3,), width=8))
    seen = {"alive": np.ones((6, 1), bool), "own": np.ones((6, 1, 2), np.float32)}
    rollout = Rollout(steps, seen | {"action_mask": np.ones((6, 1, 3), bool)}, Actions((3,)))
    for array in rollout.observations.values():
        array.fill(1)
    rollout.observations["action_mask"][deciding:, ..., 1:] = False
    rollout.actions[:deciding, :, 0], rollout.log_prob[:deciding] = [0, 1, 2, 0, 1, 2], -np.log(3)
    rollout.reward[0, :, 0], rollout.reward[1:] = [0, 1, 5, 0, 2, 4], 100
    ppo = PPO(policy, LearnerSettings(gamma=0, team_reward=0, value_loss_coef=0, ppo_epoch=2, num_mini_batch=1))
    ppo.wrap_horizon(rollout, rollout.alive)
    return ppo.update(0)


def test_forced_moves_do_not_dilute_decisions():
    alone, among_forced = update(steps=1), update(steps=100)
    assert alone["decisions"] == among_forced["decisions"] == 6
    assert alone["kl"] > 0
    for name in ("gradient_norm", "entropy", "kl", "action_loss"):
        assert among_forced[name] == pytest.approx(alone[name], rel=0.01)


def test_a_rollout_with_no_decision_teaches_the_actor_nothing():
    metrics = update(steps=3, deciding=0)
    assert metrics["decisions"] == metrics["gradient_norm"] == 0
