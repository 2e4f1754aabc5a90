"""From a map to a hidden state. Shapes: R agents."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from models.layers.basic import linear

_CHANNELS = 16, 32


class MapEncoder(nn.Module):
    """Convolutions that halve a map until it is 4 × 4 or less, and a layer that keeps where things are."""

    def __init__(self, shape: Sequence[int], width: int, generator: torch.Generator | None) -> None:
        super().__init__()
        *sides, channels = shape
        self.strides: list[int] = []
        self.kernels: Any = nn.ModuleList()
        while len(self.strides) < 2 or max(sides) > 4:
            outputs = _CHANNELS[bool(self.strides)]
            self.strides.append(2 if max(sides) > (4 if self.strides else 8) else 1)
            self.kernels.append(linear(9 * channels, outputs, generator))
            sides, channels = [math.ceil(side / self.strides[-1]) for side in sides], outputs
        self.last = linear(math.prod(sides) * channels, width, generator)

    def forward(self, maps: Tensor) -> Tensor:
        """[R, height, width, channels] -> [R, width]. Channels stay last in memory, which is the faster layout."""
        maps = maps.movedim(-1, 1)
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            weight = kernel.weight.unflatten(1, (3, 3, -1)).movedim(-1, 1)
            maps = nn.functional.conv2d(maps, weight, kernel.bias, stride, padding=1).relu_()
        return self.last(maps.movedim(1, -1).flatten(1))
