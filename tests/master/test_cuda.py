import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch.testing import assert_close

from examples.capture_the_flag import CaptureTheFlag
from fortattack import Arena, TeamStep, Transition
from fortattack.utils.plugins import PluginError
from master import Budget, Callback, NetworkPolicy, Training, load_policy
from master.runs.checkpoint import Checkpoint
from models import PublishedNetwork, TeamNetwork
from tests import networks

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU, and --gpu")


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


class Noise(Arena):
    """Two agents who each see a map of noise. It keeps nothing but its last observation."""

    team_sizes = {"crew": 2}  # noqa: RUF012

    def __init__(self, num_games, rng, is_continuous=False):
        self.action_space = Box(-1, 1, ()) if is_continuous else Discrete(3)
        self.floor = np.zeros((num_games, 2, 12, 12, 3), np.float32)

    def reset(self, mask):
        self.floor[mask] = self.rng.normal(size=self.floor[mask].shape)

    def observe(self, team):
        floor = self.floor.copy()
        return {"alive": np.ones((self.num_games, 2), bool), "own": floor[:, :, 0, 0], "floor": floor}

    def step(self, actions):
        done, never = np.ones(self.num_games, bool), np.zeros((self.num_games, 2), bool)
        rewards = actions["crew"] * self.floor[..., 0, 0, 0]
        return Transition({"crew": TeamStep(rewards, done, never, 0.5 * done)}, done)

    def state_dict(self):
        return {"floor": self.floor}

    def load_state_dict(self, state):
        self.floor = state["floor"]


@pytest.mark.parametrize(
    "settings",
    [
        {"league": True, "snapshot_interval": 2},
        {"recurrent": True, "rounds": 2, "critic": "state"},
        {"algo": "dqn", "replay_batch": 32},
        {"algo": "qmix", "final_epsilon": 1.0},
        {"env_name": CaptureTheFlag, "kl_interval": 2},
        {"openings": 4},
        {"env_name": Noise},
        {"env_name": Noise, "env_args": {"is_continuous": True}, "algo": "sac", "replay_batch": 32},
    ],
    ids=["league", "memory and messages", "dqn", "qmix", "another game", "openings", "maps", "sac"],
)
def test_a_run_on_a_gpu_resumes_bit_for_bit(tmp_path, no_pictures, settings):
    class Stop(Callback):
        def on_update(self, master, metrics):
            if master.clock.update == 4:
                raise KeyboardInterrupt

    settings |= {"num_games": 96, "num_steps": 8, "num_frames": 96 * 8 * 8, "save_interval": 1, "device": "cuda"}
    whole = Training(**settings, save_dir=tmp_path / "whole").run()
    with pytest.raises(KeyboardInterrupt):
        Training(**settings, save_dir=tmp_path / "cut").run([Stop()])
    again = {name: value for name, value in settings.items() if name in ("env_name", "env_args", "device")}
    resumed = Training(continue_training=True, load_dir=tmp_path / "cut", **again).run()
    first, second = (Checkpoint.load(run.path / "ep8.pt").policies for run in (whole, resumed))
    for team in first:
        assert_close(first[team]["weights"], second[team]["weights"], atol=0, rtol=0)


class Undefined(torch.nn.Module):
    def __init__(self, shapes, width):
        super().__init__()
        self.layer = torch.nn.Linear(shapes["own"][0], width)

    def forward(self, obs):
        return self.layer(obs["own"]) * torch.nan


def test_a_body_that_gives_nan_on_a_gpu_is_told_so():
    with pytest.raises(PluginError, match="NaN"):
        Training(network=Undefined, device="cuda", num_games=4, test=True)


def test_smax_leaves_the_gpu_to_the_networks():
    pytest.importorskip("jaxlib")
    program = "import jax, numpy; from fortattack.adapters.smax import Smax; Smax(1, numpy.random.default_rng())"
    program += "; print(jax.default_backend())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["cpu"]
