"""Capture the flag with other kinds of action, each of which stands for one of its nine moves."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple

import fortattack
from examples.capture_the_flag import CaptureTheFlag

_MOVE_BY_SIGNS = np.array([[6, 5, 4], [7, 0, 3], [8, 1, 2]])  # of x and y


def _move(velocity: np.ndarray) -> np.ndarray:
    signs = np.rint(velocity).astype(int) + 1
    return _MOVE_BY_SIGNS[signs[..., 0], signs[..., 1]]


class OneChoice(CaptureTheFlag):
    """Without the mirror and the script, which know only the nine moves."""

    mirror: ClassVar = {}
    scripts: ClassVar = {}


class Continuous(OneChoice):
    """An action is a velocity."""

    action_space: Any = Box(-1, 1, (2,))

    def step(self, actions: dict) -> fortattack.Transition:
        return super().step({team: _move(velocity) for team, velocity in actions.items()})


class Composite(OneChoice):
    """An action is whether to move, and a velocity."""

    action_space: Any = Tuple([Discrete(2), Box(-1, 1, (2,))])

    def step(self, actions: dict) -> fortattack.Transition:
        return super().step({team: moves * _move(velocity) for team, (moves, velocity) in actions.items()})
