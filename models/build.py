"""From a stored architecture to a network."""

import copy
from collections.abc import Callable
from typing import Any

import msgspec
import torch

from fortattack.envs.signals import Mirror
from models.central import CentralCritic
from models.kinds import FlatNetwork, GeneralNetwork, TeamNetwork
from models.network import Network
from models.plugins.build import build_plugin, describe_own_class
from models.published import PublishedNetwork
from models.unshared import UnsharedNetwork

_KINDS: dict[str, Callable[..., Network]] = {
    "team": TeamNetwork,
    "unshared": UnsharedNetwork,
    "published": PublishedNetwork,
    "flat": FlatNetwork,
    "general": GeneralNetwork,
}
_OF_THE_ACTOR = "plugin", "network_args", "sizes", "points_at"


def build_network(architecture: dict[str, Any], seed: int | None = None) -> Network:
    """A network with fresh weights drawn from `seed`, or with zeros to load weights into."""
    arguments = dict(architecture)
    if mirror := arguments.pop("mirror", None):
        network = build_network(arguments, seed)
        network.mirror = msgspec.convert(mirror, Mirror)
        return network
    if arguments.pop("critic", "own") == "state":
        actor = {name: value for name, value in arguments.items() if name != "state_size"}
        critic_seed = None if seed is None else seed + 2**20
        critic = {name: value for name, value in arguments.items() if name not in _OF_THE_ACTOR} | {"recurrent": False}
        return CentralCritic(build_network(actor, seed), build_network(critic, critic_seed))
    if "plugin" in arguments:
        return build_plugin(arguments, seed)
    return _KINDS[arguments.pop("kind")](**arguments, seed=seed)


def architecture_of(network: Network) -> dict[str, Any]:
    """All that `build_network` needs to make it again, even if its class is a user's."""
    is_described = "plugin" in network.architecture or type(network) in (*_KINDS.values(), CentralCritic)
    architecture = copy.deepcopy(network.architecture) if is_described else describe_own_class(network)
    return architecture | ({"mirror": msgspec.to_builtins(network.mirror)} if network.mirror else {})


def count_weights(architecture: dict[str, Any]) -> int:
    """Without allocating any, unless a user's code makes them."""
    with torch.device("cpu" if "plugin" in architecture else "meta"):
        return sum(tensor.numel() for tensor in build_network(architecture).state_dict().values())
