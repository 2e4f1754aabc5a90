"""microRTS as plain values: its units, its board, and its actions as one flat list."""

from typing import NamedTuple

KINDS = RESOURCE, BASE, BARRACKS, WORKER, LIGHT, HEAVY, RANGED = range(7)
IDLE, WAIT, MOVE, HARVEST, RETURN, PRODUCE, ATTACK = range(-1, 6)
DIRECTIONS = (0, -1), (1, 0), (0, 1), (-1, 0)
TAKES_CELL = MOVE, PRODUCE  # the orders that fill the cell that they are aimed at
REACH = 3  # of the longest attack


class Action(NamedTuple):
    order: int
    dx: int = 0
    dy: int = 0
    product: int = 0


def offsets_within(reach: int) -> list[tuple[int, int]]:
    span = range(-reach, reach + 1)
    return [(dx, dy) for dy in span for dx in span if 0 < dx * dx + dy * dy <= reach * reach]


ACTIONS = (
    Action(WAIT),
    *(Action(order, *direction) for order in (MOVE, HARVEST, RETURN) for direction in DIRECTIONS),
    *(Action(PRODUCE, *direction, product) for product in KINDS[BASE:] for direction in DIRECTIONS),
    *(Action(ATTACK, *offset) for offset in offsets_within(REACH)),
)


class Unit(NamedTuple):
    id: int
    player: int  # -1 for a pile of resources
    kind: int
    x: int
    y: int
    health: int
    load: int  # the resources that it carries or holds
    due: int  # the tick at which its order takes effect
    order: int
    dx: int  # to the cell that its order is aimed at
    dy: int
    product: int

    @property
    def target(self) -> tuple[int, int]:
        return self.x + self.dx, self.y + self.dy


class Board(NamedTuple):
    tick: int
    stocks: list[int]  # by player: its resources, less those that production under way will cost
    units: dict[int, Unit]  # by id

    def units_of(self, player: int) -> list[Unit]:
        return [unit for unit in self.units.values() if unit.player == player]
