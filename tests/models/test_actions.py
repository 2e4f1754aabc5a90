import math

import pytest
import torch
from torch.testing import assert_close

from models.layers.actions import Categorical, distribution

LOGITS = torch.tensor([50.0, 1, 50, 2, 5, 50]).log()
MASK = torch.tensor([False, True, False, True, True, False])
EXTREMES = torch.tensor([0, 1 - 2**-24])  # of float32 noise


def test_a_million_draws_follow_the_probabilities_and_none_is_masked():
    noise = torch.cat([torch.rand(1_000_000, generator=torch.Generator().manual_seed(0)), EXTREMES])
    actions = Categorical(LOGITS.expand(len(noise), -1), MASK.expand(len(noise), -1)).sample(noise)
    counts = actions.bincount(minlength=6)
    assert not counts[~MASK].any()
    assert_close(counts[MASK] / len(noise), torch.tensor([1, 2, 5]) / 8, atol=2e-3, rtol=0)


@pytest.mark.parametrize("noise", EXTREMES)
def test_extreme_noise_draws_no_masked_action(noise):
    generator = torch.Generator().manual_seed(0)
    logits, mask = 10 * torch.randn(5000, 8, generator=generator), torch.rand(5000, 8, generator=generator) < 0.4
    mask[:, 3] |= ~mask.any(-1)
    assert mask.gather(1, Categorical(logits, mask).sample(noise.expand(5000))[:, None]).all()


def test_a_mask_that_allows_nothing_gives_action_zero():
    logits = LOGITS.repeat(2, 1).requires_grad_()
    choice = Categorical(logits, torch.zeros(2, 6, dtype=torch.bool))
    actions = choice.sample(EXTREMES)
    assert actions.tolist() == choice.log_prob(actions).tolist() == choice.entropy().tolist() == [0, 0]
    (choice.log_prob(actions) + choice.entropy()).sum().backward()
    assert not logits.grad.any()


def test_masked_actions_add_no_entropy():
    assert Categorical(torch.zeros(6), MASK).entropy().item() == pytest.approx(math.log(3))


def test_it_agrees_with_torch():
    logits = torch.randn(4, 3, 8, generator=torch.Generator().manual_seed(0))
    ours, theirs, actions = Categorical(logits), torch.distributions.Categorical(logits=logits), logits.argmin(-1)
    assert_close(ours.probs(), theirs.probs)
    assert_close(ours.log_prob(actions), theirs.log_prob(actions))
    assert_close(ours.entropy(), theirs.entropy())


def test_a_mixed_action_has_the_density_and_entropy_of_its_samples_and_obeys_its_mask():
    outputs = torch.tensor([0.0, 1, 2, 0.3, -0.2, 0, 0]).expand(200_000, -1)  # three logits, two means, two spreads
    choice = distribution(outputs, torch.tensor([True, True, False, True, False]).expand(200_000, -1), (3,), 2)
    actions = choice.sample(torch.rand(200_000, 3, generator=torch.Generator().manual_seed(0)))
    assert actions.mean(0).tolist() == pytest.approx([0.731, 0.3, 0], abs=0.01)
    assert -choice.log_prob(actions).mean().item() == pytest.approx(choice.entropy()[0].item(), abs=0.01)
    reference = torch.distributions.Normal(0.3, actions[:, 1].std()).entropy() + 0.582  # and that of the choice
    assert choice.entropy()[0].item() == pytest.approx(reference.item(), abs=0.01)
    assert choice.greedy().sample(torch.full((200_000, 3), 0.01))[0].tolist() == pytest.approx([1, 0.3, 0])
