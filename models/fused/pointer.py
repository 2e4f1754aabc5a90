"""`RowAttention.point` on a tile of agents, forwards and backwards.

The head gives the other logits and then a query. The scores are those logits, and then one for each row.
"""

import numpy as np

from models.fused.net import Net
from models.fused.passes import keys_of
from models.fused.simd import LANES, copy, fill, load, multiply_add, span, splat, step, store, where
from models.fused.tiles import Tiles, rows_of


@step
def point(net: Net, tiles: Tiles, tile: int, a: np.ndarray) -> None:
    side, others = net.points_at, net.num_scores - tiles.most[net.points_at]
    keys, spare = keys_of(net, side, len(rows_of(tiles, side, tile)), a), net.scores + net.num_scores
    copy(span(a, net.query - others, others), span(a, net.scores, others))
    fill(span(a, net.scores + others, tiles.most[side]), 0.0)
    for k in range(len(keys)):
        score = splat(0)
        for row in range(keys.shape[1]):
            score = multiply_add(load(a, net.query + row), load(keys, (k, row)), score)
        store(a, spare, score)
        for lane in range(LANES):
            if k < tiles.seen[side, tile, lane]:
                a[net.scores + others + tiles.targets[tiles.order[tile, lane], side, k], lane] = a[spare, lane]


@step
def point_backward(net: Net, tiles: Tiles, tile: int, a: np.ndarray, d: np.ndarray) -> None:
    """From the scores' gradient to those of the head's outputs and of the keys."""
    side, others = net.points_at, net.num_scores - tiles.most[net.points_at]
    rows, spare = rows_of(tiles, side, tile), net.scores + net.num_scores
    keys, d_keys = keys_of(net, side, len(rows), a), keys_of(net, side, len(rows), d)
    copy(span(d, net.scores, others), span(d, net.query - others, others))
    for k in range(len(rows)):
        for lane in range(LANES):
            d[spare, lane] = d[net.scores + others + tiles.targets[tiles.order[tile, lane], side, k], lane]
        d_score = where(load(tiles.seen, (side, tile)) - k, load(d, spare), 0)
        for row in range(keys.shape[1]):
            store(d, net.query + row, multiply_add(d_score, load(keys, (k, row)), load(d, net.query + row)))
            store(d_keys, (k, row), d_score * load(a, net.query + row))
