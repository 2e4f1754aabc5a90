"""A thinned batch costs less, and teaches the same on average."""

import numpy as np
import pytest
import torch

from master.learner.thinning import thin
from models import TeamNetwork


@pytest.mark.parametrize("recurrent", [False, True])
def test_thinned_gradients_average_to_the_whole_one(learner, contest, collect, recurrent):
    player = learner(TeamNetwork(16, recurrent=recurrent))
    collect(contest(player, games=16, steps=8, max_steps=50))
    batch, _ = player.learner._standardise()
    rows, rng = torch.arange(len(batch["weight"])), np.random.default_rng(0)
    whole, _ = player.learner.gradient(batch, rows)
    thinned = [thin(batch, 0.4, rng) for _ in range(300)]
    errors = torch.stack([player.learner.gradient(each, rows)[0] for each in thinned]) - whole
    assert errors.mean(0).norm() < 0.2 * errors.norm(dim=1).mean()
    kept = np.mean([(each["weight"] > 0).sum() / batch["weight"].sum() for each in thinned])
    assert 0.3 < kept < 0.42


def test_the_kernels_and_pytorch_weigh_a_thinned_batch_alike(learner, contest, collect):
    player = learner(TeamNetwork(16))
    collect(contest(player, games=16, steps=8, max_steps=50))
    batch = thin(player.learner._standardise()[0], 0.4, np.random.default_rng(0))
    batch["log_prob"] = batch["log_prob"] + 0.1  # as if the policy had moved
    rows, tuned = torch.arange(len(batch["weight"])), player.learner.route().kernels
    on_kernels = player.learner.gradient(batch, rows)
    player.policy.network.last.register_forward_pre_hook(lambda *_: None)
    assert tuned and not player.learner.route().kernels
    torch.testing.assert_close(player.learner.gradient(batch, rows), on_kernels, atol=1e-4, rtol=1e-3)
