"""From an observation to tiles of LANES agents, which pass through the whole network while they are in the cache.

Only the agents that count are listed, each with only the rows that it sees. Agents who see as many rows share a tile.
Shapes: B games of N agents, R listed agents, T tiles, K rows. A place is an index into the flat grid [B · N].
"""

import functools
import linecache
import math
from typing import Any, NamedTuple

import numpy as np

from fortattack.envs.entities import Features
from models.fused.simd import LANES, inline_in_place, kernel, load, step, store, vectors, where, with_item, zeros


class Side(NamedTuple):
    """What the agents see of their opponents, or of their teammates. Tile t has the rows `first[t] : first[t + 1]`."""

    rows: np.ndarray  # [rows of all tiles, size, LANES]
    targets: np.ndarray  # [rows of all tiles, LANES]: which of its agent's K rows each is
    first: np.ndarray  # [T + 1]
    seen: np.ndarray  # [T, 1, LANES]: how many of its tile's rows are real for each agent


class Tiles(NamedTuple):
    places: np.ndarray  # [T, LANES]. The last agent is repeated to fill the last tile.
    agents: int
    own: np.ndarray  # [T, size, LANES]
    sides: tuple[Side, Side]  # opponents, teammates


@step
def fetch(flat: np.ndarray, indices: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Fill out [size, LANES] with the `size` numbers from each of `flat[indices * stride]` on."""
    for lane in range(LANES):
        start = np.uint64(indices[lane] * stride)  # unsigned, or Numba would test each index for being negative
        for row in range(len(out)):
            out[row, lane] = flat[start + np.uint64(row)]


@kernel
def by_observer(counted: np.ndarray, own: np.ndarray, sources: tuple, sight: tuple) -> Tiles:
    """From own [B, N, size], and on each side a source: an array [B, N, numbers] with the start, number and size of
    the rows in it. `sight` holds a mask [B, N, K] for each side, or an empty one.
    """
    places, slots = _listed(counted), counted.shape[1]
    visible = np.zeros((2, len(places), max(sources[0][2], sources[1][2])), np.bool_)
    for side, (array, start, count, size) in enumerate(sources):
        numbers, sees = array.reshape(-1), sight[side]
        for r, place in enumerate(places):
            for k in range(count):
                at = place * array.shape[2] + start + k * size
                end = at + size
                while at < end and numbers[at] == 0:
                    at += 1
                visible[side, r, k] = at < end and (sees.size == 0 or sees[place // slots, place % slots, k])
    tiles = _arranged(places, visible, own.shape[2], (sources[0][3], sources[1][3]))
    starts = np.empty(LANES, np.int64)
    for tile in range(len(tiles.places)):
        fetch(own.reshape(-1), tiles.places[tile], own.shape[2], tiles.own[tile])
        for side, (array, start, _, size) in enumerate(sources):
            rows, targets, first, _ = tiles.sides[side]
            for row in range(first[tile], first[tile + 1]):
                for lane in range(LANES):
                    starts[lane] = tiles.places[tile, lane] * array.shape[2] + start + targets[row, lane] * size
                fetch(array.reshape(-1), starts, 1, rows[row])
    return tiles


@functools.cache
def by_entity(features: Features) -> Any:
    """A kernel with the game's `features` compiled in. It works out each pose once, and pairs a tile at a time."""
    pose, own, pair = map(inline_in_place, (features.pose, features.own, features.pair))
    pose_size, own_size, pair_size = features.sizes
    # Numba keys its cache by a kernel's closure. With their source in it, an edit to the features compiles anew.
    source = "".join(line for each in (pose, own, pair) for line in linecache.getlines(each.__code__.co_filename))

    @kernel
    def tiled(counted: np.ndarray, entities: tuple, time_left: np.ndarray, sight: tuple) -> Tiles:
        """`entities` holds the rows of the opponents [B, M, size] and of the team [B, N, size]."""
        assert source
        places, slots, most = _listed(counted), counted.shape[1], max(entities[0].shape[1], entities[1].shape[1])
        poses = np.zeros((len(counted), 2, most, pose_size), np.float32)
        for side, given in enumerate(entities):
            for game in range(len(given)):
                for slot in range(given.shape[1]):
                    if given[game, slot, 0] != 0:
                        for k, number in enumerate(pose(given[game, slot], math)):
                            poses[game, side, slot, k] = number
        tiles = _arranged(places, _in_sight(places, entities, sight, most), own_size, (pair_size, pair_size))
        flat, fetched, (games, indices) = poses.reshape(-1), vectors(1, pose_size)[0], np.empty((2, LANES), np.int64)
        me = other = zeros(pose_size)
        for tile, here in enumerate(tiles.places):
            for lane in range(LANES):
                games[lane] = np.uint32(here[lane]) // np.uint32(slots)
                indices[lane] = (2 * games[lane] + 1) * most + here[lane] - games[lane] * slots
            fetch(flat, indices, pose_size, fetched)
            for k in range(pose_size):
                me = with_item(me, k, load(fetched, k))
            fetch(time_left, games, 1, fetched[:1])
            of_agent = own(me, load(fetched, 0), load(tiles.sides[1].seen, tile), load(tiles.sides[0].seen, tile))
            for k in range(own_size):
                store(tiles.own, (tile, k), of_agent[k])
            for side, (rows, targets, first, seen) in enumerate(tiles.sides):
                for row in range(first[tile], first[tile + 1]):
                    for lane in range(LANES):
                        indices[lane] = (2 * games[lane] + side) * most + targets[row, lane]
                    fetch(flat, indices, pose_size, fetched)
                    for k in range(pose_size):
                        other = with_item(other, k, load(fetched, k))
                    of_pair, is_real = pair(me, other), load(seen, tile) - (row - first[tile])
                    for k in range(pair_size):
                        store(rows, (row, k), where(is_real, of_pair[k], 0))
        return tiles

    return tiled


# Below, every candidate is written and only a count depends on it, as a branch would mostly be mispredicted.


@kernel
def _listed(counted: np.ndarray) -> np.ndarray:
    places, count = np.empty(counted.size, np.int64), 0
    for place, counts in enumerate(counted.reshape(-1)):
        places[count] = place
        count += counts
    return places[:count]


@kernel
def _in_sight(places: np.ndarray, entities: tuple, sight: tuple, most: int) -> np.ndarray:
    """bool [2, R, most]: the living others whom each agent sees, on each side."""
    visible, slots = np.zeros((2, len(places), most), np.bool_), np.uint32(entities[1].shape[1])
    for side, others in enumerate(entities):
        sees = sight[side]
        for r, place in enumerate(places):
            game, slot = divmod(np.uint32(place), slots)
            for k in range(others.shape[1]):
                visible[side, r, k] = (others[game, k, 0] != 0) & (sees.size == 0 or sees[game, slot, k])
            visible[side, r, slot] &= side == 0
    return visible


@kernel
def _arranged(places: np.ndarray, visible: np.ndarray, own_size: int, row_sizes: tuple) -> Tiles:
    """Tiles for agents who see `visible` (bool [2, R, K]), with their numbers yet to be filled in."""
    agents, tiles = len(places), -(-len(places) // LANES)
    counts, order = np.zeros((2, agents), np.int64), np.empty(tiles * LANES, np.int64)
    for r in range(agents):
        order[r] = r
        for k in range(visible.shape[2]):
            counts[0, r] += visible[0, r, k]
            counts[1, r] += visible[1, r, k]
    for keys in counts:  # a counting sort by each side in turn
        starts, before = np.zeros(visible.shape[2] + 2, np.int64), order[:agents].copy()
        for key in keys:
            starts[key + 1] += 1
        for key in range(1, len(starts)):
            starts[key] += starts[key - 1]
        for r in before:
            order[starts[keys[r]]] = r
            starts[keys[r]] += 1
    tiled = np.empty((tiles, LANES), np.int64)
    for at in range(len(order)):
        order[at] = order[min(at, agents - 1)]
        tiled[at // LANES, at % LANES] = places[order[at]]
    sides = _side(order, visible[0], counts[0], row_sizes[0]), _side(order, visible[1], counts[1], row_sizes[1])
    return Tiles(tiled, agents, vectors(tiles, own_size), sides)


@kernel
def _side(order: np.ndarray, visible: np.ndarray, counts: np.ndarray, size: int) -> Side:
    tiles = len(order) // LANES
    first, seen = np.zeros(tiles + 1, np.int64), vectors(tiles, 1)
    for tile in range(tiles):
        most = 0
        for lane in range(LANES):
            seen[tile, 0, lane] = counts[order[tile * LANES + lane]]
            most = max(most, counts[order[tile * LANES + lane]])
        first[tile + 1] = first[tile] + most
    targets = np.zeros((first[-1] + 1, LANES), np.int32)
    for tile in range(tiles):
        for lane in range(LANES):
            row, r = np.uint64(first[tile]), np.uint64(order[tile * LANES + lane])
            for k in range(visible.shape[1]):
                targets[row, lane] = k * visible[r, k]
                row += np.uint64(visible[r, k])
    return Side(vectors(first[-1], size), targets, first, seen)
