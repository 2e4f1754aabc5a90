"""The network on games that give rows by observer."""

import pytest
import torch
from torch.testing import assert_close

from models import GeneralNetwork
from models.reordering import join_kinds
from models.route import can_use_kernels


def group(agents, own=5, teammates=2, opponents=4):
    """Rows of teammates have 3 numbers, and those of opponents 20."""
    shapes = {"own": [own], "opponents": [opponents, 20], "teammates": [teammates, 3]}
    return {"agents": agents, "shapes": {name: shape for name, shape in shapes.items() if shape[0] or name == "own"}}


def lively(*groups, **options):
    network = GeneralNetwork(groups, **{"choices": [11, 7], "continuous": 1, "width": 16, "rounds": 1} | options)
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
    kinds = [{name: rows(games, each["agents"], *shape) for name, shape in each["shapes"].items()} for each in groups]
    for parts in kinds:
        parts["own"] = torch.randn(parts["own"].shape, generator=generator)
    return inputs | join_kinds(kinds)


@pytest.mark.parametrize("living", [0, 0.7, 1])
@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ([group(3)], {}),
        ([group(3)], {"rounds": 3, "recurrent": True, "heads": 3}),
        ([group(3)], {"unshared": True, "normalise": True}),
        ([group(3, teammates=0, opponents=0)], {"pooling": "none"}),
        ([group(3, teammates=0)], {"rounds": 0}),
        ([group(3, opponents=0)], {}),
        ([group(1, own=40, teammates=0, opponents=0)], {}),
        ([group(2), group(1, own=17, teammates=5, opponents=1), group(2, teammates=0, opponents=0)], {"rounds": 2}),
    ],
)
def test_the_kernels_match_the_plain_network(groups, options, living):
    network, inputs = lively(*groups, **options), observed(*groups, living=living)
    assert can_use_kernels(network, inputs)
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
    for key in kind["shapes"]:
        others[key][:, 0] = inputs[key][:, 0]
    before, after = network(inputs, attention=True), network(others)
    assert torch.allclose(before.logits[:, 0], after.logits[:, 0], atol=1e-5) != hears
    assert before.opponent_attention.shape == (6, 1, 2, 3, 4)
    assert (before.team_attention is None) == (not teammates and not rounds)


def test_attention_falls_on_the_rows_that_hold_somebody_and_are_seen():
    network, inputs = lively(group(3)), observed(group(3))
    inputs["sees_team"] = torch.tensor([True, False]).expand(6, 3, 2)
    output, alive = network(inputs, attention=True), inputs["alive"][..., None]
    teammates = inputs["teammates"].any(-1) & inputs["sees_team"]
    for weights, present in (
        (output.team_attention, teammates),
        (output.opponent_attention, inputs["opponents"].any(-1)),
    ):
        assert torch.equal(weights[:, 0, 0] > 0, present & alive)
        assert_close(weights[:, 0, 1].sum(-1), (present & alive).any(-1).float())


def test_rows_have_no_order_and_empty_ones_change_nothing():
    network, inputs = lively(group(3)), observed(group(3))
    larger = {side: torch.nn.functional.pad(inputs[side].flip(2), (0, 0, 3, 0)) for side in ("teammates", "opponents")}
    assert_close(network(inputs | larger).logits, network(inputs).logits, atol=1e-5, rtol=1e-4)


def test_an_agent_may_see_nothing_but_rows():
    kind = group(3, own=0)
    output = lively(kind)(observed(kind, living=1), attention=True)
    assert output.team_attention.shape == (6, 1, 2, 3, 2)
    assert output.logits.std(dim=0).min() > 0


def test_the_hidden_state_is_what_the_heads_read():
    network, inputs = lively(group(3), recurrent=True), observed(group(3), living=1)
    output, (layers,) = network(inputs), network.members
    assert output.hidden.shape == (6, 3, 16)
    assert_close(layers.value_head(layers.value_last(output.hidden).relu()), output.values)


class Gated(GeneralNetwork):
    def __init__(self, groups, **options):
        super().__init__(groups, **options)
        self.layers = torch.nn.ModuleList([torch.nn.Linear(5, 5)])

    def forward(self, inputs, attention=False):
        return super().forward(inputs | {"own": self.layers[0](inputs["own"])}, attention)


def test_a_layer_in_front_gets_the_gradient_of_the_plain_network():
    network, inputs = Gated([group(3)], choices=[4], width=16), observed(group(3))
    network.load_state_dict(network.state_dict())
    (gate,) = network.layers
    outputs = network(inputs), network.plain(inputs | {"own": gate(inputs["own"])})
    found, expected = (torch.autograd.grad(output.logits.sum(), gate.weight)[0] for output in outputs)
    assert expected.abs().max() > 0
    assert_close(found, expected)
