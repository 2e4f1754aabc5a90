"""The kernels that act and learn, against plain PyTorch in double precision."""

import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fortattack.envs.signals import SIGNAL, Mirror, toss
from master import A2C, PPO, LearnerSettings, NetworkPolicy, Training
from master.cluster import Cluster
from master.learner.moments import update_normalisers
from models import GeneralNetwork, TeamNetwork
from models.build import build_network
from models.reordering import join_kinds

pytestmark = pytest.mark.usefixtures("one_thread")


def by_entity(rng, games, living, shape):
    sizes = {"own": rng.integers(1, 8), "opponents": rng.integers(1, 8)}
    obs = {key: rng.uniform(-1, 1, (games, size, 6)).astype(np.float32) for key, size in sizes.items()}
    for rows in obs.values():
        rows[..., 0] = rng.random(rows.shape[:2]) < living
    obs |= {"alive": obs["own"][..., 0] != 0, "time_left": rng.random(games, np.float32)}
    if rng.random() < 0.5:
        for key, size in zip(("sees_team", "sees_opponents"), sizes.values(), strict=True):
            obs[key] = rng.random((games, sizes["own"], size)) < 0.6
    sized = {"agents": int(sizes["own"]), "opponents": int(sizes["opponents"])}
    return TeamNetwork(**sized, **shape), obs


def by_observer(rng, games, living, shape):
    """One kind of agent or two, each with or without rows on either side."""

    def rows(*axes):
        return (rng.normal(size=axes) * (rng.random((*axes[:-1], 1)) < living)).astype(np.float32)

    groups, kinds = [], []
    for _ in range(rng.integers(1, 3)):
        (agents, own, size), (teammates, opponents) = rng.integers(1, 6, 3).tolist(), rng.integers(4, size=2).tolist()
        shapes = {"opponents": (opponents, 37), "own": (own + 2,), "teammates": (teammates, size)}
        groups.append({"agents": agents, "shapes": {name: shape for name, shape in shapes.items() if shape[0]}})
        kinds.append({name: torch.from_numpy(rows(games, agents, *s)) for name, s in groups[-1]["shapes"].items()})
    obs = {name: part.numpy() for name, part in join_kinds(kinds).items()}
    obs["alive"] = rng.random((games, sum(group["agents"] for group in groups))) < living
    if rng.random() < 0.5:
        obs["sees_opponents"] = rng.random((*obs["alive"].shape, 3)) < 0.6
    return GeneralNetwork(groups, **{"rounds": 0} | shape, normalise=rng.random() < 0.5), obs


def pointing(rng, games, living, shape):
    """The last options point at one side's rows, which are more or fewer than the network was built for."""
    (options,), side = shape["choices"], str(rng.choice(["teammates", "opponents"]))
    agents, built, rows = (int(rng.integers(1, most + 1)) for most in (5, 6, options))
    seen = rng.normal(size=(2, games, agents, rows, 3)) * (rng.random((2, games, agents, rows, 1)) < living)
    parts = {"own": rng.normal(size=(games, agents, 2)), "teammates": seen[0], "opponents": seen[1]}
    obs = {name: part.astype(np.float32) for name, part in parts.items()}
    group = {"agents": agents, "shapes": {"own": [2], "opponents": [built, 3], "teammates": [built, 3]}}
    shape["choices"] = [options - rows + built]
    network = GeneralNetwork([group], normalise=rng.random() < 0.5, points_at=side, **shape)
    return network, obs | {"alive": rng.random((games, agents)) < living}


# What each case has beyond the default network.
CRITIC, MEMORY, UNSHARED = {"critic": "state"}, {"recurrent": True}, {"unshared": True}
MLP, NUMBERS, PARTS = {"pooling": "none"}, {"choices": [], "continuous": 2}, {"choices": [3, 1, 18], "continuous": 5}
FEATURES = [
    *[{}] * 4,
    *(CRITIC, CRITIC | {"value_layers": False}, MEMORY, MEMORY | {"narrow": True}, UNSHARED, MLP),
    *(MLP | {"rounds": 3}, NUMBERS, PARTS, {"choices": [4, 2]}),
    *(
        CRITIC | MEMORY,
        CRITIC | MLP | PARTS,
        CRITIC | UNSHARED | MEMORY,
        MEMORY | MLP | NUMBERS,
        CRITIC | {"narrow": True},
    ),
]
STEPS = 5  # in a sequence


@pytest.fixture(
    params=[
        (view, seed)
        for view in (by_entity, by_observer, pointing)
        for seed, features in enumerate(FEATURES)
        if view is not pointing or not features.keys() & {"choices", "pooling", "value_layers"}
    ],
    ids=lambda p: "-".join([p[0].__name__, str(p[1]), *FEATURES[p[1]]]),
)
def case(request):
    """A generator, a policy of random shape, its twin in double precision, and an observation."""
    view, seed = request.param
    rng, features = np.random.default_rng(seed), dict(FEATURES[seed])
    outer = {name: features.pop(name) for name in ("critic", "unshared") if name in features}
    shape = {"width": int(rng.integers(2, 80)), "heads": int(rng.integers(1, 4)), "signal": 3 * (seed % 3 == 1)}
    if view is by_entity and "unshared" not in outer:
        shape["normalise"] = seed % 2 == 1
    shape |= {"choices": [[2, 5, 8, 37][seed % 4]]} | features
    options = sum(shape["choices"]) + shape.get("continuous", 0)
    living = [1, 0.05, 0.3][seed] if seed < 3 else 0.7
    network, obs = view(rng, STEPS * int(rng.integers(1, 10)), living, shape)
    if "critic" in outer and view is not by_entity:
        obs["state"], outer["state_size"] = rng.normal(size=(len(obs["alive"]), 6)).astype(np.float32), 6
    network = build_network(network.architecture.replace(**outer), seed)
    if seed % 3 and "choices" not in features:
        obs[SIGNAL], key = toss(rng, len(obs["alive"])), "own"
        signs = [1, *rng.choice([-1, 1], obs[key].shape[-1] - 1).tolist()]
        network.mirror = Mirror([*range(options)][::-1], {key: signs}, {key: [0, *[0.5] * (len(signs) - 1)]})
    if rng.random() < 0.5:
        obs["action_mask"] = rng.random((*obs["alive"].shape, options)) < 0.5
    if network.memory_size:
        obs["memory"] = rng.normal(size=(*obs["alive"].shape, network.memory_size)).astype(np.float32)
    if network.memory_size and seed % 2:
        obs["waiting"] = rng.random(obs["alive"].shape) < 0.3
    policy = NetworkPolicy(network)
    for tensor in (*network.state_dict().values(), *policy.scale.buffers()):
        tensor += torch.from_numpy(rng.uniform(-0.15, 0.15, tuple(tensor.shape)))
    twin = copy.deepcopy(policy)
    twin.network.double()
    assert policy.route().kernels and twin.route().obstacle
    return rng, policy, twin, obs


def doubled(arrays):
    return {key: array.astype(float) if array.dtype == np.float32 else array for key, array in arrays.items()}


def move(policy, obs):
    return policy.act(obs, obs.get("memory", policy.blank_memory(*obs["alive"].shape)), np.random.default_rng(0))


def test_acting_matches(case):
    _, policy, twin, obs = case
    found, expected, alive = move(policy, obs), move(twin, doubled(obs)), obs["alive"]
    assert found.actions.dtype == expected.actions.dtype
    for name in ("actions", "log_prob", "values"):
        np.testing.assert_allclose(getattr(found, name)[alive], getattr(expected, name)[alive], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(found.memory, expected.memory, atol=1e-4)
    if "action_mask" in obs:  # for the dead too
        chosen, first = found.actions.reshape(*alive.shape, -1).astype(int), 0
        for part, options in enumerate(policy.actions.choices if policy.actions.shape else [None]):
            mask = obs["action_mask"][..., first:][..., :options]
            assert (np.take_along_axis(mask, chosen[..., part, None], -1)[..., 0] == mask.any(-1)).all()
            first += mask.shape[-1]


def make_batch(rng, policy, obs):
    """Moves of a policy that was a little different. With memory, they are sequences in which agents come and go."""
    played, grid = move(policy, obs), obs["alive"].shape

    def noise(*more):
        return rng.normal(0, 0.3, (*grid, *more)).astype(np.float32)

    batch = obs | {"actions": played.actions, "log_prob": played.log_prob + noise(), "advantage": noise()}
    batch |= {"weight": (obs["alive"] & (noise() < 0.3)).astype(np.float32), "actor_weight": abs(noise())}
    batch |= {"values": played.values + noise(2), "targets": noise(2)}
    if not policy.memory_size:
        return batch
    batch["remembers"] = rng.random(grid) < 0.8
    batch = {key: array.reshape(-1, STEPS, *array.shape[1:]) for key, array in batch.items()}
    return batch | {"memory": batch["memory"][:, 0]}


@pytest.mark.parametrize(("algo", "clips_values"), [(PPO, True), (A2C, False)])
def test_the_loss_and_its_gradient_match(case, algo, clips_values):
    rng, policy, twin, obs = case
    batch = make_batch(rng, policy, obs)
    settings = LearnerSettings(clipped_value_loss=clips_values, entropy_coef=0.3, value_loss_coef=0.7, team_reward=0.4)
    rows = len(batch["weight"])
    indices = torch.from_numpy(rng.permutation(rows)[rows // 4 :])
    found = algo(policy, settings).gradient(policy.to_device(batch), indices)
    expected = algo(twin, settings).gradient(twin.to_device(doubled(batch)), indices)
    # With a narrow Gaussian, PyTorch's own single precision is off by 3e-4.
    rtol = 5e-4 if policy.network.architecture.continuous else 1e-4
    assert_close(found, expected, atol=1e-4, rtol=rtol, check_dtype=False)


@pytest.mark.parametrize("features", [{}, MEMORY, MLP])
def test_nothing_of_the_dead_reaches_the_gradient(features):
    rng = np.random.default_rng(1)
    network, obs = by_observer(rng, 8 * STEPS, 0.6, {"choices": [4]} | features)
    policy = NetworkPolicy(network)
    batch = make_batch(
        rng, policy, obs | {"memory": policy.blank_memory(*obs["alive"].shape)} if features == MEMORY else obs
    )
    spoilt = {key: array.copy() for key, array in batch.items()}
    for key in spoilt.keys() & {"own", "teammates", "opponents", "log_prob", "advantage", "values", "targets"}:
        spoilt[key][~batch["alive"]] = np.nan
    rows = torch.arange(len(batch["weight"]))
    assert_close(*(PPO(policy).gradient(policy.to_device(each), rows) for each in (batch, spoilt)), atol=0, rtol=0)


def test_the_moments_of_what_is_normalised_match(case):
    _, policy, twin, obs = case
    obs = obs | {"own": obs["own"] + 1000 * (not policy.network.architecture.features)}  # far from zero, for its spread
    update_normalisers(policy.network, policy.to_device(obs), Cluster.current())
    update_normalisers(twin.network, twin.to_device(doubled(obs)), Cluster.current())
    assert_close(policy.network.state_dict(), twin.network.state_dict(), atol=1e-4, rtol=1e-4, check_dtype=False)


def test_columns_that_hardly_vary_are_normalised_alike():
    """These reach the least spread, which depends on the mean, and the limit to what is let through."""
    network = GeneralNetwork([{"agents": 1, "shapes": {"own": [4]}}], [3], normalise=True)
    normaliser = network.members[0].normalisers["own"]
    normaliser.mean, normaliser.variance = torch.tensor([0, 1024, 0, 0.0]), torch.tensor([0, 0, 1e-12, 1])
    inputs = {"alive": torch.ones(1, 1, dtype=torch.bool), "own": torch.tensor([[[2e-15, 1024 + 2**-9, -3e-6, -50]]])}
    assert NetworkPolicy(network).route().kernels
    assert_close(network(inputs).hidden, network.plain(inputs).hidden)


def test_frozen_weights_are_left_out_of_the_gradient():
    rng = np.random.default_rng(0)
    network, obs = by_entity(rng, 9, 0.8, {"pooling": "mean"})
    policy, twin = NetworkPolicy(network), NetworkPolicy(copy.deepcopy(network).double())
    batch, rows = make_batch(rng, policy, obs), torch.arange(9)
    assert PPO(policy).route().kernels
    found, expected = (
        PPO(policy).gradient(policy.to_device(batch), rows),
        PPO(twin).gradient(twin.to_device(doubled(batch)), rows),
    )
    assert_close(found, expected, atol=1e-5, rtol=1e-4, check_dtype=False)


def test_an_agents_move_does_not_depend_on_who_shares_its_tile(case):
    _, policy, _, obs = case
    obs = obs | {"noise": np.full(obs["alive"].shape + policy.actions.shape, 0.4, np.float32)}
    whole, alone = move(policy, obs), move(policy, {key: array[-1:] for key, array in obs.items()})
    np.testing.assert_equal({key: array[-1:] for key, array in vars(whole).items()}, vars(alone))


def hook(network):
    network.last.register_forward_hook(lambda layer, inputs, output: output + 1)


def replace_a_layer(network):
    network.last = torch.nn.Identity()


def replace_a_method(network):
    network.last.forward = lambda hidden: hidden


def move_a_weight(network):
    network.head.bias.data = network.head.bias.data + torch.arange(10.0)


def replace_a_weight(network):
    network.head.bias = torch.nn.Parameter(torch.arange(10.0))


def change_a_weight(network):
    network.head.bias.data += torch.arange(10.0)


@pytest.mark.parametrize(
    "change", [hook, replace_a_layer, replace_a_method, move_a_weight, replace_a_weight, change_a_weight]
)
def test_a_change_to_a_network_that_has_acted_is_never_missed(change):
    network, obs = by_entity(np.random.default_rng(0), 5, 1, {})
    policy = NetworkPolicy(network)
    before, snapshot = move(policy, obs), policy.snapshot()
    change(network)
    after, plain = move(policy, obs), network.plain(policy.to_device(obs))
    assert not np.allclose(after.values, before.values)
    assert_close(torch.from_numpy(after.values), plain.values.detach())
    np.testing.assert_array_equal(move(snapshot, obs).values, before.values)


def widen(network):
    network.last, network.head = torch.nn.Linear(16, 48), torch.nn.Linear(48, 10)


@pytest.mark.parametrize(
    "change",
    [
        widen,
        lambda network: network.add_module("extra", torch.nn.Linear(16, 3)),
        lambda network: network.teammates.add_module("extra", torch.nn.Linear(16, 3)),
        lambda network: network.teammates.add_module("key", network.opponents.key),
        lambda network: network.mix.weight.register_hook(torch.zeros_like),
        lambda network: network.head.register_full_backward_hook(lambda layer, inputs, _: (0 * inputs[0],)),
    ],
    ids=["resized", "added", "added to a layer", "tied", "hook on a weight", "backward hook"],
)
def test_a_network_that_the_kernels_would_misread_learns_in_pytorch(change, learner, contest, collect):
    player = learner(TeamNetwork(width=16, seed=0))
    network, policy = player.policy.network, player.policy
    assert policy.route().kernels
    change(network)
    assert policy.route().obstacle
    player = learner(network)
    assert np.isfinite(collect(contest(player)).update()["guards/gradient_norm"])


@pytest.mark.parametrize(
    "change",
    [
        lambda network: hook(network.critic),
        lambda network: network.register_forward_hook(lambda *_: None),
        lambda network: network.critic.add_module("mix", network.actor.mix),
        lambda network: setattr(network.actor, "choice", network.critic.choice),
    ],
    ids=["hook inside", "hook outside", "tied", "choice"],
)
def test_a_change_to_a_network_with_a_second_for_its_critic_is_never_missed(change):
    policy = NetworkPolicy(build_network(TeamNetwork(16).architecture.replace(critic="state"), 0))
    assert policy.route().kernels
    change(policy.network)
    assert policy.route().obstacle


class Unclipped(PPO):
    def action_loss(self, log_ratio, advantage):
        return -log_ratio.exp() * advantage


@pytest.mark.parametrize("league", [False, True])
def test_a_loss_of_ones_own_changes_no_other_setting(league):
    stock, own = (Training(algo=algo, league=league, test=True).config.flat() for algo in ("ppo", Unclipped))
    assert stock == own | {"algo": "ppo"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "the tuned path (CPU kernels)"),
        ({"algo": "a2c", "width": 20, "sight_range": 0.5}, "the tuned path (CPU kernels)"),
        ({"algo": "dqn"}, "not plain PPO"),
        ({"algo": Unclipped}, "not plain PPO"),
        ({"recurrent": True, "critic": "state", "unshared": True}, "the tuned path (CPU kernels)"),
        ({"network": "mlp", "rounds": 2}, "the tuned path (CPU kernels)"),
        ({"rounds": 2}, "pass messages"),
        ({"network": "mean"}, "the tuned path (CPU kernels)"),
        ({"network": "published"}, "no kernel that learns"),
        ({"critic": "state", "rounds": 2}, "pass messages"),
        ({"width": 300}, "wider than 256"),
    ],
)
def test_a_run_says_which_path_it_takes_and_why(settings, words):
    paths = Training(**settings, num_games=2, device="cpu", test=True).paths
    assert list(paths) == ["guards", "attackers"] and words in paths["guards"]
