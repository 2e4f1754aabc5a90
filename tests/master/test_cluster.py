"""Two real gloo ranks. Each runs this file once, and the tests read what they saved."""

import os
from datetime import timedelta
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from torch import distributed
from torch.testing import assert_close

from fortattack import Game
from fortattack.game.arena import FortArena
from fortattack_cli import guarded
from master import PPO, Budget, LearnerSettings, Master, NetworkPolicy, Player, Roster, load_policy
from master.cluster import Cluster, joined_cluster, using_threads
from master.config.settings import LeagueSettings
from master.league.league import League
from models import TeamNetwork
from tests.forks import LOOPBACK, forked, status_of

# Each rank's steps and living guards. In the last case, one rank has nothing to learn from.
SHARES = {"unequal": [(12, 3), (5, 1)], "empty": [(12, 2), (0, 3)]}


def recruit(policy, seed=0, minibatches=2):
    settings = LearnerSettings(
        lr=1e-3, ppo_epoch=1, num_mini_batch=minibatches, normalize_values=True, team_reward=0.25
    )
    return PPO(policy, settings, seed)


def fresh_policy():
    return NetworkPolicy(TeamNetwork(16, 1, 1))


def make_batch(rank, steps, living):
    generator = torch.Generator().manual_seed(rank)
    shapes = {
        "own": (3, 6),
        "opponents": (2, 6),
        "time_left": (),
        "advantage": (3,),
        "values": (3, 2),
        "targets": (3, 2),
    }
    batch = {key: torch.rand(steps, *shape, generator=generator) + rank for key, shape in shapes.items()}
    batch["own"][:, living:, 0] = 0
    alive, actions = batch["own"][..., 0] != 0, torch.randint(8, (steps, 3), generator=generator)
    return batch | {
        "alive": alive,
        "weight": alive.float(),
        "actions": actions,
        "log_prob": -1.8 - batch["advantage"] / 4,
    }


def learn_from(batch):
    ppo = recruit(fresh_policy(), minibatches=1)
    gradient = ppo.gradient(batch, torch.arange(len(batch["weight"])))
    ppo.batch = batch
    return {"gradient": gradient, "metrics": ppo.update(0), "scale": dict(ppo.policy.scale.state_dict())}


def train(rank, in_league):
    policies = {team: fresh_policy() for team in ("guards", "attackers")}
    rosters = {team: Roster([Player("learner", policy, recruit(policy))]) for team, policy in policies.items()}
    shares = {"pool_share": 0.4, "exploiter_share": 0.3}
    settings = LeagueSettings(
        matchmaker="prioritised", pool_size=2, snapshot_interval=2, exploiter_interval=3, **shares
    )
    league = League(rosters, settings, lambda _, policy, seed, __: recruit(policy, seed)) if in_league else None
    master = Master(FortArena(Game(3, 3, 2, max_steps=3, seed=rank)), rosters, 4, league)
    master.train(Budget(steps=8 * 24))
    players = {f"{team}/{player.name}": player for team, roster in rosters.items() for player in roster.players}
    states = {name: player.policy.state_dict() for name, player in players.items()}
    return {
        "tensors": {name: state["weights"] | state["value_scale"] for name, state in states.items()},
        "shuffles": {name: player.learner.state_dict()["rng"] for name, player in players.items() if player.learner},
        "summary": master.matchmaker.summary(),
        "actions": master.rollouts["guards"].actions.tolist(),
        "updates": master.clock.update,
    }


def run_rank(rank, folder):
    store = (folder / "store").as_uri()
    distributed.init_process_group("gloo", store, timedelta(seconds=120), world_size=2, rank=rank)
    with using_threads(1):
        found = {case: learn_from(make_batch(rank, *shares[rank])) for case, shares in SHARES.items()}
        found |= {"self-play": train(rank, in_league=False), "league": train(rank, in_league=True)}
    distributed.destroy_process_group()

    # Like a caller's group of NCCL alone, this one has no backend for the CPU.
    distributed.init_process_group("cuda:gloo", f"{store}2", timedelta(seconds=120), world_size=2, rank=rank)
    cluster = Cluster.current()
    found["no cpu"] = cluster.sum(torch.tensor(rank + 1)).item(), cluster.gather(rank), cluster.from_first(lambda: rank)
    if cluster.leads:
        with pytest.raises(ConnectionError) as lost:
            cluster.gather(rank)
        found["lost"] = str(lost.value)
    torch.save(found, folder / f"{rank}.pt")
    os._exit(0)


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    if not (LOOPBACK and distributed.is_available() and distributed.is_gloo_available()):
        pytest.skip("needs gloo and a loopback interface")
    folder, code = tmp_path_factory.mktemp("ranks"), "import runpy; runpy.run_path(file)['run_rank'](rank, folder)"
    start = partial(forked, code, folder, LOOPBACK, file=__file__)
    with start(rank=0) as first, start(rank=1) as second:
        assert [status_of(first), status_of(second)] == [0, 0]
    return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(2)]


@pytest.mark.parametrize("case", SHARES)
def test_gradients_and_statistics_are_those_of_one_process_on_the_joined_batch(ranks, one_thread, case):
    first, second = (make_batch(rank, *share) for rank, share in enumerate(SHARES[case]))
    expected = learn_from({key: torch.cat([first[key], second[key]]) for key in first})
    for found in ranks:
        assert_close(found[case], expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("case", "players"), [("self-play", 2), ("league", 8)])
def test_ranks_play_their_own_games_and_keep_identical_weights(ranks, case, players):
    first, second = (found[case] for found in ranks)
    assert first["actions"] != second["actions"]
    assert first["updates"] == second["updates"] == 8
    assert len(first["tensors"]) == players
    assert_close(first["tensors"], second["tensors"], atol=0, rtol=0)
    assert not first["tensors"]["guards/learner"]["head.weight"].equal(fresh_policy().network.head.weight)
    assert first["summary"] == second["summary"]


def test_the_leaders_learner_state_is_every_ranks(ranks):
    """A checkpoint keeps it once, so otherwise the other ranks would not resume where they stopped."""
    assert ranks[0]["league"]["shuffles"] == ranks[1]["league"]["shuffles"]


def test_a_callers_group_need_not_take_cpu_tensors(ranks):
    assert [found["no cpu"] for found in ranks] == [(3, [0, 1], 0)] * 2


def test_a_lost_rank_gets_one_line(ranks):
    assert ranks[0]["lost"].startswith("another rank has ended") and "\n" not in ranks[0]["lost"]


@pytest.fixture
def calls(monkeypatch):
    """As under torchrun with a CUDA build of torch, where joining and leaving are only noted."""
    calls = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(distributed, "init_process_group", calls.append)
    monkeypatch.setattr(distributed, "destroy_process_group", lambda: calls.append("destroy"))
    return calls


@pytest.mark.parametrize(("has_gpu", "backend"), [(False, "gloo"), (True, "cpu:gloo,cuda:nccl")])
def test_nccl_is_chosen_only_with_a_gpu(calls, monkeypatch, has_gpu, backend):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    with joined_cluster():
        pass
    assert calls == [backend, "destroy"]


def test_a_rank_that_fails_does_not_wait_for_the_others(calls):
    with pytest.raises(ZeroDivisionError), joined_cluster():
        raise ZeroDivisionError
    assert "destroy" not in calls


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nGPU 0 has"),
        RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_full_gpu_is_not_blamed_on_the_checkpoint(monkeypatch, capsys, error):
    monkeypatch.setattr(NetworkPolicy, "from_state_dict", Mock(side_effect=error))
    assert guarded(lambda: load_policy("zoo:guards", "guards")) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("fortattack: out of GPU memory") and "--device cpu" in line
