"""From the `mirror` that a batched game declares to a `Mirror` of its observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.envs.entities import OPPONENTS, OWN, TEAMMATES
from fortattack.envs.signals import Mirror
from fortattack.envs.spaces import Kind
from fortattack.utils.plugins import PluginError


def read_mirror(declared: Mapping[str, Any], kind: Kind, what: str) -> Mirror:
    """`declared` has the image of each action, and by part the columns that change sign. `what` names it."""
    mirrored = OWN, TEAMMATES, OPPONENTS
    if kind.shapes.keys() - set(mirrored) or kind.actions.shape:
        raise PluginError(f"{what} needs a game with no maps, whose action is one choice among several: remove it")
    if unknown := declared.keys() - {"actions", *mirrored}:
        raise PluginError(f"{what} has the key {unknown.pop()!r}: expected actions, {', '.join(mirrored)}")
    (options,) = kind.actions.choices
    actions = _indices(declared.get("actions"), options, f'{what}["actions"]')
    if len(actions) != options or [actions[image] for image in actions] != [*range(options)]:
        cure = f"expected the image of each of the {options} actions, such that the image of that is the action again"
        raise PluginError(f'{what}["actions"] is {actions}: {cure}')
    signs = {}
    for part, (*_, size) in kind.shapes.items():
        flipped = _indices(declared.get(part, ()), size, f'{what}["{part}"]')
        signs[part] = tuple(-1.0 if column in flipped else 1.0 for column in range(size))
    return Mirror(tuple(actions), signs, shifts={})


def _indices(given: Any, size: int, what: str) -> list[int]:
    is_listed = isinstance(given, list | tuple | range | np.ndarray)
    if not (is_listed and all(np.issubdtype(type(each), np.integer) and 0 <= each < size for each in given)):
        raise PluginError(f"{what} is {given!r}: expected a list of whole numbers from 0 to {size - 1}")
    return [int(each) for each in given]
