import msgspec
import pytest
import torch
from torch.testing import assert_close

from models.architecture import Architecture
from models.build import build_network, read_architecture

pytestmark = pytest.mark.parametrize(
    "architecture",
    [
        Architecture(features="fortattack", width=16, heads=3, rounds=2),
        Architecture(features="fortattack", unshared=True, agents=2, width=16, heads=1),
        Architecture(features="fortattack", published=True),
    ],
    ids=["shared", "unshared", "published"],
)


def test_a_network_is_rebuilt_from_its_architecture_and_weights(scene, architecture):
    network, inputs = build_network(architecture, seed=4), scene(3, 2, 3)
    rebuilt = build_network(read_architecture(msgspec.to_builtins(network.architecture)))
    rebuilt.load_state_dict(network.state_dict())
    assert rebuilt.architecture == network.architecture == architecture
    assert torch.equal(rebuilt(inputs).logits, network(inputs).logits)


def test_weights_come_from_the_seed_alone(architecture):
    before = torch.get_rng_state()
    first, again, other = (build_network(architecture, seed).state_dict() for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), before)
    assert_close(first, again, atol=0, rtol=0)
    assert not any(torch.equal(first[name], other[name]) for name in first if not name.endswith("bias"))
