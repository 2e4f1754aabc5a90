"""Tiles of LANES agents, which pass through the whole network while they are in the cache.

Only the agents that count are listed, each with only the rows that it sees. Agents who see as many rows share a tile.
With memory, an agent keeps its lane through its sequence, whose steps are tiles in a row.

Shapes: B games of N agents, of which G games are taken; K rows. A place is an index into the flat grid [B · N].
"""

from typing import NamedTuple

import numpy as np

from models.fused.simd import (
    LANES,
    fetch,
    fill,
    kernel,
    span,
    step,
    unsigned,
    vectors,
    view,
    viewer,
)


class Taken(NamedTuple):
    """Who goes into tiles."""

    counted: np.ndarray  # bool [B, N]
    games: np.ndarray  # [G]: sequences end to end
    steps: int  # in each


class Tiles(NamedTuple):
    """A side is the opponents or the teammates. Tile t has a side's rows from `first[side, t]` to the next tile's."""

    order: np.ndarray  # [tiles, LANES]: indices into the flat grid [G · N]
    places: np.ndarray  # [tiles, LANES]
    live: np.ndarray  # [tiles, LANES]: 0 where a lane is only filled up, from the place of an agent that counts
    own: np.ndarray  # [tiles, size, LANES]: all that the encoders read
    rows: tuple[np.ndarray, np.ndarray]  # [rows of all tiles, size, LANES] by side
    first: np.ndarray  # [2, tiles + 1]
    seen: np.ndarray  # [2, tiles, LANES]: how many of its tile's rows are real for each agent
    targets: np.ndarray  # [G · N, 2, K]: which of an agent's K rows those are
    most: tuple[int, int]  # K by side
    slots: int  # N
    steps: int


@viewer
def rows_of(tiles: Tiles, side: int, tile: int) -> np.ndarray:
    rows, first = tiles.rows[side], tiles.first[side, tile]
    return view(rows, first, (tiles.first[side, tile + 1] - first, rows.shape[1], LANES))


@step
def scatter(source: np.ndarray, tiles: Tiles, tile: int, table: np.ndarray) -> None:
    """The reverse of `fetch`, for a tile's live lanes."""
    for lane in range(LANES):
        if tiles.live[tile, lane]:
            row = table[tiles.places[tile, lane]]
            for column in range(unsigned(len(source))):
                row[column] = source[column, lane]


@kernel
def add_columns(tiles: Tiles, table: np.ndarray, first: int) -> None:
    """Fill in own numbers from `first` on, out of a table [B, size] that the agents of a game share."""
    games = np.empty(LANES, np.int64)
    for tile in range(len(tiles.places)):
        for lane in range(LANES):
            games[lane] = np.uint32(tiles.places[tile, lane]) // np.uint32(tiles.slots)
        fetch(table, games, span(tiles.own[tile], first, table.shape[1]))


@kernel
def add_rows(tiles: Tiles, side: int, first: int) -> None:
    """Fill in own numbers from `first` on with a side's K rows end to end, and zeros for those that are not seen."""
    for tile in range(len(tiles.places)):
        rows = rows_of(tiles, side, tile)
        size = rows.shape[1]
        fill(span(tiles.own[tile], first, tiles.most[side] * size), 0.0)
        for lane in range(LANES):
            for k in range(int(tiles.seen[side, tile, lane])):
                row = span(rows[k], 0, size)
                out = span(tiles.own[tile], first + tiles.targets[tiles.order[tile, lane], side, k] * size, size)
                for column in range(unsigned(size)):
                    out[column, lane] = row[column, lane]


@kernel
def blank_lists(taken: Taken, most: tuple) -> tuple:
    """Zeros, for how many rows each agent sees [2, G · N] and for which [G · N, 2, K].

    In these lists every candidate is written and only a count depends on it, as a branch would often be mispredicted.
    """
    agents = len(taken.games) * taken.counted.shape[1]
    return np.zeros((2, agents), np.uint32), np.zeros((agents, 2, max(most[0], most[1])), np.uint32)


@kernel
def arranged(taken: Taken, counts: np.ndarray, targets: np.ndarray, most: tuple, sizes: tuple) -> Tiles:
    """Tiles whose numbers are yet to be filled in. `sizes` are those of a row on each side, and of the own numbers."""
    (_, _, steps), slots = taken, taken.counted.shape[1]
    agents = np.empty((counts.shape[1] // steps + 1, _FIELDS), np.int64)
    agents = agents[: _list_agents(taken, counts, agents)]
    ranking, other = np.empty(len(agents), np.int64), np.empty(len(agents), np.int64)
    for at in range(len(agents)):
        ranking[at] = at
    for key in range(_ROWS, _LIFE + (steps > 1)):
        _sort(ranking, agents, key, np.zeros(max(targets.shape[2], 2 * steps) + 2, np.int64), other)
        ranking, other = other, ranking

    count = -(-len(agents) // LANES) * steps
    order, places = np.empty((count, LANES), np.int64), np.empty((count, LANES), np.int64)
    live, seen, first = vectors(1, count)[0], vectors(2, count), np.zeros((2, count + 1), np.int64)
    _deal(taken, agents, ranking, order, places, live)
    _count_rows(counts, order, live, seen, first)
    rows = vectors(first[0, count], sizes[0]), vectors(first[1, count], sizes[1])
    return Tiles(order, places, live, vectors(count, sizes[2]), rows, first, seen, targets, most, slots, steps)


# An agent's entry has its sequence's first game among the G, its slot and its first step that counts. Then come the
# keys by which agents are sorted: the most rows that it sees on each side, and when it lives.
_GAME, _SLOT, _BORN, _ROWS, _LIFE, _FIELDS = 0, 1, 2, 3, 5, 6


@step
def _list_agents(taken: Taken, counts: np.ndarray, agents: np.ndarray) -> int:
    """Make an entry for each agent that counts at any step of its sequence. Returns how many there are."""
    (counted, games, steps), slots, listed = taken, taken.counted.shape[1], 0
    for start in range(0, len(games), steps):
        for slot in range(unsigned(slots)):
            born, last, opponents, teammates = steps, -1, np.uint32(0), np.uint32(0)
            for at in range(steps):
                counts_now = counted[unsigned(games[unsigned(start + at)]), slot]
                born, last = min(born, at if counts_now else steps), at if counts_now else last
                index = unsigned((start + at) * slots) + slot
                opponents, teammates = max(opponents, counts[0, index]), max(teammates, counts[1, index])
            entry = agents[unsigned(listed)]
            entry[_GAME], entry[_SLOT], entry[_BORN] = start, slot, born
            # Those who die early come first and those who are born late last, so that whole tiles fall empty.
            entry[_ROWS], entry[_ROWS + 1], entry[_LIFE] = opponents, teammates, born + last
            listed += last >= 0
    return listed


@step
def _sort(ranking: np.ndarray, agents: np.ndarray, key: int, starts: np.ndarray, out: np.ndarray) -> None:
    """A counting sort, which keeps equals in their order. `starts` holds zeros, two more than the largest key."""
    for agent in range(unsigned(len(agents))):
        starts[unsigned(agents[agent, key] + 1)] += 1
    for value in range(1, len(starts)):
        starts[value] += starts[value - 1]
    for agent in ranking:
        value = unsigned(agents[unsigned(agent), key])
        out[unsigned(starts[value])] = agent
        starts[value] += 1


@step
def _deal(
    taken: Taken, agents: np.ndarray, ranking: np.ndarray, order: np.ndarray, places: np.ndarray, live: np.ndarray
) -> None:
    """Give each agent its lane. The last is repeated to fill up its tiles."""
    (counted, games, steps), slots = taken, taken.counted.shape[1]
    for tile in range(len(order)):
        group, at = divmod(tile, steps)
        for lane in range(LANES):
            entry = agents[unsigned(ranking[unsigned(min(group * LANES + lane, len(agents) - 1))])]
            counts_now = counted[unsigned(games[unsigned(entry[_GAME] + at)]), unsigned(entry[_SLOT])]
            game = entry[_GAME] + (at if counts_now else entry[_BORN])
            order[tile, lane] = game * slots + entry[_SLOT]
            places[tile, lane] = games[unsigned(game)] * slots + entry[_SLOT]
            live[tile, lane] = counts_now & (group * LANES + lane < len(agents))


@step
def _count_rows(counts: np.ndarray, order: np.ndarray, live: np.ndarray, seen: np.ndarray, first: np.ndarray) -> None:
    for side in range(2):
        for tile in range(len(order)):
            most = np.int64(0)
            for lane in range(LANES):
                count = np.int64(counts[side, unsigned(order[tile, lane])]) if live[tile, lane] else np.int64(0)
                seen[side, tile, lane], most = count, max(most, count)
            first[side, tile + 1] = first[side, tile] + most
