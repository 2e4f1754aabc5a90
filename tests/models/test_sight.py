import pytest
import torch
from torch.testing import assert_close

from models import TeamNetwork
from models.architecture import Architecture
from models.build import build_network


@pytest.fixture
def blinkered(scene):
    inputs, generator = scene(9, 4, 3), torch.Generator().manual_seed(1)
    masks = {
        key: torch.rand(9, 4, n, generator=generator) < 0.6 for key, n in (("sees_team", 4), ("sees_opponents", 3))
    }
    return inputs | masks | {"memory": torch.randn(3, 4, 16, generator=generator)}


def test_the_kernels_match_the_plain_network_under_limited_sight_and_with_memory(blinkered):
    network = TeamNetwork(16, rounds=2, recurrent=True)
    outputs = [run(blinkered, attention=True) for run in (network, network.plain)]
    assert_close(*map(tuple, outputs), atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(output.logits.square().sum(), list(network.parameters())) for output in outputs]
    assert_close(*gradients, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"pooling": "none", "agents": 4, "opponents": 3}, {"published": True}, {"critic": "state"}]
)
def test_an_unseen_opponent_changes_no_action_but_a_central_critic_knows(blinkered, options):
    network = build_network(Architecture(features="fortattack", **options), seed=0)
    blinkered["sees_opponents"][..., 0] = False
    moved = blinkered | {"opponents": blinkered["opponents"].clone()}
    moved["opponents"][:, 0, 1:] += 0.5
    before, after = network(blinkered), network(moved)
    assert_close(before.logits, after.logits)
    assert torch.equal(before.values, after.values) == ("critic" not in options)


def test_mean_pooling_weighs_all_that_are_seen_alike(blinkered):
    output = TeamNetwork(rounds=2, pooling="mean")(blinkered, attention=True)
    for weights in (output.team_attention, output.opponent_attention):
        assert_close(weights, (weights > 0) / (weights > 0).sum(-1, keepdim=True).clamp(min=1))
