"""From a stored architecture to a network."""

from collections.abc import Callable
from typing import Any

from models.network import Network
from models.published import PublishedNetwork
from models.team import TeamNetwork
from models.unshared import UnsharedNetwork

_KINDS: dict[str, Callable[..., Network]] = {
    "team": TeamNetwork,
    "unshared": UnsharedNetwork,
    "published": PublishedNetwork,
}


def build_network(architecture: dict[str, Any], seed: int | None = None) -> Network:
    """A network with fresh weights drawn from `seed`, or with zeros to load weights into."""
    arguments = dict(architecture)
    return _KINDS[arguments.pop("kind")](**arguments, seed=seed)
