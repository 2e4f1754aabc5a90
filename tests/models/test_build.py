import pytest
import torch
from torch.testing import assert_close

from models.build import build_network

pytestmark = pytest.mark.parametrize(
    "architecture",
    [
        {"kind": "team", "width": 16, "heads": 3, "rounds": 2},
        {"kind": "unshared", "agents": 2, "width": 16, "heads": 1, "rounds": 1},
        {"kind": "published"},
    ],
    ids=lambda architecture: architecture["kind"],
)


def test_a_network_is_rebuilt_from_its_architecture_and_weights(scene, architecture):
    network, inputs = build_network(architecture, seed=4), scene(3, 2, 3)
    rebuilt = build_network(network.architecture)
    rebuilt.load_state_dict(network.state_dict())
    assert rebuilt.architecture == network.architecture == network.architecture | architecture
    assert torch.equal(rebuilt(inputs).logits, network(inputs).logits)


def test_weights_come_from_the_seed_alone(architecture):
    before = torch.get_rng_state()
    first, again, other = (build_network(architecture, seed).state_dict() for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), before)
    assert_close(first, again, atol=0, rtol=0)
    assert not any(torch.equal(first[name], other[name]) for name in first if not name.endswith("bias"))
