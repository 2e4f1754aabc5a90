"""The tuned path: one kernel that acts, and one that takes a minibatch through the network, PPO's loss and back.

Arrays of the agents are float32 tables with a row for each place. One with no columns stands for what is not there.
"""

import math
from typing import NamedTuple

import numpy as np

from models.fused.dense import backward, forward, write_gradient
from models.fused.heads import Head, log_prob, prepare, sample
from models.fused.loss import NUM_REPORTED, WEIGHT, Objective, actor_loss, critic_loss
from models.fused.memory import recall, remember, remember_backward
from models.fused.net import FROM_STATE, NOWHERE, Net, layer_of
from models.fused.passes import encode, encode_backward
from models.fused.pointer import point, point_backward
from models.fused.simd import LANES, blank, fetch, fill, inline, kernel, load, span, step, store, total
from models.fused.tiles import Tiles, scatter


class Context(NamedTuple):
    """What an agent's move depends on, apart from what it sees."""

    mask: np.ndarray  # 1 for the actions that it is allowed
    memory: np.ndarray  # [S · N, width], before the first step of each sequence
    flags: np.ndarray  # those of memory.py


class Moves(NamedTuple):
    actions: np.ndarray
    memory: np.ndarray
    log_prob: np.ndarray
    values: np.ndarray


@kernel
def act(net: Net, head: Head, tiles: Tiles, context: Context, noise: np.ndarray, scale: tuple, moves: Moves) -> None:
    """Fill in those of `moves` that the network gives, for the agents in `tiles`. `scale` is the values' moments."""
    a, probs, state = blank(net.size), blank(net.num_scores), blank(_memory_size(net))
    mask, actions, spare = _open_mask(net), blank(noise.shape[1]), blank(1)
    scores, values = span(a, net.scores, net.num_scores), span(a, net.values, 2)
    for tile in range(len(tiles.places)):
        encode(net, tiles, tile, a)
        if len(state):
            fetch(context.memory, tiles.places[tile], state)
            remember(net, tiles, tile, context.flags, state, a)
            scatter(state, tiles, tile, moves.memory)
        _predict(net, head, tiles, tile, context.mask, mask, a, probs)
        if net.num_scores:
            fetch(noise, tiles.places[tile], actions)
            sample(head, mask, scores, probs, actions)
            scatter(actions, tiles, tile, moves.actions)
            store(spare, 0, log_prob(head, mask, scores, actions))
            scatter(spare, tiles, tile, moves.log_prob)
        if net.values != NOWHERE:
            for stream in range(2):
                store(values, stream, scale[0][stream] + math.sqrt(scale[1][stream]) * load(values, stream))
            scatter(values, tiles, tile, moves.values)


@kernel
def learn(
    net: Net, head: Head, tiles: Tiles, context: Context, columns: np.ndarray, objective: Objective, out: tuple
) -> None:
    """`columns` are LOSS_INPUTS. `out` is for the gradient of the summed loss, and for PPO's report, which it adds to.

    The tiles of a sequence go forwards in time, each with activations of its own, and then backwards.
    """
    steps, width = tiles.steps, _memory_size(net)
    activations, d, sums = blank(steps * net.size), blank(net.size), blank(net.num_sums)
    mask, given, report = _open_mask(net), blank(columns.shape[1]), blank(NUM_REPORTED)
    state, d_state, spare = blank(width), blank(width), np.empty(LANES, np.int64)
    d_scores = span(d, net.scores, net.num_scores)
    for first in range(0, len(tiles.places), steps):
        if width:
            recall(tiles, first, context.memory, spare, state)
        for tile in range(first, first + steps):
            if total(load(tiles.live, tile)) == 0:
                fill(state, 0.0)
                continue
            a = span(activations, (tile - first) * net.size, net.size)
            encode(net, tiles, tile, a)
            if width:
                remember(net, tiles, tile, context.flags, state, a)
        fill(d_state, 0.0)
        for tile in range(first + steps - 1, first - 1, -1):
            if total(load(tiles.live, tile)) == 0:
                fill(d_state, 0.0)
                continue
            a = span(activations, (tile - first) * net.size, net.size)
            fill(span(d, 0, net.added), 0.0)
            fetch(columns, tiles.places[tile], given)
            store(given, WEIGHT, load(given, WEIGHT) * load(tiles.live, tile))
            _predict(net, head, tiles, tile, context.mask, mask, a, d_scores)
            if net.num_scores:
                actor_loss(objective, head, mask, given, span(a, net.scores, net.num_scores), d_scores, report)
            if net.values != NOWHERE:
                critic_loss(objective, given, span(a, net.values, 2), span(d, net.values, 2), report)
            if net.points_at != NOWHERE:
                point_backward(net, tiles, tile, a, d)
            backward(net, net.last, len(net.layers), a, d, sums)
            if width:
                remember_backward(net, d_state, a, d, sums)
            encode_backward(net, tiles, tile, a, d, sums)
    write_gradient(net, sums, out[0])
    for row in range(NUM_REPORTED):
        out[1][row] += total(load(report, row))


@inline
def _memory_size(net: Net) -> int:
    return layer_of(net, FROM_STATE).inputs


@kernel
def _open_mask(net: Net) -> np.ndarray:
    mask = blank(net.num_scores)
    fill(mask, 1.0)
    return mask


@step
def _predict(
    net: Net,
    head: Head,
    tiles: Tiles,
    tile: int,
    masks: np.ndarray,
    mask: np.ndarray,
    a: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """From the last hidden state to the values, and to the scores and `slopes` as `prepare` leaves them."""
    forward(net, net.last, len(net.layers), a)
    if net.points_at != NOWHERE:
        point(net, tiles, tile, a)
    if net.num_scores:
        fetch(masks, tiles.places[tile], mask)
        prepare(head, mask, span(a, net.scores, net.num_scores), slopes)


@kernel
def take_first_allowed(head: Head, masks: np.ndarray, actions: np.ndarray) -> None:
    """For the dead, as `act` gives the living another."""
    for place in range(len(masks)):
        for choice in range(len(head.edges) - 1):
            first, taken = head.edges[choice], 0
            for option in range(head.edges[choice + 1] - first - 1, -1, -1):
                taken = option if masks[place, first + option] else taken
            actions[place, choice] = taken
