import copy

import torch
from torch.testing import assert_close

from master.learner.adam import Adam


def parameters():
    return [torch.nn.Parameter(torch.linspace(-1, 1, 6).view(2, 3)), torch.nn.Parameter(torch.ones(4))]


def gradients(steps):
    """Of many sizes, down to where epsilon matters."""
    return torch.randn(steps, 10, generator=torch.Generator().manual_seed(0)) * torch.logspace(-9, 2, 10)


def test_it_follows_torchs_adam_under_a_changing_rate():
    ours, theirs = parameters(), parameters()
    adam, reference = Adam(ours), torch.optim.Adam(theirs)
    for step, gradient in enumerate(gradients(40)):
        reference.param_groups[0]["lr"] = lr = 0.1 / (1 + step)
        theirs[0].grad, theirs[1].grad = gradient[:6].view(2, 3), gradient[6:]
        reference.step()
        adam.step(gradient, lr)
        assert_close(ours, theirs)


def test_it_goes_on_from_its_state():
    original = parameters()
    adam = Adam(original)
    for gradient in gradients(5):
        adam.step(gradient, 0.1)
    copied = copy.deepcopy(original)
    resumed = Adam(copied)
    resumed.load_state_dict(adam.state_dict())
    for optimiser in (adam, resumed):
        optimiser.step(torch.ones(10), 0.1)
    assert_close(copied, original, atol=0, rtol=0)
