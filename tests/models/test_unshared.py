import pytest
import torch
from torch.testing import assert_close

from tests import networks


@pytest.mark.parametrize(("width", "rounds"), [(16, 1), (16, 2), (10, 1)])
def test_each_slot_is_played_by_its_own_member_and_a_larger_team_borrows(scene, width, rounds):
    network, inputs = networks.unshared(3, width=width, heads=1, rounds=rounds), scene(4, 5, 2)
    output = network(inputs, attention=True)
    for slot, member in enumerate([0, 1, 2, 0, 1]):
        alone = network.members[member].plain(inputs, attention=True)
        assert_close([part[..., slot, :] for part in output[:4]], [part[..., slot, :] for part in alone[:4]])


def test_twins_in_different_slots_act_differently(scene):
    inputs = scene(1, 2, 2, living=1)
    inputs["own"][:, 1] = inputs["own"][:, 0]
    network = networks.unshared(2, width=16)
    unshared, shared = network(inputs).logits[0], network.members[0](inputs).logits[0]
    assert_close(shared[0], shared[1])
    assert not torch.allclose(unshared[0], unshared[1], atol=1e-3)


def test_a_slot_trains_its_own_member_alone(scene):
    network = networks.unshared(3, width=16)
    network(scene(4, 3, 2, living=1)).logits[:, 1].square().sum().backward()
    assert [bool(member.encoder.weight.grad.any()) for member in network.members] == [False, True, False]
