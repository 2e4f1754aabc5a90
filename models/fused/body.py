"""The network up to its first hidden states, as a function that autograd can differentiate.

It serves where the tuned path does not: under messages, and under other losses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.fused.dense import write_gradient
from models.fused.net import Net, layer_of, outputs_of
from models.fused.passes import attention_of, encode, encode_backward
from models.fused.simd import LANES, blank, fetch, fill, kernel, load, span, store, where
from models.fused.tiles import Tiles, rows_of, scatter


class Body(torch.autograd.Function):
    """Gives hidden states [places, width], and fills `attention`: zeros [places, H, K] for each side.

    `net` ends with the mixing layer, and its weights are the `parameters`.
    """

    @staticmethod
    def forward(ctx: Any, net: Net, tiles: Tiles, attention: tuple, *parameters: Tensor) -> Tensor:
        ctx.inputs, ctx.shapes = (net, tiles), [parameter.shape for parameter in parameters]
        hidden = np.zeros((len(attention[0]), len(parameters[-1])), np.float32)
        _forward(net, tiles, hidden, attention)
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> Sequence[Tensor | None]:
        if torch.is_grad_enabled():
            raise RuntimeError("the CPU kernels give no second derivatives: for create_graph=True, call network.plain")
        sizes = [shape.numel() for shape in ctx.shapes]
        gradient = np.zeros(sum(sizes), np.float32)
        _backward(*ctx.inputs, d_outputs[0].contiguous().numpy(), gradient)
        return None, None, None, *map(Tensor.view, torch.from_numpy(gradient).split(sizes), ctx.shapes)


@kernel
def _forward(net: Net, tiles: Tiles, hidden: np.ndarray, attention: tuple) -> None:
    a = blank(net.size)
    for tile, places in enumerate(tiles.places):
        encode(net, tiles, tile, a)
        scatter(outputs_of(layer_of(net, net.mix), a), tiles, tile, hidden)
        for side in range(2):
            grid, weights = attention[side], attention_of(net, side, len(rows_of(tiles, side, tile)), a)
            for lane in range(LANES):
                for head in range(grid.shape[1]):
                    for k in range(int(tiles.seen[side, tile, lane])):
                        row = tiles.targets[tiles.order[tile, lane], side, k]
                        grid[places[lane], head, row] = weights[k, head, lane]


@kernel
def _backward(net: Net, tiles: Tiles, d_hidden: np.ndarray, gradient: np.ndarray) -> None:
    """It works the forward pass out again, which costs less than keeping it out of the cache."""
    a, d, sums = blank(net.size), blank(net.size), blank(net.num_sums)
    d_mixed = outputs_of(layer_of(net, net.mix), d)
    for tile, places in enumerate(tiles.places):
        encode(net, tiles, tile, a)
        fill(span(d, 0, net.added), 0.0)
        fetch(d_hidden, places, d_mixed)
        for row in range(len(d_mixed)):
            store(d_mixed, row, where(load(tiles.live, tile), load(d_mixed, row), 0))
        encode_backward(net, tiles, tile, a, d, sums)
    write_gradient(net, sums, gradient)
