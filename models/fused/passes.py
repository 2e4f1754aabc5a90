"""`EntityNetwork` up to its first hidden states, on one tile of agents, forwards and backwards."""

import numpy as np

from models.fused.attention import attend, attend_backward
from models.fused.dense import add_gradients, backward, dense, forward, through_relu
from models.fused.net import ENCODERS, KEY, QUERY, Net, inputs_of, layer_of, outputs_of
from models.fused.simd import LANES, span, step, view, viewer
from models.fused.tiles import Tiles, rows_of
from models.layers.attention import KEY_WIDTH


@viewer
def keys_of(net: Net, side: int, rows: int, array: np.ndarray) -> np.ndarray:
    """[K, H · 16]"""
    key = layer_of(net, KEY + side)
    return view(array, key.writes, (rows, key.outputs, LANES))


@viewer
def attention_of(net: Net, side: int, rows: int, a: np.ndarray) -> np.ndarray:
    """[K, H]"""
    return view(a, net.attention[side], (rows, layer_of(net, KEY + side).outputs // KEY_WIDTH, LANES))


@step
def encode(net: Net, tiles: Tiles, tile: int, a: np.ndarray) -> None:
    """From what the agents see, through all the layers that come before any memory."""
    for index in range(ENCODERS, net.mix):
        encoder = layer_of(net, index)
        dense(net.weights, encoder, inputs_of(encoder, tiles.own[tile]), outputs_of(encoder, a), index > ENCODERS)
    for side in range(2):
        query, key, rows = layer_of(net, QUERY + side), layer_of(net, KEY + side), rows_of(tiles, side, tile)
        if not key.outputs:
            continue
        keys, summary = keys_of(net, side, len(rows), a), span(a, net.summaries[side], key.outputs)
        if len(rows) > 1:  # a lone row has all the weight, whatever the query
            forward(net, QUERY + side, QUERY + side + 1, a)
        for k in range(len(rows)):
            dense(net.weights, key, rows[k], keys[k], False)
        attend(outputs_of(query, a), keys, tiles.seen[side, tile], attention_of(net, side, len(rows), a), summary)
    forward(net, net.mix, net.last, a)


@step
def encode_backward(net: Net, tiles: Tiles, tile: int, a: np.ndarray, d: np.ndarray, sums: np.ndarray) -> None:
    backward(net, net.mix, net.last, a, d, sums)
    for side in range(2):
        query, key, rows = layer_of(net, QUERY + side), layer_of(net, KEY + side), rows_of(tiles, side, tile)
        if not key.outputs:
            continue
        keys, d_keys = keys_of(net, side, len(rows), a), keys_of(net, side, len(rows), d)
        summary, d_summary = span(a, net.summaries[side], key.outputs), span(d, net.summaries[side], key.outputs)
        queries, d_queries, weights = outputs_of(query, a), outputs_of(query, d), attention_of(net, side, len(rows), a)
        attend_backward(queries, keys, weights, summary, d_summary, d_queries, d_keys, side == net.points_at)
        for k in range(len(rows)):
            add_gradients(key, rows[k], d_keys[k], sums)
        if len(rows) > 1:
            backward(net, QUERY + side, QUERY + side + 1, a, d, sums)
    for index in range(net.mix - 1, ENCODERS - 1, -1):
        encoder = layer_of(net, index)
        if encoder.relu:
            through_relu(outputs_of(encoder, a), outputs_of(encoder, d))
        add_gradients(encoder, inputs_of(encoder, tiles.own[tile]), outputs_of(encoder, d), sums)
