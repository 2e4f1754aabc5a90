"""The way by which a network is computed: on the tuned path, or else in plain PyTorch."""

from dataclasses import dataclass

import torch

from master.players.value_scale import ValueScale
from models.graphed import Graphs
from models.network import Network
from models.tuned import Kernels


@dataclass(frozen=True)
class Route:
    """It has one of the three."""

    obstacle: str = ""  # in words, what rules the tuned path out
    kernels: Kernels | None = None
    graphs: Graphs | None = None

    @classmethod
    def of(cls, network: Network, scale: ValueScale, device: torch.device) -> "Route":
        if obstacle := network.obstacle():
            return cls(obstacle)
        if device.type == "cpu":
            return cls(kernels=Kernels(network.members, scale.mean, scale.variance))  # type: ignore[arg-type]
        return cls(graphs=Graphs()) if device.type == "cuda" else cls(f"it runs on {device.type}")

    def __str__(self) -> str:
        if self.obstacle:
            return f"PyTorch and not the tuned path, because {self.obstacle}"
        return f"the tuned path ({'CPU kernels' if self.kernels else 'CUDA graphs'})"
