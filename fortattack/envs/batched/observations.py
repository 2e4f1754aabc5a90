"""Checks and copies what a batched game's `observe` gives."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OPPONENTS, OWN, TEAMMATES, key_of
from fortattack.envs.positions import declared_positions, position_columns
from fortattack.envs.spaces import Actions, Kind, Part
from fortattack.utils.arrays import checked, described
from fortattack.utils.errors import did_you_mean
from fortattack.utils.plugins import PluginError

MASK = "action_mask"
# What each part has after its axes [B, N]. Any other key is a map.
_AXES = {"alive": (), OWN: ("F",), TEAMMATES: ("K", "G"), OPPONENTS: ("M", "H"), MASK: ("options",)}
_MAP = "height", "width", "channels"
_TAKEN = "state", "memory"  # networks use these names


class Reader:
    """Reads one team's observations, which keep the keys and shapes of the `first`. `what` names them in messages."""

    def __init__(self, first: Any, games: int, agents: int, actions: Actions, what: str) -> None:
        self._what, self._actions = what, actions
        if not isinstance(first, Mapping) or not first.keys() >= {"alive", "own"}:
            raise PluginError(f'{what} gave {_keys(first)}: expected a dict with at least "alive" and "own"')
        self._shapes = {key: (games, agents, *self._shape(key, part, games, agents)) for key, part in first.items()}

    def kind(self, team: str, action_parts: tuple[Part, ...], positions: Any, what: str) -> Kind:
        """`positions` is as the game declares them, and `what` names that attribute."""
        shapes = {key: shape[2:] for key, shape in self._shapes.items() if key not in ("alive", MASK)}
        declared, offsets = declared_positions(positions, what)
        columns = {
            part: position_columns(pair, range(shapes[part][-1]), part, team, what)
            for part, pair in declared.items()
            if part in shapes
        }
        shapes = {OWN: shapes[OWN]} | {key: shape for key, shape in shapes.items() if all(shape)}
        parts = tuple(Part("" if key == OWN else key, key, math.prod(shape)) for key, shape in shapes.items())
        agents = tuple(f"{team}_{slot}" for slot in range(self._shapes["alive"][1]))
        return Kind(agents, shapes, self._actions, parts, action_parts, columns, offsets)

    def read(self, given: Any) -> Observation:
        """New arrays, since the game may write over its own."""
        if not isinstance(given, Mapping) or given.keys() != self._shapes.keys():
            raise PluginError(f"{self._what} gave {_keys(given)}: expected {_keys(self._shapes)}, as it first did")
        parts = {
            key: checked(given[key], shape, "b" if key == "alive" else "f", self._of(key))
            for key, shape in self._shapes.items()
        }
        obs = {"alive": parts.pop("alive").astype(bool, order="C")}
        if MASK in parts:
            numbers = np.ones((*obs["alive"].shape, self._actions.continuous), bool)
            obs[MASK] = np.concatenate([parts.pop(MASK) != 0, numbers], axis=-1)
        return obs | {key_of(key): part.astype(np.float32, order="C") for key, part in parts.items() if part.size}

    def _shape(self, key: Any, part: Any, games: int, agents: int) -> tuple[int, ...]:
        axes, shape = _AXES.get(key, _MAP), list(getattr(part, "shape", ()))
        if key == MASK:
            return (sum(self._actions.choices),)
        if key not in _AXES and not (len(shape) == 2 + len(_MAP) and str(key).isidentifier() and key not in _TAKEN):
            cure = f"expected {', '.join(_AXES)}, or a map [B, N, {', '.join(_MAP)}] under a plain name of its own"
            raise PluginError(f"{self._of(key)} is {described(part)}: {cure}{did_you_mean(str(key), _AXES)}")
        if len(shape) != 2 + len(axes) or shape[:2] != [games, agents] or (key == "own" and not shape[2]):
            expected = f"[{', '.join(['B', 'N', *axes])}], where B is {games} games and N is {agents} agents"
            raise PluginError(f"{self._of(key)} is {described(part)}: expected an array with shape {expected}")
        return tuple(shape[2:])

    def _of(self, key: Any) -> str:
        return f'"{key}" from {self._what}'


def _keys(given: Any) -> str:
    return f"the keys {', '.join(map(str, given))}" if isinstance(given, Mapping) else described(given)
