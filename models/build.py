"""From a stored architecture to a network."""

from collections.abc import Callable
from typing import Any

import torch

from models.central import CentralCritic
from models.kinds import FlatNetwork, GeneralNetwork, TeamNetwork
from models.network import Network
from models.published import PublishedNetwork
from models.unshared import UnsharedNetwork

_KINDS: dict[str, Callable[..., Network]] = {
    "team": TeamNetwork,
    "unshared": UnsharedNetwork,
    "published": PublishedNetwork,
    "flat": FlatNetwork,
    "general": GeneralNetwork,
}


def build_network(architecture: dict[str, Any], seed: int | None = None) -> Network:
    """A network with fresh weights drawn from `seed`, or with zeros to load weights into."""
    arguments = dict(architecture)
    if arguments.pop("critic", "own") == "state":
        actor = {name: value for name, value in arguments.items() if name != "state_size"}
        critic_seed = None if seed is None else seed + 2**20
        return CentralCritic(build_network(actor, seed), build_network(arguments | {"recurrent": False}, critic_seed))
    return _KINDS[arguments.pop("kind")](**arguments, seed=seed)


def count_weights(architecture: dict[str, Any]) -> int:
    """Without allocating any."""
    with torch.device("meta"):
        return sum(tensor.numel() for tensor in build_network(architecture).state_dict().values())
