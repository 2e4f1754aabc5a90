import torch
from torch import nn

from models.layers.basic import linear, seeded


def test_a_linear_layer_has_all_that_torchs_constructor_gives_and_draws_nothing_globally():
    before = torch.get_rng_state()
    ours = linear(3, 2, seeded(0))
    assert torch.equal(torch.get_rng_state(), before)
    theirs = nn.Linear(3, 2)
    assert (vars(ours).keys(), repr(ours)) == (vars(theirs).keys(), repr(theirs))
    assert list(ours.state_dict()) == list(theirs.state_dict())
