"""`Memory` on a tile of agents for one step, forwards and backwards. W is its width.

The rows that `from_state` reads are followed by the W that the next layer reads, and then by the two `flags`: whether
an agent keeps its state from the step before, and whether it moves.
"""

import numpy as np

from models.fused.dense import backward, forward
from models.fused.net import FROM_INPUT, FROM_STATE, Net, inputs_of, layer_of, outputs_of
from models.fused.simd import LANES, fetch, inline, load, maximum, sigmoid, span, step, store, where
from models.fused.tiles import Tiles

NUM_FLAGS = 2


@inline
def _parts(net: Net, array: np.ndarray) -> tuple:
    """The hidden state [W], the state [W], the gates from each [3 W], the new hidden state [W], and the flags."""
    from_input, from_state = layer_of(net, FROM_INPUT), layer_of(net, FROM_STATE)
    first, width = from_state.reads, from_state.inputs
    gates = outputs_of(from_input, array), outputs_of(from_state, array)
    after = span(array, first + width, width), span(array, first + 2 * width, NUM_FLAGS)
    return (inputs_of(from_input, array), inputs_of(from_state, array), *gates, *after)


@step
def recall(tiles: Tiles, tile: int, memory: np.ndarray, rows: np.ndarray, state: np.ndarray) -> None:
    """Fill `state` from `memory` [S · N, W], for the sequences that start at this tile. `rows` [LANES] is spare."""
    for lane in range(LANES):
        game, slot = divmod(tiles.places[tile, lane], tiles.slots)
        rows[lane] = game // tiles.steps * tiles.slots + slot
    fetch(memory, rows, state)


@step
def remember(net: Net, tiles: Tiles, tile: int, all_flags: np.ndarray, state: np.ndarray, a: np.ndarray) -> None:
    """Move `state` on. The gates from the input are left as reset, update and candidate, for the backward pass."""
    hidden, before, gates, recalled, after, flags = _parts(net, a)
    width = len(state)
    fetch(all_flags, tiles.places[tile], flags)
    for flag in range(NUM_FLAGS):
        store(flags, flag, load(flags, flag) * load(tiles.live, tile))
    for row in range(width):
        store(before, row, where(load(flags, 0), load(state, row), 0))
    forward(net, FROM_INPUT, FROM_STATE + 1, a)
    for row in range(2 * width):
        store(gates, row, sigmoid(load(gates, row) + load(recalled, row)))
    for row in range(width):
        fresh = load(gates, 2 * width + row) + load(gates, row) * load(recalled, 2 * width + row)
        store(gates, 2 * width + row, 2 * sigmoid(2 * fresh) - 1)  # which is tanh
    for row in range(width):
        old, update, candidate = load(before, row), load(gates, width + row), load(gates, 2 * width + row)
        new = where(load(flags, 1), candidate + update * (old - candidate), old)
        store(state, row, new)
        store(after, row, maximum(0, load(hidden, row) + new))


@step
def remember_backward(net: Net, d_state: np.ndarray, a: np.ndarray, d: np.ndarray, sums: np.ndarray) -> None:
    """Move `d_state` back, from the gradient of the state after this step to that of the state before it."""
    _, before, gates, recalled, after, flags = _parts(net, a)
    d_hidden, d_before, d_gates, d_recalled, d_after, _ = _parts(net, d)
    width, moves = len(d_state), load(flags, 1)
    for row in range(width):
        reset, update, candidate = load(gates, row), load(gates, width + row), load(gates, 2 * width + row)
        d_sum = where(load(after, row), load(d_after, row), 0)
        d_new = d_sum + load(d_state, row)
        store(d_hidden, row, d_sum)
        store(d_before, row, where(moves, d_new * update, d_new))
        d_candidate = where(moves, d_new * (1 - update), 0)
        d_fresh = d_candidate * (1 - candidate * candidate)
        d_reset = d_fresh * load(recalled, 2 * width + row) * reset * (1 - reset)
        d_update = d_candidate * (load(before, row) - candidate) * update
        for gate, d_gate in enumerate((d_reset, d_update, d_fresh)):
            store(d_gates, gate * width + row, d_gate)
        for gate, d_gate in enumerate((d_reset, d_update, d_fresh * reset)):
            store(d_recalled, gate * width + row, d_gate)
    backward(net, FROM_INPUT, FROM_STATE + 1, a, d, sums)
    for row in range(width):
        store(d_state, row, where(load(flags, 0), load(d_before, row), 0))
