"""What a unit sees. Red's board is turned half round, in its views and its actions, so both play from the top left."""

import numpy as np

from fortattack.adapters.microrts.board import (
    ACTIONS,
    ATTACK,
    BASE,
    KINDS,
    RESOURCE,
    TAKES_CELL,
    WAIT,
    Board,
    offsets_within,
)

_TURNED = np.array([ACTIONS.index(action._replace(dx=-action.dx, dy=-action.dy)) for action in ACTIONS])
AS_SEEN = np.arange(len(ACTIONS)), _TURNED  # by player: between its actions and the engine's, either way
_MARGIN = 2  # how far a unit sees cell by cell
_AROUND = np.array(offsets_within(_MARGIN))
_BODY, _OFFSET, _CELL = 18, 6, 6  # features of a unit, of the way to one, and of a cell
# Its body, its place, the cells around it, the way to four things that it may seek, and the totals and the clock.
VECTOR_SIZE = _BODY + 2 + len(_AROUND) * _CELL + 4 * _OFFSET + 5
OPPONENT_SIZE = _OFFSET + _BODY


def views(board: Board, walls: np.ndarray, player: int, rows: int, max_ticks: int) -> list[np.ndarray]:
    """What the n units of `player` see, of U on the board: [n, VECTOR_SIZE] and [n, rows, OPPONENT_SIZE]."""
    table = np.array([*board.units.values()], np.int64)
    _, owner, kind, _, _, health, load, due, order, *_ = table.T
    place, aim, size = table[:, 3:5], table[:, 9:11], np.array(walls.shape[::-1])
    if player:
        place, aim, walls = size - 1 - place, -aim, walls[::-1, ::-1]
    ours, theirs, piles = owner == player, owner == 1 - player, kind == RESOURCE
    count = int(ours.sum())
    left = np.maximum(due - board.tick, 0)
    one_hots = kind[:, None] == KINDS[BASE:], order[:, None] == range(WAIT, ATTACK + 1)
    bodies = np.column_stack([*one_hots, health / 10, load > 0, left / 10, left / 100, aim])

    offset = place - place[ours, None]  # [n, U, 2]
    distance = np.abs(offset).sum(-1)
    steps = distance[..., None]
    ways = np.concatenate([offset / size, offset / 2, steps / size.sum(), 1 / np.maximum(steps, 1)], axis=-1)
    each = np.arange(count)[:, None]
    sought = np.array([theirs, piles, ours & (kind == BASE), theirs & (kind == BASE)])
    nearest = ways[each, np.where(sought, distance[:, None], np.inf).argmin(-1)] * sought.any(-1, keepdims=True)
    enemies = np.flatnonzero(theirs)[distance[:, theirs].argsort(kind="stable")[:, :rows]]
    opponents = np.zeros((count, rows, OPPONENT_SIZE))
    opponents[:, : enemies.shape[1]] = np.concatenate([ways[each, enemies], bodies[enemies]], axis=-1)

    totals = board.stocks[player] / 10, board.stocks[1 - player] / 10, count / 16, theirs.sum() / 16
    common = np.broadcast_to([*totals, board.tick / max_ticks], (count, 5))
    cells = (place[ours, None] + _MARGIN + _AROUND).transpose(2, 0, 1)
    around = _grid(walls, place, aim, np.isin(order, TAKES_CELL), theirs, piles)[*cells].reshape(count, -1)
    vector = np.hstack([bodies[ours], place[ours] / size, around, nearest.reshape(count, -1), common])
    return [array.clip(-1, 1).astype(np.float32) for array in (vector, opponents)]


def _grid(
    walls: np.ndarray, place: np.ndarray, aim: np.ndarray, coming: np.ndarray, theirs: np.ndarray, piles: np.ndarray
) -> np.ndarray:
    """[x, y, _CELL], in a margin of wall: wall, friend, enemy, pile, and about to be filled by a friend or an enemy."""
    ground = np.pad(walls.T, _MARGIN, constant_values=True)
    grid = np.zeros((*ground.shape, _CELL))
    grid[..., 0] = ground
    grid[*(place + _MARGIN).T, 1 + theirs + 2 * piles] = 1
    grid[*(place + aim + _MARGIN)[coming].T, 4 + theirs[coming]] = 1
    return grid
