import pytest
import torch

from master import Budget
from master.learner import magnet
from master.learner.magnet import Magnet


def biased(player, bias):
    """Makes the policy ignore what it sees: its logits are 0, but for `bias` on the first action."""
    with torch.no_grad():
        head = player.policy.network.head
        head.weight.zero_(), head.bias.zero_()
        head.bias[0] = bias
    return player


@pytest.mark.parametrize("enough", [10**6, 100], ids=["every move", "a sample"])
def test_the_mean_log_ratio_is_the_divergence_from_the_reference(learner, contest, collect, monkeypatch, enough):
    monkeypatch.setattr(magnet, "_ENOUGH_STEPS", enough)
    player = biased(learner(), 0)
    pull, master = Magnet(player.policy, interval=2), contest(player, games=512, steps=8, max_steps=50)

    def divergence():
        collect(master)
        batch = player.learner.batch
        found = float(pull.log_ratio(batch).sum() / batch["weight"].sum())
        master.update(progress=1)
        return found

    assert divergence() == pytest.approx(0, abs=1e-5)
    biased(player, torch.tensor(7.0).log())  # half of its moves are now the first, where the reference has an eighth
    assert divergence() == pytest.approx(0.413, abs=0.05)
    biased(player, torch.tensor(7.0).log())
    assert divergence() == pytest.approx(0, abs=1e-5)  # it has replaced the reference


def test_a_strong_pull_holds_a_policy_near_its_start(learner, contest):
    def drift(kl_coef):
        player = learner(lr=3e-3, team_reward=0, kl_coef=kl_coef, kl_interval=10**6)
        master = contest(attackers=player, games=64, steps=8, max_steps=8)
        seen, memory = master.arena.observe("attackers"), player.policy.blank_memory(64, 2)
        before = player.policy.explain(seen, memory).probs
        master.train(Budget(steps=512 * 30))
        return abs(player.policy.explain(seen, memory).probs - before).mean()

    assert drift(kl_coef=10) < drift(kl_coef=0) / 3
