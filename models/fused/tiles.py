"""From an observation to tiles of LANES agents, which pass through the whole network while they are in the cache.

Only the agents that count are listed, each with only the rows that it sees. Agents who see as many rows share a tile.
Shapes: B games of N agents, R listed agents, T tiles, K rows. A place is an index into the flat grid [B · N].
"""

import functools
import linecache
import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from fortattack.envs.entities import Features
from models.fused.simd import LANES, inline_in_place, kernel, load, step, store, vectors, where, with_item, zeros

# Indices in the inner loops are unsigned, or Numba would test each one for being negative.
_index = np.uint64


class Tiles(NamedTuple):
    """A side is the opponents or the teammates. Tile t has a side's rows from `first[side, t]` to the next tile's."""

    order: np.ndarray  # [T, LANES]: indices into the list of agents, whose last is repeated to fill the last tile
    places: np.ndarray  # [T, LANES]
    own: np.ndarray  # [T, size, LANES]
    rows: tuple[np.ndarray, np.ndarray]  # [rows of all tiles, size, LANES] by side
    first: np.ndarray  # [2, T + 1]
    seen: np.ndarray  # [2, T, LANES]: how many of its tile's rows are real for each agent
    targets: np.ndarray  # [R, 2, K]: which of an agent's K rows those are


@njit(inline="always")
def rows_of(tiles: Tiles, side: int, tile: int) -> np.ndarray:
    return tiles.rows[side][tiles.first[side, tile] : tiles.first[side, tile + 1]]


@step
def fetch(flat: np.ndarray, starts: np.ndarray, stride: int, out: np.ndarray) -> None:
    """Fill out [size, LANES] with the `size` numbers from each of `flat[starts * stride]` on."""
    for lane in range(0, LANES, 2):
        left, right = _index(starts[lane] * stride), _index(starts[lane + 1] * stride)
        for row in range(_index(len(out))):
            out[row, lane], out[row, lane + 1] = flat[left + row], flat[right + row]


@step
def drop_repeats(tiles: Tiles, tile: int, weights: np.ndarray) -> None:
    """Zero the lanes of `weights` [any, LANES] in which the last agent is only repeated."""
    for lane in range(len(tiles.targets) - tile * LANES, LANES):
        for row in range(len(weights)):
            weights[row, lane] = 0


@kernel
def by_observer(counted: np.ndarray, own: np.ndarray, sides: tuple, sight: tuple) -> Tiles:
    """From own [B, N, size] and each side's rows [B, N, K, size]. `sight` has each side's mask, or an empty one."""
    places, counts, targets = _listed(counted, max(sides[0].shape[2], sides[1].shape[2]))
    for side in range(2):
        (rows, size), numbers, sees = sides[side].shape[2:], sides[side].reshape(-1), sight[side].reshape(-1)
        for r, place in enumerate(places):
            for k in range(rows):
                at = _index((place * rows + k) * size)
                end = at + _index(size)
                while at < end and numbers[at] == 0:
                    at += _index(1)
                targets[r, side, counts[side, r]] = k
                counts[side, r] += at < end and (len(sees) == 0 or sees[place * rows + k])
    tiles = _arranged(places, counts, targets, own.shape[2], (sides[0].shape[3], sides[1].shape[3]))
    _copy_rows(tiles, own.reshape(-1), sides, np.empty(LANES, np.int64))
    return tiles


@step
def _copy_rows(tiles: Tiles, own: np.ndarray, sides: tuple, starts: np.ndarray) -> None:
    for tile, places in enumerate(tiles.places):
        fetch(own, places, tiles.own.shape[1], tiles.own[tile])
        for side, rows in enumerate(sides):
            for k, out in enumerate(rows_of(tiles, side, tile)):
                for lane in range(LANES):
                    starts[lane] = places[lane] * rows.shape[2] + tiles.targets[tiles.order[tile, lane], side, k]
                fetch(rows.reshape(rows.size), starts, rows.shape[3], out)


@kernel
def extended(tiles: Tiles, shared: np.ndarray, slots: int) -> Tiles:
    """With a game's `shared` [B, size] after the own numbers of each of its agents."""
    order, places, before, rows, first, seen, targets = tiles
    size = before.shape[1]
    own = vectors(len(places), size + shared.shape[1])
    for tile in range(len(places)):
        for row in range(size):
            store(own, (tile, row), load(before, (tile, row)))
        fetch(shared.reshape(shared.size), places[tile] // slots, shared.shape[1], own[tile, size:])
    return Tiles(order, places, own, rows, first, seen, targets)


@functools.cache
def by_entity(features: Features) -> Any:
    """A kernel with the game's `features` compiled in. It works out each pose once, and pairs a tile at a time."""
    pose, own, pair = map(inline_in_place, (features.pose, features.own, features.pair))
    pose_size, own_size, pair_size = features.sizes
    # Numba keys its cache by a kernel's closure. With their source in it, an edit to the features compiles anew.
    source = "".join(line for each in (pose, own, pair) for line in linecache.getlines(each.__code__.co_filename))

    @kernel
    def tiled(alive: np.ndarray, counted: np.ndarray, entities: tuple, time_left: np.ndarray, sight: tuple) -> Tiles:
        """`entities` holds the rows of the opponents [B, M, size] and of the team [B, N, size]."""
        assert source
        slots, most = counted.shape[1], max(entities[0].shape[1], entities[1].shape[1])
        poses = np.zeros((len(counted), 2, most, pose_size), np.float32)
        for side, given in enumerate(entities):
            for game in range(len(given)):
                for slot in range(given.shape[1]):
                    if side and alive[game, slot] != (given[game, slot, 0] != 0):
                        raise ValueError("alive must be true exactly where the first column of own is not zero")
                    if given[game, slot, 0] != 0:
                        numbers = pose(given[game, slot], math)
                        for k in range(pose_size):
                            poses[game, side, slot, k] = numbers[k]
        places, counts, targets = _listed(counted, most)
        _list_the_living(counted, entities, sight, counts, targets)
        tiles = _arranged(places, counts, targets, own_size, (pair_size, pair_size))
        order, places, own_features, rows, first, seen, _ = tiles

        flat, fetched = poses.reshape(-1), vectors(1, pose_size)[0]
        games, starts, me, other = (
            np.empty(LANES, np.int64),
            np.empty(LANES, np.int64),
            zeros(pose_size),
            zeros(pose_size),
        )
        for tile in range(len(places)):
            for lane in range(LANES):
                games[lane] = np.uint32(places[tile, lane]) // np.uint32(slots)
                starts[lane] = (2 * games[lane] + 1) * most + places[tile, lane] - games[lane] * slots
            fetch(flat, starts, pose_size, fetched)
            for k in range(pose_size):
                me = with_item(me, k, load(fetched, k))
            fetch(time_left, games, 1, fetched[:1])
            of_agent = own(me, load(fetched, 0), load(seen, (1, tile)), load(seen, (0, tile)))
            for k in range(own_size):
                store(own_features, (tile, k), of_agent[k])
            for side, pairs in enumerate(rows):
                for row in range(first[side, tile + 1] - first[side, tile]):
                    for lane in range(LANES):
                        starts[lane] = (2 * games[lane] + side) * most + targets[order[tile, lane], side, row]
                    fetch(flat, starts, pose_size, fetched)
                    for k in range(pose_size):
                        other = with_item(other, k, load(fetched, k))
                    of_pair, is_real = pair(me, other), load(seen, (side, tile)) - row
                    for k in range(pair_size):
                        store(pairs, (first[side, tile] + row, k), where(is_real, of_pair[k], 0))
        return tiles

    return tiled


@kernel
def _listed(counted: np.ndarray, most: int) -> tuple:
    """The places [R] that count, with zeros for how many rows each sees [2, R] and for which [R, 2, most].

    In these lists every candidate is written and only a count depends on it, as a branch would often be mispredicted.
    """
    places, count = np.empty(counted.size, np.int64), 0
    for place, counts in enumerate(counted.reshape(-1)):
        places[count] = place
        count += counts
    return places[:count], np.zeros((2, count), np.uint32), np.zeros((count, 2, most), np.uint32)


@step
def _list_the_living(counted: np.ndarray, entities: tuple, sight: tuple, counts: np.ndarray, out: np.ndarray) -> None:
    for side, others in enumerate(entities):
        r, sees = _index(0), sight[side]
        for game in range(len(counted)):
            for slot in range(counted.shape[1]):
                if counted[game, slot]:
                    count, itself = _index(0), slot if side else -1
                    for k in range(others.shape[1]):
                        out[r, side, count] = k
                        is_other = (others[game, k, 0] != 0) & (k != itself)
                        count += _index(is_other & (sees.size == 0 or sees[game, slot, k]))
                    counts[side, r] = count
                    r += _index(1)


@kernel
def _arranged(places: np.ndarray, counts: np.ndarray, targets: np.ndarray, own_size: int, sizes: tuple) -> Tiles:
    """Tiles whose numbers are yet to be filled in."""
    agents, tiles = len(places), -(-len(places) // LANES)
    order = np.empty(agents, np.uint32)
    for at in range(agents):
        order[at] = at
    for keys in counts:  # a counting sort by each side in turn
        starts, before = np.zeros(targets.shape[2] + 2, np.uint32), order.copy()
        for key in keys:
            starts[key + 1] += 1
        for key in range(1, len(starts)):
            starts[key] += starts[key - 1]
        for r in before:
            order[starts[keys[r]]] = r
            starts[keys[r]] += 1
    tiled_order, tiled_places = np.empty((tiles, LANES), np.uint32), np.empty((tiles, LANES), np.int64)
    first, seen = np.zeros((2, tiles + 1), np.int64), vectors(2, tiles)
    for tile in range(tiles):
        for lane in range(LANES):
            agent = tiled_order[tile, lane] = order[min(tile * LANES + lane, agents - 1)]
            tiled_places[tile, lane] = places[agent]
            for side in range(2):
                seen[side, tile, lane] = counts[side, agent]
                first[side, tile + 1] = max(first[side, tile + 1], first[side, tile] + counts[side, agent])
    rows = vectors(first[0, tiles], sizes[0]), vectors(first[1, tiles], sizes[1])
    return Tiles(tiled_order, tiled_places, vectors(tiles, own_size), rows, first, seen, targets)
