"""The network on games that give rows by observer."""

import pytest
import torch
from torch.testing import assert_close

from models import GeneralNetwork
from models.passes import FusedPass


def group(agents, own=5, teammates=2, opponents=4, first=2):
    """Rows of teammates have 3 numbers, and those of opponents 20."""
    shapes = {"opponents": [opponents, 20]} if opponents else {}
    span = [first, teammates, 3] if teammates else []
    return {"agents": agents, "shapes": shapes | {"vector": [own + 3 * teammates]}, "teammates": span}


def lively(*groups, **options):
    network = GeneralNetwork(groups, **{"choices": [11, 7], "continuous": 1, "width": 16} | options)
    generator = torch.Generator().manual_seed(2)
    with torch.no_grad():
        for parameter in (parameter for parameter in network.parameters() if parameter.requires_grad):
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    return network


def observed(*groups, games=6, living=0.7, seed=0):
    generator = torch.Generator().manual_seed(seed)

    def rows(*shape):
        return torch.randn(shape, generator=generator) * (torch.rand(*shape[:-1], 1, generator=generator) < 0.6)

    agents = sum(each["agents"] for each in groups)
    inputs = {"alive": torch.rand(games, agents, generator=generator) < living}
    inputs |= {"state": rows(games, 4), "memory": torch.randn(games, agents, 16, generator=generator)}
    for kind, each in enumerate(groups):
        for name, shape in each["shapes"].items():
            inputs[f"{kind}/{name}"] = torch.randn(games, each["agents"], *shape, generator=generator)
        if "opponents" in each["shapes"]:
            inputs[f"{kind}/opponents"] = rows(games, each["agents"], *each["shapes"]["opponents"])
        if each["teammates"]:
            first, count, size = each["teammates"]
            teammates = rows(games, each["agents"], count, size).flatten(2)
            inputs[f"{kind}/vector"][..., first : first + count * size] = teammates
    return inputs


@pytest.mark.parametrize("living", [0, 0.7, 1])
@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ([group(3)], {}),
        ([group(3)], {"rounds": 3, "recurrent": True, "heads": 3}),
        ([group(3)], {"unshared": True, "normalise": True}),
        ([group(3, opponents=0)], {"pooling": "none"}),
        ([group(3, teammates=0)], {"rounds": 0}),
        ([group(3, opponents=0)], {}),
        ([group(1, own=40, teammates=0, opponents=0)], {}),
        ([group(2), group(1, own=17, teammates=5, opponents=1), group(2, teammates=0, opponents=0)], {"rounds": 2}),
    ],
)
def test_the_kernels_match_the_plain_network(groups, options, living):
    network, inputs = lively(*groups, **options), observed(*groups, living=living)
    assert all(map(FusedPass.suits, network.members))
    outputs = [run(inputs, attention=True) for run in (network, network.plain)]
    assert_close(*map(tuple, outputs), atol=1e-4, rtol=1e-4)
    losses = (output.logits.sin().sum() + output.values.cos().sum() for output in outputs)
    gradients = [torch.autograd.grad(loss, [*network.parameters()], materialize_grads=True) for loss in losses]
    assert_close(*gradients, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("teammates", "rounds", "hears"), [(2, 0, False), (2, 1, False), (2, 2, True), (0, 0, False), (0, 1, True)]
)
def test_an_agent_hears_its_teammates_only_in_rounds_of_messages(teammates, rounds, hears):
    kind = group(3, teammates=teammates)
    network, inputs = lively(kind, rounds=rounds), observed(kind, living=1)
    others = observed(kind, living=1, seed=1)
    for key in ("0/vector", "0/opponents"):
        others[key][:, 0] = inputs[key][:, 0]
    before, after = network(inputs, attention=True), network(others)
    assert torch.allclose(before.logits[:, 0], after.logits[:, 0], atol=1e-5) != hears
    assert before.opponent_attention.shape == (6, 1, 2, 3, 4)
    assert (before.team_attention is None) == (not teammates and not rounds)


def test_attention_falls_on_the_rows_that_hold_somebody_and_are_seen():
    network, inputs = lively(group(3)), observed(group(3))
    inputs["sees_team"] = torch.tensor([True, False]).expand(6, 3, 2)
    output, alive = network(inputs, attention=True), inputs["alive"][..., None]
    teammates = inputs["0/vector"][..., 2:8].unflatten(-1, (2, 3)).any(-1) & inputs["sees_team"]
    for weights, present in (
        (output.team_attention, teammates),
        (output.opponent_attention, inputs["0/opponents"].any(-1)),
    ):
        assert torch.equal(weights[:, 0, 0] > 0, present & alive)
        assert_close(weights[:, 0, 1].sum(-1), (present & alive).any(-1).float())


def test_rows_have_no_order_and_empty_ones_change_nothing():
    network, inputs = lively(group(3)), observed(group(3))
    before, (first, second), after = (
        inputs["0/vector"][..., :2],
        inputs["0/vector"][..., 2:8].chunk(2, dim=-1),
        inputs["0/vector"][..., 8:],
    )
    larger = {
        "0/vector": torch.cat([before, second, 0 * first, first, after], dim=-1),
        "0/opponents": torch.nn.functional.pad(inputs["0/opponents"].flip(2), (0, 0, 3, 0)),
    }
    assert_close(network(inputs | larger).logits, network(inputs).logits, atol=1e-5, rtol=1e-4)


def test_an_agent_may_see_nothing_but_rows():
    kind = group(3, own=0, first=0)
    output = lively(kind)(observed(kind, living=1), attention=True)
    assert output.team_attention.shape == (6, 1, 2, 3, 2)
    assert output.logits.std(dim=0).min() > 0
