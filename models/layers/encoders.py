"""From any game's observations to hidden states. Shapes: R agents, M rows of opponents, H heads."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from models.layers.attention import KEY_WIDTH, PairAttention
from models.network import Normaliser, linear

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


class Encoder(nn.Module):
    """Joins the parts: "vector", maps, and rows of "opponents", to which it attends unless `heads` is 0."""

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        width: int,
        heads: int,
        normalise: bool,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        attends = bool(heads) and "opponents" in shapes
        self.normalisers = nn.ModuleDict({name: Normaliser(shape[-1]) for name, shape in shapes.items() if normalise})
        self.parts = nn.ModuleDict(
            {
                name: MapEncoder(shape, width, generator)
                if len(shape) == 3
                else nn.Sequential(nn.Flatten(), linear(math.prod(shape), width, generator))
                for name, shape in shapes.items()
                if not (attends and name == "opponents")
            }
        )
        self.opponents = PairAttention(width, heads, generator, shapes["opponents"][-1]) if attends else None
        self.mix = linear(width + attends * heads * KEY_WIDTH, width, generator)
        nn.init.constant_(self.mix.bias, 0.1)  # or an observation of zeros would leave every ReLU shut for good

    def forward(self, parts: dict[str, Tensor], agents: int) -> tuple[Tensor, Tensor | None]:
        """Parts [R, ...] of R `agents` -> [R, width], and the attention on opponents [R, H, M] if there is any."""
        scaled = parts | {name: normaliser(parts[name]) for name, normaliser in self.normalisers.items()}
        if "opponents" in parts:
            visible = parts["opponents"].any(-1)
            scaled["opponents"] = scaled["opponents"] * visible[..., None]
        blank = self.mix.bias.new_zeros(agents, len(self.mix.bias))
        own = sum((encode(scaled[name]) for name, encode in self.parts.items()), blank).relu()
        if self.opponents is None:
            return self.mix(own).relu(), None
        message, weights = self.opponents.over(own[:, None], scaled["opponents"][:, None], visible[:, None])
        return self.mix(torch.cat([own, message[:, 0]], dim=-1)).relu(), weights[:, :, 0]

    def samples(self, parts: dict[str, Tensor]) -> list[tuple[nn.Module, Tensor]]:
        """Each normaliser, with the rows [samples, size] that it should learn from."""
        rows = {name: parts[name].flatten(0, -2) for name in self.normalisers}
        if "opponents" in rows:
            rows["opponents"] = rows["opponents"][rows["opponents"].any(-1)]
        return [(normaliser, rows[name]) for name, normaliser in self.normalisers.items()]
