"""From an observation to the tiles that a member's kernels read.

The kernels check no bounds, so inputs that do not fit must stop here. Shapes: B games of N agents, K rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OPPONENTS, OWN, SEES, SIDES, TEAMMATES
from fortattack.envs.signals import COINS, SIGNAL
from models.fused import reading
from models.fused.net import NOWHERE
from models.fused.normaliser import add_moments, normalise
from models.fused.tiles import Taken, Tiles, add_columns, add_rows
from models.layers.basic import Normaliser
from models.member import Member
from models.views import ByEntity, ByObserver, SideBySide

_NO_SIGHT = np.zeros((0, 0, 0), bool)
_AGENTS_IN_CACHE = 2048


class _Normalised(NamedTuple):
    """Where a normaliser's part lies in the tiles."""

    normaliser: Normaliser
    side: int
    first: int
    mean: np.ndarray
    variance: np.ndarray


def own_columns(member: Member) -> dict[str, range]:
    """Where each part that has an encoder lies among a tile's own numbers. The agent's own row comes first."""
    columns, first = {}, 0
    for name in sorted(member.parts, key=lambda name: name != OWN):
        columns[name] = range(first, first := first + math.prod(member.shapes[name]))
    return columns


class Tiler:
    """Checks an observation once, and then makes tiles of any of its agents. `most` is K by side."""

    def __init__(self, member: Member, obs: Observation) -> None:
        view, columns, games = member.view, own_columns(member), len(obs["alive"])
        size = sum(map(len, columns.values()))
        self._filling: list[Callable[[Tiles], None]] = []  # what `_start` leaves of the own numbers
        self._start: Callable[[Taken], Tiles]
        if isinstance(view, ByObserver):
            self._read_by_observer(view, obs, size)
        else:
            self._read_by_entity(view.rows if isinstance(view, SideBySide) else view, obs, size)  # type: ignore[arg-type]

        if isinstance(view, SideBySide):
            (first,) = view.rows.shapes[OWN]
            for side in (TEAMMATES, OPPONENTS):
                self._filling.append(self._side_by_side(side, view.rows.shapes[side][0], first))
                first += math.prod(view.rows.shapes[side])
        if member.signal:
            coins = checked(SIGNAL, obs.get(SIGNAL, np.zeros((games, COINS))), (games, COINS))
            self._add_columns(coins[:, 1 : 1 + member.signal], view.shapes[OWN][0])
        if "state" in columns:
            self._add_columns(checked("state", obs["state"], (games, len(columns["state"]))), columns["state"].start)
        self._normalised = []
        for name, normaliser in member.layers["normalisers"].items():
            place = (SIDES.index(name), 0) if name in SIDES else (NOWHERE, columns[name].start)
            moments = (floats(each.numpy()) for each in (normaliser.mean, normaliser.variance))
            moments = (checked(f"the moments of {name}", each, member.shapes[name][-1:]) for each in moments)
            self._normalised.append(_Normalised(normaliser, *place, *moments))
        # An MLP reads these rows once they are normalised.
        sides = (side for side in SIDES if side in columns)
        self._finishing = [self._side_by_side(side, member.shapes[side][0], columns[side].start) for side in sides]

    def tiles(self, taken: Taken) -> Tiles:
        tiles = self._raw_tiles(taken)
        for part in self._normalised:
            normalise(tiles, part.side, part.first, part.mean, part.variance)
        for finish in self._finishing:
            finish(tiles)
        return tiles

    def moments(self, counted: np.ndarray) -> list[tuple[Normaliser, np.ndarray]]:
        """Each normaliser, with the sums [3, size] of `add_moments` for the agents in `counted` (bool [B, N])."""
        found = [(part.normaliser, np.zeros((3, len(part.mean)))) for part in self._normalised]
        games = max(_AGENTS_IN_CACHE // counted.shape[1], 1)
        for first in range(0, len(counted) if found else 0, games):
            tiles = self._raw_tiles(Taken(counted, np.arange(first, min(first + games, len(counted))), 1))
            for part, (_, sums) in zip(self._normalised, found, strict=True):
                add_moments(tiles, part.side, part.first, sums)
        return found

    def _raw_tiles(self, taken: Taken) -> Tiles:
        tiles = self._start(taken)
        for fill in self._filling:
            fill(tiles)
        return tiles

    def _read_by_entity(self, view: ByEntity, obs: Observation, size: int) -> None:
        own, opponents, time_left = (floats(obs[key]) for key in (OWN, OPPONENTS, "time_left"))
        row = view.features.row_size
        if not (
            own.shape[2:] == opponents.shape[2:] == (row,) and own.shape[:1] == opponents.shape[:1] == time_left.shape
        ):
            shapes = f"[B, N, {row}], [B, M, {row}] and [B], not {own.shape}, {opponents.shape} and {time_left.shape}"
            raise ValueError(f"own, opponents and time_left must have shapes {shapes}")
        self.most = opponents.shape[1], own.shape[1]
        alive = bools(checked("alive", obs["alive"], own.shape[:2]))
        given = size, alive, (opponents, own), time_left, self._sight(obs, has_spare_rows=False)
        tiled = reading.by_entity(view.features)
        self._start = lambda taken: tiled(taken, *given)

    def _read_by_observer(self, view: ByObserver, obs: Observation, size: int) -> None:
        """The kernel is given the team's whole arrays, and the shapes of the part that this kind of agent reads."""
        grid, parts = obs["alive"].shape, view.select(obs)
        for name, part in parts.items():
            checked(name, obs[name], (*grid, *obs[name].shape[2:]))
            checked(name, part, (*part.shape[: 3 if name in SIDES else 2], view.shapes[name][-1]))
        opponents, teammates = (parts[side].shape[2] if side in parts else 0 for side in SIDES)
        self.most = opponents, teammates
        sizes = *(view.shapes.get(side, (0,))[-1] for side in SIDES), size
        sides = tuple(by_place(obs[side] if side in parts else np.zeros((*grid, 0, 0))) for side in SIDES)
        own, sight = (by_place(obs[OWN]), view.shapes[OWN][0]), self._sight(obs, has_spare_rows=True)
        self._start = lambda taken: reading.by_observer(taken, self.most, sizes, *own, sides, sight)

    def _sight(self, obs: Observation, has_spare_rows: bool) -> tuple[np.ndarray, ...]:
        """Each side's mask, or else an empty one."""
        masks = [_NO_SIGHT, _NO_SIGHT]
        for side, key in enumerate(SEES.values()):
            if key in obs:
                mask = obs[key][..., : self.most[side]] if has_spare_rows else obs[key]
                masks[side] = bools(checked(key, mask, (*obs["alive"].shape, self.most[side])))
        return tuple(masks)

    def _add_columns(self, by_game: np.ndarray, first: int) -> None:
        table = floats(by_game)
        self._filling.append(lambda tiles: add_columns(tiles, table, first))

    def _side_by_side(self, side: str, rows: int, first: int) -> Callable[[Tiles], None]:
        if (found := self.most[SIDES.index(side)]) != rows:
            raise ValueError(f"an MLP must be given the {rows} rows of {side} that it was built for, not {found}")
        return lambda tiles: add_rows(tiles, SIDES.index(side), first)


def checked(name: str, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def by_place(array: np.ndarray) -> np.ndarray:
    """[B, N, ...] -> float32 [B · N, ...]"""
    return floats(array).reshape(array.shape[0] * array.shape[1], *array.shape[2:])


def floats(array: np.ndarray) -> np.ndarray:
    """As the kernels read it: contiguous float32. Numba would compile anew for an array that is read-only."""
    return np.array(array, np.float32, order="C", copy=None if array.flags.writeable else True)


def bools(array: np.ndarray) -> np.ndarray:
    return np.array(array, bool, order="C", copy=None if array.flags.writeable else True)
