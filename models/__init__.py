"""Networks, their CPU kernels and the zoo's weights. Start reading at `entity.py`."""

from models.kinds import GeneralNetwork, TeamNetwork
from models.network import Network, Output
from models.published import PublishedNetwork
from models.unshared import UnsharedNetwork

__all__ = ["GeneralNetwork", "Network", "Output", "PublishedNetwork", "TeamNetwork", "UnsharedNetwork"]
