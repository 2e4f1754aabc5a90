"""Linear layers with their bias and ReLU. Rows come in fours, and columns in sixteens.

At these widths, a BLAS call and the two passes over memory that follow it take half as long again.
"""

import numpy as np

from models.fused.simd import LANES, inline, kernel, load, multiply_add, splat, store, where_positive

ROW_STEP = 4
_ROWS_IN_CACHE = 32


@inline
def _tile(left: np.ndarray, right: np.ndarray, row: int, column: int, span: tuple, sums: tuple) -> tuple:
    """`sums` plus the 4 × 16 tile at (row, column) of left[:, span] @ right[span], kept in registers."""
    a, b, c, d = sums
    for k in range(span[0], span[1]):
        lanes = load(right, (k, column))
        a, b = multiply_add(splat(left[row, k]), lanes, a), multiply_add(splat(left[row + 1, k]), lanes, b)
        c, d = multiply_add(splat(left[row + 2, k]), lanes, c), multiply_add(splat(left[row + 3, k]), lanes, d)
    return a, b, c, d


@kernel
def affine(inputs: np.ndarray, layer: tuple[np.ndarray, np.ndarray], relu: bool) -> np.ndarray:
    """Inputs [R, I], and a layer's matrix [I, O] and bias [O] -> [R, O]"""
    matrix, bias = layer
    outputs = np.empty((len(inputs), len(bias)), np.float32)
    for first in range(0, len(inputs), _ROWS_IN_CACHE):
        for column in range(0, len(bias), LANES):
            start = load(bias, (column,))
            for row in range(first, min(first + _ROWS_IN_CACHE, len(inputs)), ROW_STEP):
                sums = _tile(inputs, matrix, row, column, (0, len(matrix)), (start, start, start, start))
                for n in range(ROW_STEP):
                    store(outputs, (row + n, column), where_positive(sums[n], sums[n]) if relu else sums[n])
    return outputs


@kernel
def dense(inputs: np.ndarray, layer: tuple[np.ndarray, np.ndarray], relu: bool) -> np.ndarray:
    """As `affine`, for a weight [O, I] as torch keeps it."""
    weight, bias = layer
    matrix = np.empty(weight.shape[::-1], np.float32)
    for i in range(weight.shape[1]):
        for o in range(weight.shape[0]):
            matrix[i, o] = weight[o, i]
    return affine(inputs, (matrix, bias), relu)


@kernel
def weight_gradients(inputs: np.ndarray, d_sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inputs [R, I] and the gradient before the ReLU [R, O] -> those of the weight [O, I] and the bias [O]."""
    d_weight, d_bias = np.zeros((d_sums.shape[1], inputs.shape[1]), np.float32), np.zeros(d_sums.shape[1], np.float32)
    transposed, zero = d_sums.T, splat(0)
    for first in range(0, len(inputs), _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, len(inputs))
        for row in range(0, len(d_weight), ROW_STEP):
            for column in range(0, inputs.shape[1], LANES):
                sums = _tile(transposed, inputs, row, column, (first, last), (zero, zero, zero, zero))
                for n in range(ROW_STEP):
                    store(d_weight, (row + n, column), load(d_weight, (row + n, column)) + sums[n])
        for column in range(0, len(d_bias), LANES):
            running = load(d_bias, (column,))
            for row in range(first, last):
                running = running + load(d_sums, (row, column))
            store(d_bias, (column,), running)
    return d_weight, d_bias


@kernel
def input_gradient(inputs: np.ndarray, weight: np.ndarray, d_sums: np.ndarray) -> np.ndarray:
    """The gradient [R, I] before the ReLU that made `inputs` [R, I], from the one before this layer's [R, O]."""
    d_inputs, zero = np.empty_like(inputs), splat(0)
    for row in range(0, len(inputs), ROW_STEP):
        for column in range(0, inputs.shape[1], LANES):
            sums = _tile(d_sums, weight, row, column, (0, len(weight)), (zero, zero, zero, zero))
            for n in range(ROW_STEP):
                store(d_inputs, (row + n, column), where_positive(load(inputs, (row + n, column)), sums[n]))
    return d_inputs
