"""What the default network makes of FortAttack's rows.

The feature functions use arithmetic alone, so one copy serves torch (on broadcast tensors) and Numba (on scalars).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

# A pose is x, y, cos(heading), sin(heading), vx, vy and the distance to the door: seven tensors or seven scalars.
Pose = Any

POSE_SIZE, OWN_FEATURES, PAIR_FEATURES = 7, 12, 13

# float32, or Numba would widen all the arithmetic to float64.
DOOR_Y, _ONE, _HALF, _TINY = np.float32([0.8, 1.0, 0.5, 1e-4])


def pose(x: Any, y: Any, cos: Any, sin: Any, vx: Any, vy: Any) -> Pose:
    return x, y, cos, sin, vx, vy, (x * x + (y - DOOR_Y) * (y - DOOR_Y) + _TINY) ** _HALF


def own_features(me: Pose, time_left: Any, teammates: Any, opponents: Any) -> tuple[Any, ...]:
    """The counts of the living enter as reciprocals, which stay in range at any team size."""
    x, y, cos, sin, vx, vy, door = me
    door_ahead, door_aside = (-x * cos - (y - DOOR_Y) * sin) / door, (x * sin - (y - DOOR_Y) * cos) / door
    few_teammates, few_opponents = (teammates + _ONE) ** -_ONE, (opponents + _ONE) ** -_ONE
    return x, y, cos, sin, vx, vy, door, door_ahead, door_aside, time_left, few_teammates, few_opponents


def pair_features(me: Pose, other: Pose) -> tuple[Any, ...]:
    """Offset and relative velocity; where the other stands in my heading's frame, and where I stand in theirs."""
    x, y, cos, sin, vx, vy, _ = me
    other_x, other_y, other_cos, other_sin, other_vx, other_vy, other_door = other
    dx, dy = other_x - x, other_y - y
    distance = (dx * dx + dy * dy + _TINY) ** _HALF
    ahead, aside = dx * cos + dy * sin, dy * cos - dx * sin
    me_ahead, me_aside = -dx * other_cos - dy * other_sin, dx * other_sin - dy * other_cos
    return (
        dx,
        dy,
        other_vx - vx,
        other_vy - vy,
        distance - _ONE,
        other_door - _ONE,
        ahead,
        aside,
        ahead / distance,
        aside / distance,
        me_aside / distance,
        me_ahead / distance,
        cos * other_sin - sin * other_cos,
    )


def poses(rows: Tensor) -> Tensor:
    """[B, N, 6] -> [B, N, 7]"""
    _, x, y, heading, vx, vy = rows.unbind(-1)
    return torch.stack(pose(x, y, heading.cos(), heading.sin(), vx, vy), dim=-1)


def stacked(features: tuple[Tensor, ...]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*features), dim=-1)
