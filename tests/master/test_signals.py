"""A team's coins: the mirror that one of them turns on, and those that its network reads."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from eval import match
from fortattack import FortArena, Game, InputError, parallel_env
from fortattack.envs.signals import SIGNAL
from master import NetworkPolicy, Training, load_policy, load_team
from master.runs.exporting import export
from models import PublishedNetwork
from models.mirrored import mirror_arrays

pytestmark = pytest.mark.usefixtures("one_thread")
MIRROR = replace(FortArena.mirrors["guards"], always=True)
TINY = {"num_games": 16, "num_agents": 4, "num_env_steps": 6, "threads": 1, "device": "cpu", "lr_schedule": "constant"}


def test_the_game_is_the_same_in_its_mirror():
    def image(state):
        return mirror_arrays(MIRROR, {"alive": state[..., 0] != 0, "own": state, "opponents": state})["own"]

    def posed(state):
        """Of the living, as the laser of the dead points nowhere."""
        return np.dstack([np.delete(state, 3, -1), np.cos(state[..., 3]), np.sin(state[..., 3])]) * state[..., :1]

    game, twin, rng = Game(64, seed=0), Game(64, seed=0), np.random.default_rng(0)
    for _ in range(60):
        twin.state[:], actions = image(game.state), rng.integers(8, size=(64, 10))
        twin.step(np.take(MIRROR.actions, actions))
        game.step(actions)
        np.testing.assert_allclose(posed(twin.state), posed(image(game.state)), atol=1e-3)
    assert not game.state[..., 0].all()


def test_a_mirror_image_does_as_well_against_a_mirror_image():
    guards, attackers = load_policy("zoo:guards-middle", "guards"), load_policy("zoo:attackers", "attackers")
    sides = ({"plain": policy, "image": policy.with_mirror(MIRROR)} for policy in (guards, attackers))
    wins = match(*sides, episodes=300).guard_win
    np.testing.assert_allclose(wins, wins[::-1, ::-1], atol=0.1)


def test_coins_last_an_episode_and_are_a_teams_own(collect):
    master = Training(**TINY, mirror=True, signal=2, num_steps=12, test=True).master
    guards, attackers = (rollout.observations[SIGNAL] for rollout in collect(master).rollouts.values())
    assert (guards[:6] == guards[0]).all() and (guards[6:] == guards[6]).all()
    for other in (guards[6], attackers[0]):
        assert 0.3 < (guards[0] == other).mean() < 0.7


@pytest.mark.parametrize("more", [{}, {"recurrent": True}, {"unshared": True}, {"network": "mlp"}, {"critic": "state"}])
def test_a_learner_is_shown_what_it_acted_on(collect, more):
    master = Training(**TINY, **more, mirror=True, signal=2, num_mini_batch=1, test=True).master
    for weight in master.rosters["guards"].players[0].policy.network.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    assert collect(master).update()["guards/kl"] < 1e-8


def test_a_run_with_the_whole_recipe_resumes_bit_for_bit(tmp_path):
    settings = TINY | {
        "mirror": True,
        "signal": 1,
        "optimiser": "muon",
        "kl_coef": 0.1,
        "kl_interval": 3,
        "handicap": 0,
    }
    whole = Training(**settings, num_frames=128 * 5, save_dir=tmp_path / "whole").run()
    cut = Training(**settings, num_frames=128 * 2, save_dir=tmp_path / "cut").run()
    resumed = Training(continue_training=True, load_dir=cut, num_frames=128 * 3, threads=1, device="cpu").run()
    states = (load_policy(run, "guards").state_dict()["weights"] for run in (whole, resumed))
    torch.testing.assert_close(*states, atol=0, rtol=0)


@pytest.mark.parametrize(("deterministic", "sides"), [(False, 2), (True, 1)])
def test_a_deployed_team_tosses_its_coin_at_each_reset_unless_it_is_deterministic(deterministic, sides):
    policy = load_policy("zoo:guards", "guards").with_mirror(FortArena.mirrors["guards"])
    policy.greedy = True
    team, (observations, _) = load_team(policy, "guards", seed=0, deterministic=deterministic), parallel_env().reset(0)
    plans = set()
    for _ in range(12):
        team.reset()
        plans.add(plan := tuple(team.act(observations).values()))
        assert tuple(team.act(observations).values()) == plan
    assert len(plans) == sides


def test_a_mirror_is_not_lost_in_the_originals_layout(tmp_path):
    file = NetworkPolicy(PublishedNetwork()).with_mirror(MIRROR).save(tmp_path / "image.pt")
    with pytest.raises(InputError, match="play in a mirror"):
        export(file, tmp_path / "ep1.pt")


def test_a_game_with_no_mirror_is_refused_one():
    with pytest.raises(InputError, match="declares no mirror"):
        Training(env_name="tests/plugins/chase.py:Chase", mirror=True, test=True)
