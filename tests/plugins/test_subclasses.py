"""A user's changes to our own classes take effect, and survive a save."""

from pathlib import Path

import numpy as np
import pytest
import torch

from fortattack import FortArena, Game, InputError
from master import PPO, Budget, Master, NetworkPolicy, Player, Roster, Training, load_policy
from master.runs.checkpoint import Checkpoint
from models import TeamNetwork
from models.layers.attention import RowAttention


class Pacifist(TeamNetwork):
    def __init__(self, penalty=50.0, **shape):
        super().__init__(**shape)
        self.penalty = penalty

    def plain(self, inputs, attention=False):
        output = super().plain(inputs, attention)
        return output._replace(logits=output.logits - self.penalty * (torch.arange(8) == 7))


class Blind(RowAttention):
    def forward(self, own, rows, visible):
        return super().forward(own, rows, visible & False)


def probs(policy):
    obs = FortArena(Game(2, 2, 2, seed=0)).observe("guards")
    return policy.explain(obs, policy.blank_memory(2, 2))


def test_a_subclass_plays_by_its_own_plain_and_reloads_as_itself():
    policy = NetworkPolicy(Pacifist(3.0, width=16))
    Checkpoint({"guards": policy.state_dict()}).save(Path("a.pt"))
    loaded = load_policy("./a.pt", "guards")
    assert type(loaded.network) is Pacifist and np.array_equal(probs(loaded).probs, probs(policy).probs)
    assert probs(policy).probs[..., 7] == pytest.approx(np.exp(-3) / (7 + np.exp(-3)), rel=0.1)


def test_a_subclass_gets_the_runs_settings():
    run = Training(
        network=Pacifist, network_args={"penalty": 9}, width=32, num_agents=4, num_games=2, num_frames=1
    ).run()
    network = load_policy(run.path, "guards").network
    assert (type(network), network.penalty, network.last.in_features) == (Pacifist, 9, 32)


def test_arguments_that_no_file_can_hold_are_refused_by_name():
    state = NetworkPolicy(Pacifist(torch.ones(()), width=16)).state_dict()
    with pytest.raises(InputError, match="Pacifist could not be made again"):
        Checkpoint({"guards": state}).save(Path("a.pt"))


def test_a_replaced_or_hooked_layer_is_called():
    network, calls = TeamNetwork(16), []
    network.opponents = Blind(16, 2, 16, torch.Generator())
    assert not probs(NetworkPolicy(network)).opponent_attention.any()
    network = TeamNetwork(16)
    network.mix.register_forward_hook(lambda *_: calls.append(1))
    probs(NetworkPolicy(network))
    assert calls == [1]


def test_two_learners_on_one_policy_both_train_it():
    policy, moved = NetworkPolicy(TeamNetwork(16)), []
    rosters = {team: Roster([Player("learner", policy, PPO(policy))]) for team in ("guards", "attackers")}
    master = Master(FortArena(Game(4, 2, 2, seed=0)), rosters, num_steps=2)
    master.train(Budget(steps=8))
    for roster in rosters.values():
        before = policy.network.mix.weight.clone()
        roster.players[0].learner.update(0)
        moved.append(not torch.equal(before, policy.network.mix.weight))
    assert moved == [True, True]


def test_a_learner_whose_weights_were_taken_away_says_so():
    policy = NetworkPolicy(TeamNetwork(16))
    rosters = {"guards": Roster([Player("learner", policy, PPO(policy))])}
    rosters["attackers"] = Roster([Player("idle", load_policy("bot:idle", "attackers"))])
    master = Master(FortArena(Game(4, 2, 2, seed=0)), rosters, num_steps=2)
    master.train(Budget(steps=8))
    policy.network.double().float()
    with pytest.raises(InputError, match="make the learner after"):
        master.train(Budget(steps=16))
