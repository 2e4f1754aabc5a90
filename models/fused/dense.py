"""Matrix products, and linear layers on a tile of agents. A layer is its weight [O, I] and its bias [O]."""

from typing import Any, NamedTuple

import numpy as np

from models.fused.simd import (
    LANES,
    ROWS,
    first_halves_zipped,
    inline,
    kernel,
    load,
    maximum,
    multiply_add,
    second_halves_zipped,
    splat,
    step,
    store,
    vectors,
    where,
    with_item,
    zeros,
)

Layer = tuple[np.ndarray, np.ndarray]
_ZIPS = LANES.bit_length() - 1


@inline
def _products(left: np.ndarray, right: np.ndarray, row: int, column: int) -> Any:
    """ROWS vectors of left @ right, from (row, column) down. Past the last row, that one is repeated."""
    sums = zeros(ROWS)
    for k in range(len(right)):
        lanes = load(right, (k, column))
        for n in range(ROWS):
            sums = with_item(sums, n, multiply_add(left[min(row + n, len(left) - 1), k], lanes, sums[n]))
    return sums


@step
def add_product(left: np.ndarray, right: np.ndarray, out: np.ndarray, columns: int) -> None:
    """out += left @ right, in the whole vectors that cover the first `columns`."""
    for column in range(0, columns, LANES):
        for row in range(0, len(left), ROWS):
            sums = _products(left, right, row, column)
            for n in range(ROWS):
                if row + n < len(left):
                    store(out, (row + n, column), load(out, (row + n, column)) + sums[n])


@step
def dense(layer: Layer, inputs: np.ndarray, outputs: np.ndarray, relu: bool) -> None:
    """Inputs [I, LANES] -> outputs [O, LANES]"""
    (weight, bias), floor = layer, np.float32(0 if relu else -np.inf)
    for row in range(0, len(bias), ROWS):
        sums = _products(weight, inputs, row, 0)
        for n in range(ROWS):
            if row + n < len(bias):
                store(outputs, row + n, maximum(sums[n] + bias[row + n], floor))


@step
def clear(array: np.ndarray) -> None:
    for row in range(len(array)):
        store(array, row, splat(0))


@step
def through_relu(outputs: np.ndarray, d_outputs: np.ndarray) -> None:
    """Turn the gradient after a ReLU into the one before it."""
    for row in range(len(outputs)):
        store(d_outputs, row, where(load(outputs, row), load(d_outputs, row), 0))


class Gradients(NamedTuple):
    """Sums over agents. Layer i has the rows from `first[i]` on: one for each input, and then one for the bias."""

    table: np.ndarray  # [blocks of LANES outputs, rows, LANES]
    first: np.ndarray
    spare: np.ndarray  # [2, LANES, LANES], for transposing


@kernel
def new_gradients(layers: tuple) -> Gradients:
    first, blocks = np.zeros(len(layers) + 1, np.int64), 0
    for index, (weight, _) in enumerate(layers):
        first[index + 1], blocks = first[index] + weight.shape[1] + 1, max(blocks, -(-len(weight) // LANES))
    table = vectors(blocks, first[-1])
    for block in table:
        clear(block)
    return Gradients(table, first, vectors(2, LANES))


@step
def add_gradients(gradients: Gradients, layer: int, inputs: np.ndarray, d_outputs: np.ndarray) -> None:
    """Add a tile's part of a layer's gradients, from its inputs [I, LANES] and d_outputs [O, LANES]."""
    for block in range(-(-len(d_outputs) // LANES)):
        by_agent = gradients.spare[_ZIPS % 2]
        _transpose(d_outputs[block * LANES :], gradients.spare)
        table = gradients.table[block, gradients.first[layer] :]
        add_product(inputs, by_agent, table, LANES)
        d_bias = load(table, len(inputs))
        for agent in range(0, LANES, 2):
            d_bias += load(by_agent, agent) + load(by_agent, agent + 1)
        store(table, len(inputs), d_bias)


@inline
def _transpose(source: np.ndarray, spare: np.ndarray) -> None:
    """Zipping the rows of the top half with those of the bottom half, log₂ LANES times over, transposes a square."""
    for turn in range(1, _ZIPS + 1):
        for row in range(LANES // 2):
            top, bottom = load(source, min(row, len(source) - 1)), load(source, min(row + LANES // 2, len(source) - 1))
            store(spare, (turn % 2, 2 * row), first_halves_zipped(top, bottom))
            store(spare, (turn % 2, 2 * row + 1), second_halves_zipped(top, bottom))
        source = spare[turn % 2]


@step
def dense_backward(
    layers: tuple, layer: int, inputs: np.ndarray, d_outputs: np.ndarray, d_inputs: np.ndarray, gradients: Gradients
) -> None:
    """As `add_gradients`, and add to d_inputs [I, LANES] too."""
    add_gradients(gradients, layer, inputs, d_outputs)
    add_product(layers[layer][0].T, d_outputs, d_inputs, LANES)


@kernel
def flattened(gradients: Gradients, layers: tuple) -> np.ndarray:
    """Each layer's weight and then its bias, end to end."""
    size = 0
    for weight, bias in layers:
        size += weight.size + bias.size
    flat, at = np.empty(size, np.float32), 0
    for index, (weight, _) in enumerate(layers):
        (outputs, inputs), first = weight.shape, gradients.first[index]
        for o in range(outputs):
            column = gradients.table[o // LANES, first:, o % LANES]
            for i in range(inputs):
                flat[at + o * inputs + i] = column[i]
            flat[at + weight.size + o] = column[inputs]
        at += weight.size + outputs
    return flat
