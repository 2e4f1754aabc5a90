"""Networks, their CPU kernels and the zoo's weights. Start reading at `entity.py`."""

from models.entity import GeneralNetwork, TeamNetwork
from models.network import Network, Output
from models.published import PublishedNetwork

__all__ = ["GeneralNetwork", "Network", "Output", "PublishedNetwork", "TeamNetwork"]
