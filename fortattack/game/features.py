"""What an agent makes of FortAttack's rows: the inputs of the default network. `Features` says how they are used."""

from typing import Any

import numpy as np

from fortattack.envs.entities import Features
from fortattack.game.rules import HEADING, VX, VY, X, Y

# A pose is x, y, cos(heading), sin(heading), vx, vy and the distance to the door: seven tensors or seven scalars.
Pose = Any


# float32, or Numba would widen all the arithmetic to float64.
DOOR_Y, _ZOOM, _ONE, _HALF, _TINY = np.array([0.8, 2.0, 1.0, 0.5, 1e-4], np.float32)
# The paper's laser, zoomed. Under other rules it is still a useful landmark, as the door is.
_APEX, _REACH, _SOFTNESS = np.array([0.05, 0.05 + 0.8 * np.cos(np.pi / 8), 0.04], np.float32) * _ZOOM
_SPREAD = np.float32(np.tan(np.pi / 8))


def pose(row: Any, xp: Any) -> Pose:
    x, y = row[X], row[Y]
    door = (x * x + (y - DOOR_Y) * (y - DOOR_Y) + _TINY) ** _HALF
    return x, y, xp.cos(row[HEADING]), xp.sin(row[HEADING]), row[VX], row[VY], door


def own_features(me: Pose, time_left: Any, teammates: Any, opponents: Any) -> tuple[Any, ...]:
    """The counts of the living enter as reciprocals, which stay in range at any team size."""
    x, y, cos, sin, vx, vy, door = me
    door_x, door_y = -x / door, (DOOR_Y - y) / door
    return (
        x * _ZOOM,
        y * _ZOOM,
        abs(x) * _ZOOM - _ONE,
        cos,
        sin,
        vx,
        vy,
        door * _ZOOM - _ONE,
        door_x,
        door_y,
        door_x * cos + door_y * sin,
        door_y * cos - door_x * sin,
        door_x * vx + door_y * vy,
        time_left,
        (teammates + _ONE) ** -_ONE,
        (opponents + _ONE) ** -_ONE,
    )


def pair_features(me: Pose, other: Pose) -> tuple[Any, ...]:
    """Offset and relative velocity; where the other stands in my heading's frame, and where I stand in theirs."""

    def in_laser(ahead: Any, aside: Any) -> Any:
        """From -1 well outside a laser to 1 well inside. A duel turns on an edge too sharp to learn quickly."""
        to_far_edge, to_side = _REACH - ahead, (ahead - _APEX) * _SPREAD - abs(aside)
        margin = (to_far_edge + to_side - abs(to_far_edge - to_side)) * _HALF  # the lesser
        return margin / (abs(margin) + _SOFTNESS)

    x, y, cos, sin, vx, vy, _ = me
    other_x, other_y, other_cos, other_sin, other_vx, other_vy, other_door = other
    dx, dy = (other_x - x) * _ZOOM, (other_y - y) * _ZOOM
    distance = (dx * dx + dy * dy + _TINY) ** _HALF
    ahead, aside = dx * cos + dy * sin, dy * cos - dx * sin
    me_ahead, me_aside = -dx * other_cos - dy * other_sin, dx * other_sin - dy * other_cos
    return (
        dx,
        dy,
        other_vx - vx,
        other_vy - vy,
        distance - _ZOOM,
        other_door * _ZOOM - _ZOOM,
        ahead - _ONE,
        aside,
        abs(aside),
        aside / distance,
        in_laser(ahead, aside),
        me_ahead - _ONE,
        me_aside,
        abs(me_aside),
        me_ahead / distance,
        in_laser(me_ahead, me_aside),
    )


FEATURES = Features("fortattack", 6, pose, own_features, pair_features)
