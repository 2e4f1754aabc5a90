import sys

import numpy as np
import onnxruntime
import pytest
import torch

from fortattack import FortArena, InputError
from fortattack.envs.signals import SIGNAL, Mirror, toss
from fortattack.utils.plugins import name_of
from fortattack_cli import main
from master import NetworkPolicy, load_policy
from master.cluster import using_threads
from master.players.graph import PolicyGraph
from master.runs import onnx_file
from master.runs.checkpoint import Checkpoint
from models.architecture import Architecture, Group
from models.build import build_network

ROWS = Group(3, {"own": (3,), "opponents": (2, 3), "teammates": (2, 3)})
MAP = Group(2, {"own": (2,), "map0": (5, 5, 2), "opponents": (4, 2)})
FORT = Architecture(features="fortattack", width=16, rounds=1, narrow=True, value_layers=False)
GENERAL = Architecture(groups=(ROWS,), width=16, choices=(4,), rounds=1)
MIRROR = Mirror((1, 0, 2, 3), {"own": (-1, 1, 1), "opponents": (-1, 1, 1), "teammates": (1, -1, 1)}, {})
FLAT_ROWS = Group(3, {"own": (9,), "opponents": (2, 3)})
NETWORKS = {
    "memory and messages": FORT.replace(rounds=2, recurrent=True),
    "mean": FORT.replace(rounds=2, pooling="mean"),
    "unshared": FORT.replace(unshared=True, agents=2, recurrent=True),
    "flat": FORT.replace(pooling="none", agents=3, opponents=2),
    "published": Architecture(features="fortattack", published=True),
    "rows": GENERAL.replace(normalise=True, recurrent=True, critic="state", state_size=3),
    "mirrored rows": GENERAL.replace(mirror=MIRROR),
    "mirrored mlp": GENERAL.replace(mirror=MIRROR, groups=(FLAT_ROWS,), pooling="none"),
    "pointing": GENERAL.replace(points_at="opponents", normalise=True),
    "kinds": GENERAL.replace(groups=(ROWS, MAP), choices=(3, 2), continuous=2, rounds=2),
    "numbers": GENERAL.replace(groups=(FLAT_ROWS,), choices=(), continuous=2, pooling="none", unshared=True),
}


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1), torch.no_grad():
        yield


def policy_of(architecture, greedy=False):
    policy = NetworkPolicy(build_network(architecture, seed=0))
    for name, tensor in policy.network.state_dict().items():
        tensor *= 30 if name.endswith("head.weight") else 1
        tensor += 0.3 * name.endswith(("mean", "variance"))
    policy.greedy = greedy
    return policy


def exported(folder, policy, settings=None):
    Checkpoint({"crew": policy.state_dict()}, settings or {}).save(folder / "crew.pt")
    assert main(["export", str(folder / "crew.pt"), "--out", str(folder / "crew.onnx")]) == 0
    return onnxruntime.InferenceSession(folder / "crew.onnx")


def assert_agrees(session, graph, **lengths):
    inputs = graph.example({axis: lengths[axis[0]] for axis in graph.lengths}, seed=7)
    found = session.run(list(graph.outputs), {name: tensor.numpy() for name, tensor in inputs.items()})
    with torch.enable_grad():  # the published network's kernel needs an opponent
        for one, other in zip(found, graph(*inputs.values()), strict=True):
            np.testing.assert_allclose(one, other.detach(), atol=1e-4)


def test_the_zoo_plays_the_same_against_0_to_12_living_opponents(tmp_path, capsys):
    out = tmp_path / "guards.onnx"
    assert main(["export", "zoo:guards", "--team", "guards", "--out", str(out)]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  input   own: float32 [B, N, 6]",
        "  input   opponents: float32 [B, M, 6]",
        "  input   time_left: float32 [B]",
        "  output  probs: float32 [B, N, 8]",
    ]
    session, policy, rng = (
        onnxruntime.InferenceSession(out),
        load_policy("zoo:guards", "guards"),
        np.random.default_rng(0),
    )
    for living in range(13):
        for rows in {living, 12}:
            own, opponents = (rng.uniform(-1, 1, (3, size, 6)).astype(np.float32) for size in (1 + living % 7, rows))
            own[..., 0], opponents[..., 0], steps = (
                rng.random(own.shape[:2]) < 0.8,
                np.arange(rows) < living,
                np.arange(3),
            )
            (probs,) = session.run(
                ["probs"], {"own": own, "opponents": opponents, "time_left": np.float32(1 - steps / 100)}
            )
            np.testing.assert_allclose(probs, policy.action_probs(own, opponents, steps), atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_exports_for_any_sizes_that_it_plays(tmp_path, name):
    policy = policy_of(NETWORKS[name], greedy=name == "mean")
    session, graph = exported(tmp_path, policy), PolicyGraph(policy)
    for games, agents, opponents in ((1, 1, 0), (2, 7, 12), (3, 2, 0), (1, 4, 1)):
        assert_agrees(session, graph, B=games, N=agents, M=opponents, K=agents - 1)


def test_a_pointing_player_has_an_action_for_each_row_that_it_is_given(tmp_path, capsys):
    policy, rng = policy_of(NETWORKS["pointing"]), np.random.default_rng(0)
    session = exported(tmp_path, policy)
    assert "probs: float32 [B, N, 2+M]" in capsys.readouterr().out
    obs = {"own": rng.random((2, 3, 3), np.float32), "teammates": rng.random((2, 3, 2, 3), np.float32)}
    obs |= {"opponents": rng.random((2, 3, 9, 3), np.float32), "action_mask": rng.random((2, 3, 11)) < 0.7}
    obs["alive"] = np.ones((2, 3), bool)
    np.testing.assert_allclose(session.run(["probs"], obs)[0], policy.explain(obs, None).probs, atol=1e-4)


def test_rows_masks_and_memory_mean_what_they_do_in_training(tmp_path):
    policy, rng = policy_of(NETWORKS["rows"]), np.random.default_rng(0)
    rows = {name: rng.random((2, 3, *shape), np.float32) for name, shape in ROWS.shapes.items()}
    memory = rng.random((2, 3, 16), np.float32)
    flags = {"alive": np.ones((2, 3), bool), "action_mask": rng.random((2, 3, 4)) < 0.6}
    probs, after = exported(tmp_path, policy).run(["probs", "next_memory"], flags | rows | {"memory": memory})
    seen = flags | rows
    np.testing.assert_allclose(probs, policy.explain(seen, memory).probs, atol=1e-5)
    np.testing.assert_allclose(after, policy.act(seen, memory, rng).memory, atol=1e-5)


@pytest.mark.parametrize("critic", ["own", "state"])
def test_the_coin_of_a_mirror_may_be_given_or_left_out(tmp_path, critic):
    policy = policy_of(FORT.replace(critic=critic, mirror=FortArena.mirrors["guards"]))
    session, graph = exported(tmp_path, policy), PolicyGraph(policy)
    assert [each.name for each in session.get_inputs()] == ["own", "opponents", "time_left"]
    rows = {name: tensor.numpy() for name, tensor in graph.example({"B": 6, "N": 3, "M": 4}).items() if name != SIGNAL}
    alive = rows["own"][..., 0] != 0
    for given in (rows, rows | {SIGNAL: toss(np.random.default_rng(0), 6)}):
        expected = policy.explain(given | {"alive": alive}, policy.blank_memory(6, 3)).probs
        np.testing.assert_allclose(session.run(["probs"], given)[0][alive], expected[alive], atol=1e-4)


def test_a_player_that_reads_its_coins_cannot_be_run_without_them(tmp_path):
    policy = policy_of(FORT.replace(signal=2))
    session, graph = exported(tmp_path, policy), PolicyGraph(policy)
    assert_agrees(session, graph, B=3, N=2, M=2)
    rows = {name: tensor.numpy() for name, tensor in graph.example(graph.lengths).items() if name != SIGNAL}
    with pytest.raises(ValueError, match="signal"):
        session.run(["probs"], rows)


def test_a_player_with_limited_sight_asks_whom_it_sees(tmp_path):
    policy = policy_of(NETWORKS["published"])
    session = exported(tmp_path, policy, {"sight_range": 0.5, "masking": True})
    assert_agrees(session, PolicyGraph(policy, ["sees_team", "sees_opponents"]), B=2, N=3, M=4)


class Flattening(torch.nn.Module):
    def __init__(self, shapes, width, branches=False):
        super().__init__()
        self.layer, self.branches = torch.nn.Linear(np.prod(shapes["opponents"]), width), branches

    def forward(self, obs):
        rows = obs["opponents"].flatten(2)
        return self.layer(-rows if self.branches and rows.sum() > 0 else rows)


def test_a_body_keeps_free_the_axes_that_it_can_and_may_not_branch():
    body = GENERAL.replace(groups=(Group(3, {"own": (0,), "opponents": (2, 3)}),), plugin=name_of(Flattening))
    graph = PolicyGraph(policy_of(body))
    model = onnx_file.onnx_model(graph, "mine")
    assert onnx_file.signature(model)[0] == "input   opponents: float32 [B, N, 2, 3]"
    assert __file__.encode() not in model.SerializeToString()
    assert_agrees(onnxruntime.InferenceSession(model.SerializeToString()), graph, B=1, N=6, M=2)
    with pytest.raises(InputError, match=r"mine cannot be exported .* depends on an input's values"):
        onnx_file.onnx_model(PolicyGraph(policy_of(body.replace(network_args={"branches": True}))), "mine")


@pytest.mark.parametrize("name", ["memory and messages", "published", "rows"])
def test_tracing_keeps_neither_a_kernels_result_nor_who_was_dead(name):
    graph = PolicyGraph(policy_of(NETWORKS[name]))
    first, second = ([*graph.example(dict.fromkeys("BNMK", size), seed=size).values()] for size in (1, 4))
    torch.testing.assert_close(torch.jit.trace(graph, first, check_trace=False)(*second), graph(*second))


def test_compiling_takes_the_plain_path_whole():
    graph = PolicyGraph(policy_of(GENERAL))
    compiled = torch.compile(graph, backend="eager", fullgraph=True)
    for seed in range(2):
        inputs = graph.example(graph.lengths, seed).values()
        torch.testing.assert_close(compiled(*inputs), graph(*inputs))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bot:rush --out x.onnx", "bot:rush is a script"),
        ("both.pt --out x.onnx", "has the teams red, blue: name one with --team"),
        ("both.pt --team green --out x.onnx", "holds no green"),
        ("both.pt --attackers both.pt --out x.onnx", "drop --attackers"),
        ("both.pt --team red --out x.onnx", "needs onnxscript: pip install"),
    ],
)
def test_mistakes_get_one_line(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    monkeypatch.delitem(sys.modules, onnx_file.__name__)
    Checkpoint(dict.fromkeys(("red", "blue"), policy_of(GENERAL).state_dict())).save(tmp_path / "both.pt")
    assert main(["export", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["both.pt"]
