import re

import numpy as np
import pytest
import torch

from fortattack.game.arena import observation
from master import load_policy
from models import PublishedNetwork


def test_it_has_the_published_number_of_parameters():
    assert sum(parameter.numel() for parameter in PublishedNetwork().parameters()) == 158_153


def test_it_matches_every_recording_of_the_original(reference):
    compared = 0
    for path in reference.glob("network_*.npz"):
        recording, num_guards = np.load(path), int(re.search(r"(\d+)v", path.name)[1])
        guards, attackers = np.split(recording["state"], [num_guards], axis=1)
        for name in (key.removesuffix("_probs") for key in recording if key.endswith("_probs")):
            checkpoint, team = name.split("_")
            policy = load_policy(next(reference.glob(f"marlsave/*/{checkpoint}.pt")), team)
            own, opponents = (guards, attackers) if team == "guards" else (attackers, guards)
            steps = np.zeros(len(own))
            insight = policy.explain(observation(own, opponents, steps, 100), policy.blank_memory(*own.shape[:2]))
            found = {
                "probs": policy.action_probs(own, opponents, steps),
                "value": insight.values[..., 0],
                "team_attention": insight.team_attention[:, -1, 0],
                "opponent_attention": insight.opponent_attention[:, 0, 0],
            }
            for key, array in found.items():
                expected = recording[f"{name}_{key}"].reshape(array.shape)
                relative = 1e-4 if key == "value" else 0  # values run to the tens
                np.testing.assert_allclose(array, expected, relative, 1e-4, err_msg=f"{path.name} {name} {key}")
            compared += 1
    assert compared >= 6


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_loading_weights_refreshes_the_cached_products(scene, mode):
    network, other, inputs = PublishedNetwork(seed=1), PublishedNetwork(seed=2), scene(3, 3, 2)
    with mode():
        network(inputs)
    network.load_state_dict(other.state_dict())
    with mode():
        assert torch.equal(network(inputs).logits, other(inputs).logits)


def edit_the_data(network):
    network.dist["linear"].bias.data[3] += 1


def replace_a_weight(network):
    network.dist["linear"].bias = torch.nn.Parameter(torch.arange(8.0))


def assign_weights(network):
    network.load_state_dict(PublishedNetwork(seed=2).state_dict(), assign=True)


@pytest.mark.parametrize("change", [edit_the_data, replace_a_weight, assign_weights])
def test_a_change_to_the_weights_after_acting_is_never_missed(scene, change):
    network, inputs = PublishedNetwork(seed=1), scene(3, 3, 2)
    with torch.no_grad():
        network(inputs)
        change(network)
        torch.testing.assert_close(network(inputs)[:2], network(inputs, attention=True)[:2], atol=1e-4, rtol=1e-4)


def test_acting_first_cuts_off_no_gradient(scene):
    network, inputs = PublishedNetwork(), scene(3, 3, 2)
    with torch.inference_mode():
        network(inputs)
    output = network(inputs)
    (output.logits.square().sum() + output.values.sum()).backward()
    untouched = [name for name, weight in network.named_parameters() if weight.grad is None or not weight.grad.any()]
    assert untouched == ["oppUpdate.0.weight", "oppUpdate.0.bias"]


@pytest.mark.parametrize(("games", "agents", "others"), [(1, 1, 1), (3, 1, 2), (70, 5, 5), (2, 170, 3), (0, 2, 2)])
def test_the_kernel_for_acting_agrees_with_the_plain_pass(games, agents, others):
    network, generator = PublishedNetwork(seed=1), torch.Generator().manual_seed(0)
    inputs = {
        "own": torch.randn(games, agents, 6, generator=generator),
        "opponents": torch.randn(games, others, 6, generator=generator),
    }
    with torch.no_grad():
        for name, parameter in network.named_parameters():
            if name.endswith("bias"):
                parameter.normal_(std=0.3, generator=generator)
        fused, plain = network(inputs), network(inputs, attention=True)
    torch.testing.assert_close(fused[:2], plain[:2], atol=1e-5, rtol=1e-4)


def test_one_made_in_inference_mode_acts():
    inputs = {"own": torch.ones(1, 2, 6), "opponents": torch.ones(1, 2, 6)}
    with torch.inference_mode():
        logits = PublishedNetwork(seed=1)(inputs).logits
    torch.testing.assert_close(logits, PublishedNetwork(seed=1)(inputs).logits)
