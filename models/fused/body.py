"""The network up to its first hidden states, as a function that autograd can differentiate.

It serves where the tuned path does not: under memory, messages, other action heads and other losses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.fused.dense import flattened, new_gradients
from models.fused.passes import encode, encode_backward, new_activations
from models.fused.simd import kernel
from models.fused.tiles import Tiles, drop_repeats, fetch


class Body(torch.autograd.Function):
    """Gives hidden states [places, width], and fills `attention`: zeros [places, H, K] for each side.

    `layers` views the `parameters`, which are those of the layers up to the mixing one.
    """

    @staticmethod
    def forward(ctx: Any, layers: tuple, tiles: Tiles, attention: tuple, *parameters: Tensor) -> Tensor:
        ctx.inputs, ctx.shapes = (layers, tiles), [parameter.shape for parameter in parameters]
        hidden = np.zeros((len(attention[0]), len(parameters[-1])), np.float32)
        _forward(layers, tiles, hidden, attention)
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> Sequence[Tensor | None]:
        if torch.is_grad_enabled():
            raise RuntimeError("the CPU kernels give no second derivatives: for create_graph=True, call network.plain")
        flat = torch.from_numpy(_backward(*ctx.inputs, d_outputs[0].reshape(-1).contiguous().numpy()))
        sizes = [shape.numel() for shape in ctx.shapes]
        return None, None, None, *map(Tensor.view, flat[: sum(sizes)].split(sizes), ctx.shapes)


@kernel
def _forward(layers: tuple, tiles: Tiles, hidden: np.ndarray, attention: tuple) -> None:
    a = new_activations(layers, tiles)
    for tile, places in enumerate(tiles.places):
        encode(layers, tiles, tile, a)
        for lane, place in enumerate(places):
            for column in range(hidden.shape[1]):
                hidden[place, column] = a.hidden[column, lane]
        for side in range(2):
            grid, weights = attention[side], a.weights[side]
            for lane, place in enumerate(places):
                for head in range(grid.shape[1]):
                    for k in range(int(tiles.seen[side, tile, lane])):
                        grid[place, head, tiles.targets[tiles.order[tile, lane], side, k]] = weights[k, head, lane]


@kernel
def _backward(layers: tuple, tiles: Tiles, d_hidden: np.ndarray) -> np.ndarray:
    """It works the forward pass out again, which costs less than keeping it out of the cache."""
    a, d, sums = new_activations(layers, tiles), new_activations(layers, tiles), new_gradients(layers)
    for tile, places in enumerate(tiles.places):
        encode(layers, tiles, tile, a)
        fetch(d_hidden, places, len(d.hidden), d.hidden)
        drop_repeats(tiles, tile, d.hidden)
        encode_backward(layers, tiles, tile, a, d, sums)
    return flattened(sums, layers)
