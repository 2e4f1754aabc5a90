"""From an observation to tiles, for the two ways in which a game can give rows. Shapes are those of tiles.py.

`sight` has each side's mask, bool [B, N, K], or an empty one.
"""

import functools
import linecache
import math
from typing import Any

import numpy as np

from fortattack.envs.entities import Features
from models.fused.simd import (
    LANES,
    blank,
    fetch,
    inline_in_place,
    kernel,
    load,
    span,
    step,
    store,
    unsigned,
    view,
    where,
    with_item,
    zeros,
)
from models.fused.tiles import Taken, Tiles, arranged, blank_lists, rows_of


@kernel
def by_observer(
    taken: Taken, most: tuple, sizes: tuple, own: np.ndarray, own_size: int, sides: tuple, sight: tuple
) -> Tiles:
    """From own [B · N, any] and each side's rows [B · N, any, any], which may have room to spare for other kinds."""
    counts, targets = blank_lists(taken, most)
    for side in range(2):
        _list_the_shown(taken, side, (most[side], sizes[side]), sides[side], sight[side], counts, targets)
    tiles = arranged(taken, counts, targets, most, sizes)
    _copy_rows(tiles, own, own_size, sides, np.empty(LANES, np.int64))
    return tiles


@step
def _list_the_shown(
    taken: Taken, side: int, shape: tuple, given: np.ndarray, sees: np.ndarray, counts: np.ndarray, targets: np.ndarray
) -> None:
    slots, size = taken.counted.shape[1], unsigned(shape[1])
    for index, game in enumerate(taken.games):
        for slot in range(slots):
            if taken.counted[game, slot]:
                agent, place, count = unsigned(index * slots + slot), unsigned(game * slots + slot), unsigned(0)
                for k in range(unsigned(shape[0])):
                    at = unsigned(0)
                    while at < size and given[place, k, at] == 0:
                        at += unsigned(1)
                    targets[agent, side, count] = k
                    count += unsigned(at < size and (sees.size == 0 or sees[game, slot, k]))
                counts[side, agent] = count


@step
def _copy_rows(tiles: Tiles, own: np.ndarray, own_size: int, sides: tuple, starts: np.ndarray) -> None:
    for tile, places in enumerate(tiles.places):
        fetch(own, places, span(tiles.own[tile], 0, own_size))
        for side, given in enumerate(sides):
            table, rows = view(given, 0, (len(given) * given.shape[1], given.shape[2])), rows_of(tiles, side, tile)
            for k in range(len(rows)):
                for lane in range(LANES):
                    target = tiles.targets[unsigned(tiles.order[tile, lane]), side, k]
                    starts[lane] = places[lane] * given.shape[1] + target
                fetch(table, starts, rows[k])


@functools.cache
def by_entity(features: Features) -> Any:
    """A kernel with the game's `features` compiled in. It works out each pose once, and pairs a tile at a time."""
    pose, own, pair = map(inline_in_place, (features.pose, features.own, features.pair))
    pose_size, own_size, pair_size = features.sizes
    # Numba keys its cache by a kernel's closure. With their source in it, an edit to the features compiles anew.
    source = "".join(line for each in (pose, own, pair) for line in linecache.getlines(each.__code__.co_filename))

    @kernel
    def tiled(
        taken: Taken, size: int, alive: np.ndarray, entities: tuple, time_left: np.ndarray, sight: tuple
    ) -> Tiles:
        """`entities` holds the rows of the opponents [B, M, size] and of the team [B, N, size].

        The tiles have room for `size` own numbers.
        """
        assert source
        most = entities[0].shape[1], entities[1].shape[1]
        per_game, slots = most[0] + most[1], most[1]
        poses = np.zeros((len(taken.games) * per_game, pose_size), np.float32)  # the opponents, and then the team
        for side, given in enumerate(entities):
            for index, game in enumerate(taken.games):
                for slot in range(unsigned(given.shape[1])):
                    if given[unsigned(game), slot, 0] != 0:
                        numbers = pose(given[unsigned(game), slot], math)
                        at = unsigned(index * per_game + side * most[0]) + slot
                        for k in range(pose_size):
                            poses[at, k] = numbers[k]
        counts, targets = blank_lists(taken, most)
        for side in range(2):
            living = np.zeros(most[side] + 1, np.int64)
            _list_the_living(taken, side, alive, entities[side], living, counts, targets)
            if sight[side].size:
                _drop_the_hidden(taken, side, sight[side], counts, targets)
        tiles = arranged(taken, counts, targets, most, (pair_size, pair_size, size))
        order, own_features, seen, first = tiles.order, tiles.own, tiles.seen, tiles.first

        fetched, me, other = blank(pose_size), zeros(pose_size), zeros(pose_size)
        firsts, starts = np.empty(LANES, np.int64), np.empty(LANES, np.int64)  # among the poses
        for tile in range(len(order)):
            for lane in range(LANES):
                among = np.int64(np.uint32(order[tile, lane]) // np.uint32(slots))  # its game, among those taken
                firsts[lane] = among * per_game
                starts[lane] = firsts[lane] + most[0] + order[tile, lane] - among * slots
                fetched[0, lane] = time_left[unsigned(taken.games[unsigned(among)])]
            time = load(fetched, 0)
            fetch(poses, starts, fetched)
            for k in range(pose_size):
                me = with_item(me, k, load(fetched, k))
            of_agent = own(me, time, load(seen, (1, tile)), load(seen, (0, tile)))
            for k in range(own_size):
                store(own_features, (tile, k), of_agent[k])
            for side, pairs in enumerate(tiles.rows):
                for row in range(first[side, tile + 1] - first[side, tile]):
                    for lane in range(LANES):
                        starts[lane] = firsts[lane] + side * most[0] + targets[unsigned(order[tile, lane]), side, row]
                    fetch(poses, starts, fetched)
                    for k in range(pose_size):
                        other = with_item(other, k, load(fetched, k))
                    of_pair, is_real = pair(me, other), load(seen, (side, tile)) - row
                    for k in range(pair_size):
                        store(pairs, (first[side, tile] + row, k), where(is_real, of_pair[k], 0))
        return tiles

    return tiled


@step
def _list_the_living(
    taken: Taken,
    side: int,
    alive: np.ndarray,
    given: np.ndarray,
    living: np.ndarray,
    counts: np.ndarray,
    targets: np.ndarray,
) -> None:
    """Every agent has its game's list of the `living`, but skips itself among its teammates."""
    slots, most = unsigned(taken.counted.shape[1]), unsigned(given.shape[1])
    for index in range(unsigned(len(taken.games))):
        game, count = unsigned(taken.games[index]), 0
        for k in range(most):
            lives = given[game, k, 0] != 0
            if side and alive[game, k] != lives:
                raise ValueError("alive must be true exactly where the first column of own is not zero")
            living[unsigned(count)] = k
            count += lives
        for slot in range(slots):
            agent, itself = index * slots + slot, np.int64(slot if side else most)
            counts[side, agent] = (count - side) * taken.counted[game, slot]
            for k in range(most):
                targets[agent, side, k] = living[k + unsigned(living[k] >= itself)]


@step
def _drop_the_hidden(taken: Taken, side: int, sees: np.ndarray, counts: np.ndarray, targets: np.ndarray) -> None:
    slots = taken.counted.shape[1]
    for index, game in enumerate(taken.games):
        for slot in range(slots):
            agent, count = unsigned(index * slots + slot), unsigned(0)
            for k in range(counts[side, agent]):
                target = targets[agent, side, count] = targets[agent, side, k]
                count += unsigned(sees[game, slot, target])
            counts[side, agent] = count
