"""From the numbers that `Actions` describes to an agent's own actions, and from its masks to ours."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from fortattack.envs.pettingzoo.api import unsupported
from fortattack.envs.spaces import CHOICES, NUMBERS, Actions, Part
from fortattack.utils.errors import InputError

# Choices int64 [R, choices] and numbers [R, continuous] -> the actions of R agents, as the game takes them.
Decode = Callable[[np.ndarray, np.ndarray], Any]
_SUPPORTED = "Discrete, MultiDiscrete, MultiBinary, a bounded float Box, or a Dict or Tuple of them"
_NO_BOUND = 1e30  # some games write the largest float in place of infinity


class Decoder:
    """One action space as choices and numbers. `agent` is for messages."""

    def __init__(self, space: Any, agent: str) -> None:
        self.space, self.actions, self._agent = space, Actions(), agent
        self.parts: tuple[Part, ...] = ()
        self.decode = self._decoder(space, ())

    def _decoder(self, space: Any, path: tuple[Any, ...]) -> Decode:
        """`path` has the keys that lead to `space`."""
        name = part_name(path)
        if isinstance(space, spaces.Dict | spaces.Tuple) and len(space):
            if isinstance(space, spaces.Tuple):
                return self._joined([self._decoder(part, (*path, i)) for i, part in enumerate(space.spaces)], tuple)
            parts = [self._decoder(part, (*path, key)) for key, part in space.spaces.items()]
            return self._joined(parts, lambda values: dict(zip(space.spaces, values, strict=True)))
        if isinstance(space, spaces.Discrete):
            column, start = self._add_choices(name, [space.n]).start, int(space.start)
            return lambda choices, _: self._scalars(choices[:, column] + start)
        if isinstance(space, spaces.MultiDiscrete):
            columns = self._add_choices(name, space.nvec.flat)
            return lambda choices, _: self._rows(choices[:, columns] + space.start.ravel(), space)
        if isinstance(space, spaces.MultiBinary):
            columns = self._add_choices(name, [2] * math.prod(space.shape))
            return lambda choices, _: self._rows(choices[:, columns], space)
        if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
            return self._rescaler(name, space)
        raise unsupported(space, self._agent, "action", _SUPPORTED)

    def _rescaler(self, name: str, space: spaces.Box) -> Decode:
        low, high = space.low.astype(np.float64).ravel(), space.high.astype(np.float64).ravel()
        if not (np.abs([low, high]) < _NO_BOUND).all():
            raise InputError(f"{self._agent} acts in an unbounded Box: give its action space a finite low and high")
        columns = slice(self.actions.continuous, self.actions.continuous + low.size)
        self.actions = Actions(self.actions.choices, columns.stop)
        self.parts += (Part(name, NUMBERS, low.size),)
        half = (high - low) / 2
        return lambda _, numbers: self._rows((low + half + half * numbers[:, columns]).clip(low, high), space)

    def _add_choices(self, name: str, sizes: Iterable[Any]) -> slice:
        before = self.actions
        self.actions = Actions((*before.choices, *map(int, sizes)), before.continuous)
        self.parts += tuple(Part(name, CHOICES, size) for size in self.actions.choices[len(before.choices) :])
        return slice(len(before.choices), len(self.actions.choices))

    def _scalars(self, values: np.ndarray) -> Any:
        return values.tolist()

    def _rows(self, values: np.ndarray, space: Any) -> Any:
        """Rows of a new array, which the game may keep or change."""
        array = values.astype(space.dtype).reshape(len(values), *space.shape)
        return [array[row, ...] for row in range(len(array))]

    def _joined(self, parts: list[Decode], pack: Callable[[tuple], Any]) -> Decode:
        return lambda choices, numbers: list(map(pack, zip(*(part(choices, numbers) for part in parts), strict=True)))


class BatchDecoder(Decoder):
    """For a batched game, which takes an array [B, N, ...] for each part of its space."""

    def batch(self, actions: np.ndarray) -> Any:
        self._grid, first = actions.shape[:2], len(self.actions.choices)
        rows = actions.reshape(math.prod(self._grid), -1)
        return self.decode(rows[:, :first].astype(np.int64), rows[:, first:])

    def _scalars(self, values: np.ndarray) -> Any:
        return values.reshape(self._grid)

    def _rows(self, values: np.ndarray, space: Any) -> Any:
        return values.astype(space.dtype).reshape(*self._grid, *space.shape)

    def _joined(self, parts: list[Decode], pack: Callable[[tuple], Any]) -> Decode:
        return lambda choices, numbers: pack(tuple(part(choices, numbers) for part in parts))


def part_name(path: tuple[Any, ...]) -> str:
    """The name of the part of a nested space to which these keys lead."""
    return "/".join(map(str, path))


def padded(kinds: Iterable[Actions]) -> Actions:
    """The smallest actions that have room for those of every kind."""
    kinds = list(kinds)
    choices = itertools.zip_longest(*(kind.choices for kind in kinds), fillvalue=0)
    return Actions(tuple(map(max, choices)), max(kind.continuous for kind in kinds))


def own_mask(own: Actions, team: Actions) -> np.ndarray:
    """bool [the team's mask size]: the options and numbers that an agent has."""
    sizes = [*itertools.zip_longest(own.choices, team.choices, fillvalue=0), (own.continuous, team.continuous)]
    return np.concatenate([np.arange(room) < size for size, room in sizes])


def flat_mask(mask: Any, space: Any) -> np.ndarray:
    """A game's mask with one entry for each option, whether it is flat or nested as its action space is."""
    if isinstance(space, spaces.MultiBinary) and _is_switch_code(mask, space):
        return np.stack([np.not_equal(mask, 1), np.not_equal(mask, 0)], axis=-1).ravel()
    if isinstance(mask, np.ndarray) and mask.dtype != object:
        return mask.ravel()
    parts: Iterable[tuple[Any, Any]]
    if isinstance(mask, Mapping) and isinstance(space, spaces.Dict):
        parts = [(mask.get(key), part) for key, part in space.spaces.items()]
    elif mask is None:  # a part that is left free
        return np.ones(sum(Decoder(space, "").actions.choices))
    elif np.isscalar(mask[0]):
        return np.array(mask, np.float32)
    elif isinstance(space, spaces.Tuple) and len(mask) == len(space):
        parts = zip(mask, space.spaces, strict=True)
    else:
        return np.concatenate([flat_mask([*part], None) if np.ndim(part[0]) else part for part in mask])
    return np.concatenate([flat_mask(part, within) for part, within in parts])


def _is_switch_code(mask: Any, space: spaces.MultiBinary) -> bool:
    """Gymnasium has one number for each switch: 0 or 1 fixes it, and 2 leaves it free. Booleans cannot mean that."""
    code = np.asarray(mask)
    return code.size == math.prod(space.shape) and code.dtype.kind in "iu" and 0 <= code.min() <= code.max() <= 2
