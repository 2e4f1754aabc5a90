"""Matrix products, and linear layers on a tile of agents, forwards and backwards.

`sums` gathers the layers' gradients over tiles. There the lanes are outputs: for each block of LANES outputs, a layer
has a vector for each input and then one for the bias. The first LANES vectors are spare.
"""

from typing import Any

import numpy as np

from models.fused.net import Layer, Net, inputs_of, layer_of, outputs_of
from models.fused.simd import (
    LANES,
    ROWS,
    four_columns,
    inline,
    load,
    maximum,
    multiply_add,
    span,
    splat,
    step,
    store,
    unsigned,
    view,
    where,
    with_item,
    zeros,
)

_IN_ORDER = np.arange(LANES)


@inline
def _products(left: np.ndarray, right: np.ndarray, row: int, column: int, sums: Any) -> Any:
    """`sums` plus ROWS vectors of left @ right, from (row, column) down. Past the last row, that one is repeated."""
    for k in range(left.shape[1]):
        lanes = load(right, (k, column))
        for n in range(ROWS):
            factor = left[unsigned(min(row + n, len(left) - 1)), unsigned(k)]
            sums = with_item(sums, n, multiply_add(factor, lanes, sums[n]))
    return sums


@inline
def add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray, column: int) -> None:
    """out += left @ right, in the LANES columns from `column` on."""
    for row in range(0, len(left), ROWS):
        sums = zeros(ROWS)
        for n in range(ROWS):
            sums = with_item(sums, n, load(out, (min(row + n, len(left) - 1), column)))
        sums = _products(left, right, row, column, sums)
        for n in range(ROWS):
            store(out, (min(row + n, len(left) - 1), column), sums[n])


@step
def dense(weights: np.ndarray, layer: Layer, inputs: np.ndarray, outputs: np.ndarray, adds: bool) -> None:
    """If it `adds`, then what `outputs` holds is added before any ReLU."""
    weight, bias = (
        view(weights, layer.weight, (layer.outputs, layer.inputs)),
        view(weights, layer.bias, (layer.outputs,)),
    )
    inputs, floor = span(inputs, 0, layer.inputs), np.float32(0 if layer.relu else -np.inf)
    for row in range(0, layer.outputs, ROWS):
        sums = zeros(ROWS)
        for n in range(ROWS):
            sums = with_item(sums, n, splat(bias[unsigned(min(row + n, layer.outputs - 1))]))
        if adds:
            for n in range(ROWS):
                sums = with_item(sums, n, sums[n] + load(outputs, min(row + n, layer.outputs - 1)))
        sums = _products(weight, inputs, row, 0, sums)
        for n in range(ROWS):
            store(outputs, min(row + n, layer.outputs - 1), maximum(floor, sums[n]))


@step
def add_gradients(layer: Layer, inputs: np.ndarray, d_outputs: np.ndarray, sums: np.ndarray) -> None:
    """Add a tile's part of a layer's gradients. It reads `d_outputs` in whole blocks, even past their end."""
    by_agent = span(sums, 0, LANES)
    for block in range(-(-layer.outputs // LANES)):
        for first in range(0, LANES, 4):
            for n, vector in enumerate(four_columns(span(d_outputs, block * LANES, LANES), _IN_ORDER, first)):
                store(by_agent, first + n, vector)
        table = span(sums, layer.sums + block * (layer.inputs + 1), layer.inputs + 1)
        add_product(span(inputs, 0, layer.inputs), by_agent, table, 0)
        d_bias = load(table, layer.inputs)
        for agent in range(0, LANES, 2):
            d_bias += load(by_agent, agent) + load(by_agent, agent + 1)
        store(table, layer.inputs, d_bias)


@step
def through_relu(outputs: np.ndarray, d_outputs: np.ndarray) -> None:
    """Turn the gradient after a ReLU into the one before it."""
    for row in range(len(outputs)):
        store(d_outputs, row, where(load(outputs, row), load(d_outputs, row), 0))


@step
def forward(net: Net, first: int, stop: int, a: np.ndarray) -> None:
    """Through the layers from `first` up to `stop`."""
    for index in range(first, stop):
        layer = layer_of(net, index)
        dense(net.weights, layer, inputs_of(layer, a), outputs_of(layer, a), False)


@step
def backward(net: Net, first: int, stop: int, a: np.ndarray, d: np.ndarray, sums: np.ndarray) -> None:
    """Back through the same layers, adding to the gradients of their weights and of their inputs."""
    for index in range(stop - 1, first - 1, -1):
        layer = layer_of(net, index)
        d_outputs = outputs_of(layer, d)
        if layer.relu:
            through_relu(outputs_of(layer, a), d_outputs)
        add_gradients(layer, inputs_of(layer, a), d_outputs, sums)
        weight = view(net.weights, layer.weight, (layer.outputs, layer.inputs))
        add_product(weight.T, d_outputs, inputs_of(layer, d), 0)


@step
def write_gradient(net: Net, sums: np.ndarray, gradient: np.ndarray) -> None:
    """From `sums` to the order of `net.weights`. Weights that no layer reads are left as they are."""
    for index in range(len(net.layers)):
        layer = layer_of(net, index)
        for output in range(layer.outputs):
            block, lane = divmod(output, LANES)
            table = span(sums, layer.sums + block * (layer.inputs + 1), layer.inputs + 1)
            row = view(gradient, layer.weight + output * layer.inputs, (layer.inputs,))
            for column in range(unsigned(layer.inputs)):
                row[column] = table[column, unsigned(lane)]
            gradient[layer.bias + output] = table[layer.inputs, lane]
