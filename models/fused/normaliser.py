"""`Normaliser` on tiles: standardising them, and gathering the moments by which it does so.

A `side` of NOWHERE stands for the own numbers from `first` on.
"""

import math
from typing import Any

import numpy as np

from models.fused.net import NOWHERE
from models.fused.simd import kernel, load, maximum, minimum, span, step, store, total, where
from models.fused.tiles import Tiles, rows_of


@kernel
def normalise(tiles: Tiles, side: int, first: int, mean: np.ndarray, variance: np.ndarray) -> None:
    blocks, scale = tiles.own if side == NOWHERE else tiles.rows[side], np.empty(len(mean), np.float32)
    for column in range(len(mean)):
        scale[column] = 1 / math.sqrt(variance[column] + (1e-6 * mean[column]) ** 2 + 1e-30)
    for block in range(len(blocks)):
        for column in range(len(mean)):
            standard = (load(blocks, (block, first + column)) - mean[column]) * scale[column]
            store(blocks, (block, first + column), minimum(10, maximum(-10, standard)))


@kernel
def add_moments(tiles: Tiles, side: int, first: int, sums: np.ndarray) -> None:
    """Add to float64 `sums` [3, size]: the count of agents or seen rows, their numbers, and their squares."""
    for tile in range(len(tiles.places)):
        if side == NOWHERE:
            _add_block(span(tiles.own, (tile, first), sums.shape[1]), load(tiles.live, tile), sums)
            continue
        rows = rows_of(tiles, side, tile)
        for k in range(len(rows)):
            _add_block(rows[k], load(tiles.seen, (side, tile)) - k, sums)


@step
def _add_block(block: np.ndarray, is_real: Any, sums: np.ndarray) -> None:
    """Float32 is exact enough for the mean of a few lanes, and for the squares of their distances from it."""
    count = total(where(is_real, 1, 0))
    for column in range(len(block) if count else 0):
        middle = total(where(is_real, load(block, column), 0)) / count
        distance = where(is_real, load(block, column) - middle, 0)
        shift, rest = np.float64(middle), np.float64(total(distance))
        sums[0, column] += count
        sums[1, column] += count * shift + rest
        sums[2, column] += count * shift * shift + 2 * shift * rest + total(distance * distance)
