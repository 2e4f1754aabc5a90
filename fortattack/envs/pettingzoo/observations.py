"""Copies an agent's observations into the float32 arrays that `entities.py` describes."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from fortattack.envs.entities import OWN, SIDES
from fortattack.envs.pettingzoo.actions import part_name
from fortattack.envs.pettingzoo.api import unsupported
from fortattack.envs.spaces import Part, Shapes
from fortattack.utils.errors import InputError

MASK = "action_mask"
CHANNELS = "auto", "first", "last"  # where a map has them
Writer = Callable[[Any], None]  # raises LookupError, TypeError or ValueError at a value that does not fit its space
Path = tuple[Any, ...]  # the keys that lead to a part of a nested observation
_SUPPORTED = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary
_WIDEST_ONE_HOT = 100_000
_IN_WORDS = "a Box of up to 3 axes, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of them"


class Reader:
    """Where each part of one observation space goes. `agent` is for messages, and `channels` is one of CHANNELS."""

    def __init__(self, space: Any, agent: str, channels: str = "auto") -> None:
        self._channels, self._keys = channels, set(space.spaces) if isinstance(space, spaces.Dict) else set()
        self.guesses: list[str] = []  # a sentence on each map whose shape can be read in two ways
        self.shapes: Shapes = {OWN: (0,)}
        self._parts: list[tuple[Path, Any, str, slice]] = []  # each with its array, and its place in that
        for path, part in _leaves(space, ()):
            name, place = OWN, slice(None)
            shape = part.shape if isinstance(part, spaces.Box) else ()
            if len(shape) > 3 or not isinstance(part, _SUPPORTED):
                raise unsupported(part, agent, "observation", _IN_WORDS)
            if not _width(part):
                continue
            if isinstance(part, spaces.Discrete | spaces.MultiDiscrete) and _width(part) > _WIDEST_ONE_HOT:
                what = f'"{part_name(path)}" in the observation' if path else "the observation"
                raise InputError(
                    f"{what} of {agent} is read one-hot, as {_width(part):,} numbers, and the limit is "
                    f"{_WIDEST_ONE_HOT:,}: if it holds counts, make it a Box"
                )
            if len(shape) == 3:
                name = f"map{sum(name.startswith('map') for name in self.shapes)}"
                self.shapes[name] = (*shape[1:], shape[0]) if channels_first(shape, channels) else shape
                if channels == "auto" and (shape[0] == shape[1]) == (shape[1] == shape[2]):
                    self.guesses.append(_guess(shape, self.shapes[name]))
            elif len(shape) == 2 and len(path) == 1 and path[0] in SIDES:
                name = path[0]
                self.shapes[name] = shape
            else:
                (start,) = self.shapes[name]
                place = slice(start, start + _width(part))
                self.shapes[name] = (place.stop,)
            self._parts.append((path, part, name, place))
        self.parts = tuple(Part(part_name(path), name, _width(part)) for path, part, name, _ in self._parts)

    def columns(self, part: str) -> range | None:
        """The columns of "own", "teammates" or "opponents" among which a game's `positions` count.

        For "own" they are those of the Box of one axis under that key or, failing that, of the only such Box.
        """
        boxes = {path: (box.shape, place) for path, box, _, place in self._parts if isinstance(box, spaces.Box)}
        if part != "own":
            shape, _ = boxes.get((part,), ((), None))
            return range(shape[1]) if len(shape) == 2 else None
        flat = {path: range(place.start, place.stop) for path, (shape, place) in boxes.items() if len(shape) == 1}
        return flat.get(("own",), next(iter(flat.values())) if len(flat) == 1 else None)

    def unwrapped(self, observation: Mapping) -> Any:
        """The value itself, from a dict such as {"observation", "action_mask"} that the space does not declare."""
        keys = observation.keys() - {MASK}
        if len(keys) == 1 and not keys & self._keys and (MASK in observation or "observation" in keys):
            return observation[keys.pop()]
        if not self._keys and self._parts:
            raise ValueError(f"it is a dict of {', '.join(map(str, observation))}, but the space is no Dict")
        return observation

    def writer(self, rows: dict[str, np.ndarray]) -> Writer:
        """A function that copies an observation into one agent's `rows`, which have this reader's `shapes`."""
        writers = [(path, _writer(part, rows[name][place], self._channels)) for path, part, name, place in self._parts]
        if len(writers) == 1 and not writers[0][0]:
            return writers[0][1]

        def write(observation: Any) -> None:
            for path, write_part in writers:
                value = observation
                for key in path:
                    value = value[key]
                try:
                    write_part(value)
                except (TypeError, ValueError) as error:
                    raise ValueError(f'in "{part_name(path)}", {error}') from None

        return write


def channels_first(shape: tuple[int, ...], channels: str = "auto") -> bool:
    """Left to "auto", two equal neighbours are the sides of a square map, or else the shorter end is the channels.

    Trained networks rest on this rule, so it must never change.
    """
    first, middle, last = shape
    return first != middle and (middle == last or first < last) if channels == "auto" else channels == "first"


def is_bytes(space: Any) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max(initial=0) == 255


def _guess(shape: tuple[int, ...], read: tuple[int, ...]) -> str:
    (height, width, channels), (taken, other) = read, ("first", "last") if channels_first(shape) else ("last", "first")
    return (
        f"A map of {' × '.join(map(str, shape))} is read with its channels {taken}: {channels} of {height} × {width}. "
        f"If they come {other}, give --channels {other}."
    )


def _leaves(space: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            if key != MASK:
                yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _width(space: Any) -> int:
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    return int(space.nvec.sum()) if isinstance(space, spaces.MultiDiscrete) else math.prod(space.shape)


def _writer(space: Any, target: np.ndarray, channels: str) -> Writer:
    """These run for every agent at every step, so whatever can be worked out beforehand is."""
    shape = space.shape
    if isinstance(space, spaces.Discrete):
        options = {int(space.start) + index: index for index in range(space.n)}

        def write_choice(value: Any) -> None:
            index = options.get(value if type(value) is int else np.asarray(value).item())
            if index is None:
                raise ValueError(f"{value} is not in {space}")
            target.fill(0)
            target[index] = 1

        return write_choice

    if isinstance(space, spaces.MultiDiscrete):
        firsts = space.nvec.cumsum().astype(np.int64).reshape(shape) - space.nvec.astype(np.int64)

        def write_choices(value: Any) -> None:
            chosen = _shaped(value, shape) - space.start
            if not ((chosen >= 0) & (chosen < space.nvec)).all():
                raise ValueError(f"{value} is not in {space}")
            target.fill(0)
            target[firsts + chosen.astype(np.int64)] = 1

        return write_choices

    # A view in the game's own layout, so that one assignment does all the rearranging.
    is_moved = target.ndim == 3 and channels_first(shape, channels)
    view = np.moveaxis(target, -1, 0) if is_moved else target.reshape(shape)
    scaled = is_bytes(space)

    def write_array(value: Any) -> None:
        view[...] = value if getattr(value, "shape", None) == shape else _shaped(value, shape)
        if scaled:
            np.divide(target, 255, out=target)

    return write_array


def _shaped(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(value, np.float64)
    if array.shape != shape:
        raise ValueError(f"the shape is {array.shape}, not {shape}")
    return array
