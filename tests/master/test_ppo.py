from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fortattack.utils.errors import DivergedError
from master import Budget, NetworkPolicy
from master.cluster import using_threads
from master.learner.adam import Adam
from models import PublishedNetwork, TeamNetwork
from models.fused import reading
from tests import networks


class PlainNetwork(TeamNetwork):
    def forward(self, inputs, attention=False):
        return self.plain(inputs, attention)


NETWORKS = {
    "fused": lambda: TeamNetwork(16, 2, 1),
    "fused with messages": lambda: TeamNetwork(16, 1, 2),
    "plain": lambda: PlainNetwork(12, 1, 2),
    "unshared": lambda: networks.unshared(3, width=16, heads=1),
    "published": PublishedNetwork,
}


@pytest.fixture
def ready(learner, contest, collect):
    """Makes the guards' PPO, holding a batch in which some of each team are dead."""

    def make(kind="fused", games=6, steps=3, **settings):
        player = learner(NETWORKS[kind](), **settings)
        master = contest(player, games=games, steps=steps, max_steps=50)
        master.arena.game.state[::2, 1, 0] = master.arena.game.state[::3, 4, 0] = 0
        collect(master)
        return player.learner

    return make


def whole(ppo, batch):
    return ppo.gradient(batch, torch.arange(len(batch["weight"])))


@pytest.mark.parametrize("kind", ["fused", "fused with messages", "plain"])
def test_only_the_fused_kinds_reach_the_kernels(ready, kind, monkeypatch):
    ppo, tiled = ready(kind), Mock(wraps=reading.by_entity)
    monkeypatch.setattr(reading, "by_entity", tiled)
    whole(ppo, ppo.batch)
    assert (bool(ppo.route().kernels), tiled.called) == (kind == "fused", kind != "plain")


@pytest.mark.parametrize("clipped", [True, False])
def test_the_gradient_is_that_of_the_textbook_loss_over_the_living(ready, clipped):
    ppo, generator = ready(clipped_value_loss=clipped), torch.Generator().manual_seed(0)
    moved = {key: 0.3 * torch.randn(ppo.batch[key].shape, generator=generator) for key in ("log_prob", "values")}
    batch = ppo.batch | {key: ppo.batch[key] + shift for key, shift in moved.items()}
    output, losses, outside = ppo.policy.network.plain(batch), [], []
    for agent in map(tuple, batch["weight"].nonzero().tolist()):
        choice = torch.distributions.Categorical(logits=output.logits[agent])
        ratio = (choice.log_prob(batch["actions"][agent]) - batch["log_prob"][agent]).exp()
        advantage, value, old = batch["advantage"][agent], output.values[agent], batch["values"][agent]
        gain = advantage * (ratio.clamp(max=1.2) if advantage > 0 else ratio.clamp(min=0.8))
        guesses = torch.stack([value, old + (value - old).clamp(-0.2, 0.2)] if clipped else [value])
        own, team = (guesses - batch["targets"][agent]).square().amax(0) / 2
        losses.append(-gain + 0.5 * (0.75 * own + 0.25 * team) - 0.01 * choice.entropy())
        outside.append(not 0.8 <= ratio <= 1.2)
    expected = torch.autograd.grad(torch.stack(losses).mean(), list(ppo.policy.network.parameters()))
    gradient, report = whole(ppo, batch)
    assert_close(gradient, torch.cat([part.flatten() for part in expected]))
    assert 0 < report[-1].item() == pytest.approx(np.mean(outside))


@pytest.mark.parametrize("junk", [1e6, torch.nan])
@pytest.mark.parametrize("kind", [kind for kind in NETWORKS if kind != "published"])
def test_the_dead_do_not_leak_into_learning(ready, kind, junk):
    ppo = ready(kind)
    scrambled = {key: tensor.clone() for key, tensor in ppo.batch.items()}
    for rows in (scrambled["own"], scrambled["opponents"]):
        dead = rows[..., 0] == 0
        assert dead.any()
        rows[..., 1:][dead] = junk
    scrambled["actions"] = torch.where(scrambled["alive"], scrambled["actions"], 7 - scrambled["actions"])
    assert_close(whole(ppo, scrambled), whole(ppo, ppo.batch), atol=0, rtol=0)


@pytest.mark.parametrize("advantage_norm", ["team", "agent"])
def test_the_dead_count_in_no_statistic(ready, advantage_norm):
    clean, dirty = ready(advantage_norm=advantage_norm), ready(advantage_norm=advantage_norm)
    for key in ("advantage", "targets", "values"):
        dirty.batch[key][~dirty.batch["alive"]] = 1e4
    assert dirty.update(0) == clean.update(0)
    assert_close(dirty.policy.scale.state_dict(), clean.policy.scale.state_dict())


@pytest.mark.parametrize("kind", ["fused", "fused with messages", "plain"])
def test_a_minibatch_of_the_dead_has_no_gradient(ready, kind):
    ppo = ready(kind)
    gradient, report = whole(
        ppo, ppo.batch | {key: torch.zeros_like(ppo.batch[key]) for key in ("alive", "own", "weight")}
    )
    assert not gradient.any()
    assert not report.any()


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_first_minibatch_sees_the_policy_that_played(ready, kind):
    metrics = ready(kind, num_mini_batch=1).update(0)
    assert metrics["kl"] == pytest.approx(0, abs=1e-6)
    assert metrics["clip_fraction"] == 0
    assert metrics["action_loss"] == pytest.approx(0, abs=1e-5)  # the mean of standard advantages


@pytest.mark.parametrize("kind", ["fused", "plain", "unshared", "published"])
def test_a_rewarded_action_grows_likelier_in_every_slot(ready, kind):
    ppo = ready(kind, games=16, steps=4, lr=1e-4 if kind == "published" else 1e-2, ppo_epoch=4, value_loss_coef=0)
    ppo.batch["advantage"] = (ppo.batch["actions"] == 3).float()

    def chances():
        return ppo.policy.network(ppo.batch).logits.softmax(-1)[..., 3].mean(0)

    before = chances()
    ppo.update(0)
    assert (chances() > before + 0.002).all()


@pytest.mark.parametrize(("games", "minibatches"), [(65, 64), (65, 65), (3, 64), (1, 1)])
def test_a_minibatch_of_one_gives_no_nan(ready, games, minibatches):
    ppo = ready(games=games, steps=1, num_mini_batch=minibatches, advantage_norm="agent")
    assert np.isfinite(list(ppo.update(0).values())).all()
    assert all(parameter.isfinite().all() for parameter in ppo.policy.network.parameters())


@pytest.mark.parametrize(("schedule", "rate"), [("linear", 0.0025), ("constant", 0.01)])
def test_a_first_step_is_as_long_as_the_scheduled_rate(ready, schedule, rate):
    ppo = ready(lr=0.01, lr_schedule=schedule, num_mini_batch=1)
    before = ppo.policy.network.head.bias.clone()
    assert ppo.update(0.75)["lr"] == rate
    assert (ppo.policy.network.head.bias - before).abs().max().item() == pytest.approx(rate, rel=1e-3)


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_decayed_entropy_bonus_teaches_what_a_smaller_one_does(ready, kind):
    def learnt(**settings):
        ppo = ready(kind, **settings)
        ppo.update(0.5)
        return torch.nn.utils.parameters_to_vector(ppo.policy.network.parameters())

    decayed = learnt(entropy_coef=4, entropy_decay=1)
    assert torch.equal(decayed, learnt(entropy_coef=2))
    assert not torch.equal(decayed, learnt(entropy_coef=4))
    assert torch.equal(learnt(entropy_coef=4, entropy_decay=3), learnt(entropy_coef=0))


def test_threads_share_a_minibatch_without_changing_its_gradient(ready):
    ppo = ready(games=180, steps=4)
    alone = whole(ppo, ppo.batch)
    with using_threads(2):
        assert len(ppo.policy.jobs(*ppo.batch["weight"].shape)) == 2
        assert_close(whole(ppo, ppo.batch), alone)


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_nan_weight_is_reported_as_divergence(learner, contest, kind):
    player = learner(NETWORKS[kind]())
    next(player.policy.network.parameters()).detach()[0, 0] = torch.nan
    with pytest.raises(DivergedError, match="lr="):
        contest(player).train(Budget(steps=1))


def test_the_published_networks_products_follow_updates_and_loads(learner, contest):
    player = learner(PublishedNetwork())
    master, policy, start = contest(player), player.policy, player.policy.state_dict()
    seen = master.arena.observe("guards")

    def probs(policy):
        return policy.action_probs(seen["own"], seen["opponents"], np.zeros(4))

    first = probs(policy)
    for updates in (1, 2):
        master.train(Budget(steps=16 * updates))
        assert not np.allclose(probs(policy), first)
        np.testing.assert_allclose(probs(policy), probs(NetworkPolicy.from_state_dict(policy.state_dict())), atol=1e-6)
    policy.load_state_dict(start)
    np.testing.assert_allclose(probs(policy.snapshot()), first, atol=1e-6)
    np.testing.assert_allclose(probs(policy), first, atol=1e-6)


@pytest.mark.parametrize("kind", ["fused with messages", "unshared", "published"])
def test_a_minibatch_reads_nothing_back_from_its_device(ready, learner, kind):
    """A meta tensor has no values, so whatever would make a GPU wait raises here."""
    batch = {key: tensor.to("meta") for key, tensor in ready().batch.items()}
    player = learner(NETWORKS[kind](), device="meta")
    gradient, _ = player.learner.gradient(batch, torch.arange(5, device="meta"))
    trained = [parameter for parameter in player.policy.network.parameters() if parameter.requires_grad]
    Adam(trained).step(gradient, 1e-3)
    assert gradient.is_meta
    assert len(gradient) == sum(parameter.numel() for parameter in trained)
