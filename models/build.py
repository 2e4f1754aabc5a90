"""From an `Architecture` to a network, and back."""

import msgspec
import torch

from models.architecture import Architecture
from models.central import CentralCritic
from models.entity import EntityNetwork, GeneralNetwork, TeamNetwork
from models.network import Network
from models.plugins.build import build_plugin, describe_own_class
from models.published import PublishedNetwork
from models.unshared import UnsharedNetwork

_BUILT_IN = EntityNetwork, TeamNetwork, GeneralNetwork, UnsharedNetwork, PublishedNetwork, CentralCritic


def build_network(architecture: Architecture, seed: int | None = None) -> Network:
    """A network with fresh weights drawn from `seed`, or with zeros to load weights into."""
    network: Network
    bare = architecture.replace(mirror=None)
    if bare.critic == "state":
        actor = bare.replace(critic="own", state_size=0)
        critic = bare.replace(critic="own", recurrent=False, points_at="", plugin="", network_args={}, made_with=None)
        critic_seed = None if seed is None else seed + 2**20
        network = CentralCritic(build_network(actor, seed), build_network(critic, critic_seed))
    elif bare.plugin:
        network = build_plugin(bare, seed)
    elif bare.published:
        network = PublishedNetwork(seed)
    elif bare.unshared and bare.features:
        network = UnsharedNetwork(bare, seed)
    else:
        network = EntityNetwork(bare, seed)
    network.mirror = architecture.mirror
    return network


def architecture_of(network: Network) -> Architecture:
    """All that `build_network` needs to make it again, even if its class is a user's."""
    is_described = network.architecture.plugin or type(network) in _BUILT_IN
    return (network.architecture if is_described else describe_own_class(network)).replace(mirror=network.mirror)


def read_architecture(stored: object) -> Architecture:
    """From the plain values that a checkpoint holds."""
    return msgspec.convert(stored, Architecture)


def count_weights(architecture: Architecture) -> int:
    """Without allocating any, unless a user's code makes them."""
    with torch.device("cpu" if architecture.plugin else "meta"):
        return sum(tensor.numel() for tensor in build_network(architecture).state_dict().values())
