"""Networks: teammate and opponent attention, the published network, and shipped weights."""

from models.general import GeneralNetwork
from models.network import Network, Output
from models.published import PublishedNetwork
from models.team import TeamNetwork
from models.unshared import UnsharedNetwork

__all__ = ["GeneralNetwork", "Network", "Output", "PublishedNetwork", "TeamNetwork", "UnsharedNetwork"]
