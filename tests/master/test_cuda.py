import numpy as np
import pytest
import torch
from torch.testing import assert_close

from master import Budget, NetworkPolicy, Training, load_policy
from master.runs.checkpoint import Checkpoint
from models import PublishedNetwork, TeamNetwork
from tests import networks

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["default", "unshared", "published"])
def network(request):
    return {
        "default": lambda: TeamNetwork(32, 2, 2),
        "unshared": lambda: networks.unshared(3, width=16, heads=1),
        "published": PublishedNetwork,
    }[request.param]


def assert_same_insight(first, second, master):
    seen = master.arena.observe("guards")
    found, expected = (vars(policy.explain(seen, policy.blank_memory(4, 3))) for policy in (first, second))
    assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_a_gpu_gives_the_cpus_outputs_and_gradients(learner, contest, collect, network):
    on_cpu, on_gpu = learner(network()), learner(network(), device="cuda")
    master = contest(on_cpu, max_steps=50)
    master.arena.game.state[::2, 1, 0] = 0
    collect(master)
    assert_same_insight(on_gpu.policy, on_cpu.policy, master)
    batch, indices = on_cpu.learner.batch, torch.arange(16)
    found = on_gpu.learner.gradient({key: tensor.cuda() for key, tensor in batch.items()}, indices.cuda())
    assert_close(found, on_cpu.learner.gradient(batch, indices), atol=1e-4, rtol=1e-3, check_device=False)


@pytest.mark.parametrize(("source", "target"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_checkpoints_move_between_devices(learner, contest, network, tmp_path, source, target):
    player, heir, path = learner(network(), device=source), learner(network(), device=target), tmp_path / "ep1.pt"
    master = contest(player)
    master.train(Budget(steps=16))
    Checkpoint({"guards": player.policy.state_dict()}, training=player.learner.state_dict()).save(path)
    assert_same_insight(load_policy(path, "guards", device=target), player.policy, master)
    heir.learner.load_state_dict(Checkpoint.load(path).training)
    assert_close(heir.learner.state_dict()["adam"], player.learner.state_dict()["adam"], check_device=False)


def test_a_league_on_a_gpu_teaches_attackers_to_advance(learner, contest, collect):
    guards, attackers = (learner(device="cuda", lr=1e-2, team_reward=0) for _ in range(2))
    league = {"snapshot_interval": 10, "exploiter_share": 0.2, "exploiter_interval": 15}
    master = contest(guards, attackers, games=128, steps=8, max_steps=8, league=league)
    returns = [collect(master).update()["attackers/return"] for _ in range(40)]
    assert np.mean(returns[-5:]) > returns[0] + 0.7


@pytest.mark.parametrize("games", [3, 64, 70])
def test_a_gpu_acts_as_the_cpu_does_before_and_after_its_weights_change(learner, contest, games):
    player = learner(device="cuda", lr=1e-2)
    master = contest(player, games=games, max_steps=50)
    master.arena.game.state[::2, 1, 0] = 0
    for updates in (1, 2):
        seen, on_cpu = master.arena.observe("guards"), NetworkPolicy.from_state_dict(player.policy.state_dict())
        found, expected = (
            vars(policy.act(seen, policy.blank_memory(games, 3), np.random.default_rng(0)))
            for policy in (player.policy, on_cpu)
        )
        assert_close(*({k: v[seen["alive"]] for k, v in each.items()} for each in (found, expected)), atol=1e-4, rtol=0)
        master.train(Budget(steps=4 * games * updates))


def test_a_league_on_a_gpu_repeats_and_resumes_bit_for_bit(tmp_path):
    settings = {"league": True, "snapshot_interval": 2, "num_games": 96, "lr_schedule": "constant", "device": "cuda"}
    settings |= {"handicap": 0, "threads": 4}
    whole = Training(**settings, num_frames=96 * 8 * 8, save_dir=str(tmp_path / "whole")).run()
    Training(**settings, num_frames=96 * 8 * 4, save_dir=str(tmp_path / "cut")).run()
    resumed = Training(continue_training=True, load_dir=str(tmp_path / "cut"), num_frames=96 * 8 * 4).run()
    assert_close(*(load_policy(run, "guards").state_dict()["weights"] for run in (whole, resumed)), atol=0, rtol=0)
