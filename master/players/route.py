"""The way by which a network is computed: on the tuned path, or else in plain PyTorch."""

from dataclasses import dataclass

import torch

from master.players.value_scale import ValueScale
from models.network import Network
from models.tuned import Kernels


@dataclass(frozen=True)
class Route:
    """It has one of the two."""

    obstacle: str = ""  # in words, what rules the tuned path out
    kernels: Kernels | None = None

    @classmethod
    def of(cls, network: Network, scale: ValueScale, device: torch.device) -> "Route":
        if obstacle := network.obstacle() if device.type == "cpu" else f"the device is {device.type}":
            return cls(obstacle)
        return cls(kernels=Kernels(network.members, scale.mean, scale.variance, network.mirror))  # type: ignore[arg-type]

    def __str__(self) -> str:
        return (
            f"PyTorch and not the tuned path, because {self.obstacle}"
            if self.obstacle
            else "the tuned path (CPU kernels)"
        )
