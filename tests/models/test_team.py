import copy

import pytest
import torch
from torch.testing import assert_close

from fortattack.envs.entities import Features
from models import TeamNetwork


def lively(width=32, heads=2, rounds=1):
    """A fresh network has zero biases and a tiny head, which would hide mistakes."""
    network, generator = TeamNetwork(width, heads, rounds, seed=1), torch.Generator().manual_seed(2)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn(parameter.shape, generator=generator)
    return network


def gradients(network, output):
    generator = torch.Generator().manual_seed(3)
    loss = sum((part * torch.randn(part.shape, generator=generator)).sum() for part in output[:2])
    names, parameters = zip(*network.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, parameters, materialize_grads=True), strict=True))


def assert_fused_is_plain(network, inputs):
    fused, plain = network(inputs, attention=True), network.plain(inputs, attention=True)
    assert_close(fused, plain, atol=1e-4, rtol=1e-4)
    found = gradients(network, fused)
    for name, expected in gradients(network, plain).items():
        assert (found[name] - expected).abs().max() <= 1e-4 * (1 + expected.abs().max()), name


@pytest.fixture(params=["forward", "plain"])
def path(request):
    return request.param


@pytest.mark.parametrize(("width", "heads", "rounds"), [(16, 1, 1), (48, 3, 1), (64, 2, 2), (32, 4, 3), (128, 1, 1)])
@pytest.mark.parametrize(("games", "agents", "others"), [(3, 1, 1), (7, 5, 5), (5, 2, 9), (1, 50, 50)])
def test_the_kernels_match_the_plain_network(scene, width, heads, rounds, games, agents, others):
    assert_fused_is_plain(lively(width, heads, rounds), scene(games, agents, others))


@pytest.mark.parametrize("rows", [1, 2, 15, 16, 17, 31, 32, 33])
def test_any_number_of_rows_will_do(scene, rows):
    assert_fused_is_plain(lively(), scene(rows, 1, 3, living=1, opposing=1))


@pytest.mark.parametrize("rounds", [1, 2])
@pytest.mark.parametrize(("games", "living", "opposing"), [(0, 1, 1), (3, 1, 0), (3, 0, 1), (3, 0, 0)])
def test_an_empty_batch_or_a_dead_team_stays_finite(scene, rounds, games, living, opposing):
    network, inputs = lively(rounds=rounds), scene(games, 3, 2, living, opposing)
    assert_fused_is_plain(network, inputs)
    output = network(inputs, attention=True)
    assert not output.opponent_attention.any()
    assert not output.logits[~inputs["alive"]].any()
    assert not output.values[~inputs["alive"]].any()


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_lone_survivor_plays_as_a_team_of_one(scene, rounds):
    network, inputs = lively(rounds=rounds), scene(3, 4, 3, living=0)
    inputs["alive"][:, 2], inputs["own"][:, 2, 0] = True, 1
    assert_fused_is_plain(network, inputs)
    output = network(inputs, attention=True)
    alone = network(inputs | {key: inputs[key][:, 2:3] for key in ("alive", "own")})
    assert_close(output.logits[:, 2:3], alone.logits)
    assert not output.team_attention.any()


def test_sharp_attention_matches_too(scene):
    network = lively()
    with torch.no_grad():
        network.opponents.query.weight *= 20
    inputs = scene(6, 3, 5)
    assert_close(network(inputs, attention=True), network.plain(inputs, attention=True), atol=1e-3, rtol=1e-3)


def test_only_suitable_widths_run_on_the_kernels(scene, monkeypatch):
    monkeypatch.setattr("models.entity.EntityNetwork.plain", lambda *_: "plain")
    assert TeamNetwork(width=300)(scene(2, 2, 2)) == "plain"
    assert TeamNetwork(width=20)(scene(2, 2, 2)).logits.shape == (2, 2, 8)


@pytest.mark.parametrize("width", [2, 20, 65])
def test_an_odd_width_matches_double_precision(scene, width):
    network, inputs = lively(width, rounds=2), scene(4, 3, 3)
    doubled = {key: value.double() if value.is_floating_point() else value for key, value in inputs.items()}
    output, precise = network(inputs), copy.deepcopy(network).double()(doubled)
    assert_close(output.logits, precise.logits.float(), atol=1e-4, rtol=1e-4)
    assert gradients(network, output)["head.weight"].any()


@pytest.mark.parametrize("rounds", [1, 2])
def test_reordering_teammates_reorders_outputs_and_opponents_have_no_order(scene, path, rounds):
    run, inputs = getattr(lively(rounds=rounds), path), scene(5, 4, 3)
    order, rivals = [2, 0, 3, 1], [1, 2, 0]
    moved = {key: inputs[key][:, order] for key in ("alive", "own")} | {"opponents": inputs["opponents"][:, rivals]}
    before, after = run(inputs, attention=True), run(inputs | moved, attention=True)
    expected = (
        before.logits[:, order],
        before.values[:, order],
        before.team_attention[..., order, :][..., order],
        before.opponent_attention[..., order, :][..., rivals],
    )
    assert_close(after[:4], expected, atol=1e-4, rtol=1e-4)


def test_attention_sums_to_one_over_the_living(scene, path):
    inputs = scene(30, 4, 3, living=0.5, opposing=0.5)
    output = getattr(lively(heads=3, rounds=2), path)(inputs, attention=True)
    alive, rivals = inputs["alive"], inputs["opponents"][..., 0] != 0
    assert output.team_attention.shape == (30, 2, 3, 4, 4)
    assert output.opponent_attention.shape == (30, 1, 3, 4, 3)
    for weights, others in [
        (output.team_attention, alive[:, None] & ~torch.eye(4, dtype=torch.bool)),
        (output.opponent_attention, rivals[:, None]),
    ]:
        visible = (alive[:, :, None] & others)[:, None, None].expand_as(weights)
        assert not weights[~visible].any()
        assert_close(weights.sum(-1), visible.any(-1).float())


def test_asking_for_attention_changes_no_output(scene, path):
    run, inputs = getattr(lively(rounds=2), path), scene(5, 4, 3)
    assert_close(run(inputs)[:2], run(inputs, attention=True)[:2], atol=0, rtol=0)


@pytest.mark.parametrize("name", [name for name, _ in TeamNetwork(16, 1, 2).named_parameters()])
def test_the_kernels_hide_no_nan_weight(scene, name):
    network = lively(16, 1, 2)
    network.get_parameter(name).detach().view(-1)[0] = torch.nan
    assert not network(scene(2, 3, 3, living=1, opposing=1)).logits.isfinite().all()


@pytest.mark.parametrize(
    ("key", "spoil"),
    [
        ("alive", torch.ones_like),
        ("alive", torch.zeros_like),
        ("alive", lambda alive: alive.repeat(2, 1)),
        ("alive", lambda alive: alive.repeat(1, 2)),
        ("alive", torch.flatten),
        ("own", torch.zeros_like),
        ("own", lambda rows: rows[:2]),
        ("own", lambda rows: rows[:, :2]),
        ("own", lambda rows: rows[..., :5]),
        ("opponents", lambda rows: rows[:1]),
        ("opponents", lambda rows: rows[..., :3]),
        ("opponents", lambda rows: rows[0]),
        ("time_left", lambda time: time[:1]),
        ("time_left", lambda time: time[0]),
        ("time_left", lambda time: time[:, None]),
    ],
)
def test_inputs_that_do_not_fit_never_reach_the_kernels(scene, key, spoil):
    inputs = scene(6, 3, 3)
    with pytest.raises(ValueError, match="must"):
        lively()(inputs | {key: spoil(inputs[key])})


@pytest.mark.parametrize("convert", [torch.Tensor.double, lambda tensor: torch.stack([tensor, -tensor], -1)[..., 0]])
def test_doubles_and_strided_inputs_are_read_correctly(scene, convert):
    network, inputs = lively(), scene(5, 3, 3)
    converted = inputs | {key: convert(inputs[key]) for key in ("own", "opponents", "time_left")}
    assert torch.equal(network(converted).logits, network(inputs).logits)


def test_strided_weights_are_read_correctly(scene):
    network = lively()
    for parameter in network.parameters():
        parameter.data = torch.stack([parameter.data, -parameter.data], -1)[..., 0]
    assert_fused_is_plain(network, scene(5, 3, 3))


def test_second_derivatives_are_refused_with_the_cure(scene):
    network, inputs = lively(), scene(2, 2, 2)
    with pytest.raises(RuntimeError, match=r"call network\.plain"):
        torch.autograd.grad(network(inputs).logits.sum(), network.mix.weight, create_graph=True)
    (gradient,) = torch.autograd.grad(network.plain(inputs).logits.sum(), network.mix.weight, create_graph=True)
    assert gradient.requires_grad


def line_pose(row, xp):
    return row[1], xp.cos(row[2])


def line_own(me, time_left, teammates, opponents):
    return me[0], time_left, teammates - opponents


def line_pair(me, other):
    return other[0] - me[0], other[1] * me[1]


def test_another_games_features_run_on_the_kernels_too(scene):
    features = Features("line", 3, line_pose, line_own, line_pair)
    network, inputs = TeamNetwork(16, seed=1, features=features.name, choices=[9, 8], continuous=1), scene(7, 3, 4)
    inputs |= {key: inputs[key][..., :3] for key in ("own", "opponents")}
    assert network(inputs).logits.shape == (7, 3, 19)
    assert_fused_is_plain(network, inputs)
