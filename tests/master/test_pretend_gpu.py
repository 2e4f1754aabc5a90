"""The CUDA path, on a machine with no GPU. test_cuda.py needs a real one."""

import pytest
import torch

from examples.capture_the_flag import CaptureTheFlag
from examples.plugins.learners import Myopic
from master import PPO, Training
from tests.pretend_gpu import DeviceError, is_on_gpu, pretend_gpu

TINY = {"device": "cuda", "threads": 1, "width": 16, "num_games": 4, "num_steps": 2, "num_frames": 16, "test": True}


def train(**settings):
    """Two updates. Gives the stand-in for the GPU."""
    with pretend_gpu() as gpu:
        training = Training(**TINY | settings)
        training.run(progress=False)
    for roster in training.master.rosters.values():
        assert all(map(is_on_gpu, roster.players[0].policy.network.parameters()))
    return gpu


class Guesser(PPO):
    def __init__(self, policy, settings, seed):
        self.head = torch.nn.Linear(2, 1)
        super().__init__(policy, settings, seed)

    def extra_loss(self, batch, output):
        return self.head(output.values)[..., 0].square()


class Careless(PPO):
    def action_loss(self, log_ratio, advantage):
        return super().action_loss(log_ratio, advantage) + torch.zeros(log_ratio.shape)


class Impatient(PPO):
    def action_loss(self, log_ratio, advantage):
        return super().action_loss(log_ratio, advantage) / (1 + advantage.abs().max().item())


@pytest.mark.parametrize(
    "settings",
    [
        {"league": True, "snapshot_interval": 1, "kl_coef": 0.1, "optimiser": "muon"},
        {"recurrent": True, "rounds": 2, "critic": "state"},
        {"algo": "dqn", "replay_batch": 8},
        {"algo": Guesser},
        {"env_name": CaptureTheFlag, "normalize_observations": True, "mirror": True},
    ],
    ids=["league", "recurrent", "dqn", "own modules", "another game"],
)
def test_training_never_mixes_devices(settings):
    train(**settings)


def test_a_tensor_that_was_left_on_the_cpu_is_caught():
    with pytest.raises(DeviceError, match="add mixes tensors"):
        train(algo=Careless)


def waits_of_another_minibatch(**settings):
    once, twice = (train(ppo_epoch=epochs, num_mini_batch=1, **settings).waits for epochs in (1, 2))
    return twice - once


@pytest.mark.parametrize("settings", [{}, {"mirror": True}], ids=str)
def test_a_minibatch_never_waits_for_the_device(settings):
    train(**settings)  # which sends any constants there for good
    assert not waits_of_another_minibatch(**settings)


def test_a_wait_in_a_minibatch_is_caught():
    assert waits_of_another_minibatch(algo=Impatient) == {"item": 4}  # two teams, and two updates


def test_a_learners_draws_on_the_device_follow_the_seed():
    first, again, other = (train(algo=Myopic, seed=seed).seeds for seed in (1, 1, 2))
    assert first == again and len({*first, *other}) == 2 * len(first) > 0
