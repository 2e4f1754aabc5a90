"""A member's network as the kernels read it. `models/layout.py` makes one.

All the activations of a tile lie in one array of vectors, `a`, and their gradients at the same rows of another, `d`.
A table says which rows each layer reads and writes. So one compiled kernel serves networks of every shape.
"""

from typing import NamedTuple

import numpy as np

from models.fused.simd import inline, span, viewer

# The table starts with these layers, and then has the encoders. One that the network lacks has no outputs.
QUERY, KEY, FROM_INPUT, FROM_STATE, ENCODERS = 0, 2, 4, 5, 6  # a query and a key for each side
NOWHERE = -1


class Layer(NamedTuple):
    """A row of the table: a linear layer."""

    weight: int  # where its weight [outputs, inputs] starts in `Net.weights`
    bias: int
    inputs: int
    outputs: int
    reads: int  # the row of its first input: in a tile's own numbers for an encoder, and otherwise in `a`
    writes: int  # the row of its first output. A key layer writes once for each of the rows that it is given
    relu: int
    sums: int  # the first row of its sums of gradients


class Net(NamedTuple):
    weights: np.ndarray  # all of them, end to end. The gradient has the same order
    layers: np.ndarray  # [layers, the fields of a `Layer`]
    mix: int  # the index of the first layer after the attention
    last: int  # and of the first after the memory
    # Rows of `a`. What the network does not give is NOWHERE.
    summaries: tuple[int, int]  # by side
    attention: tuple[int, int]  # [K, H] by side
    scores: int  # what the action head reads
    values: int
    query: int  # by which actions point at rows
    # Counts of rows.
    num_scores: int
    added: int  # the first rows of `d`, to which the backward pass adds. It overwrites the others
    size: int
    num_sums: int
    points_at: int  # a side, or NOWHERE


@inline
def layer_of(net: Net, index: int) -> Layer:
    row = net.layers[index]
    return Layer(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@viewer
def inputs_of(layer: Layer, array: np.ndarray) -> np.ndarray:
    return span(array, layer.reads, layer.inputs)


@viewer
def outputs_of(layer: Layer, array: np.ndarray) -> np.ndarray:
    return span(array, layer.writes, layer.outputs)
