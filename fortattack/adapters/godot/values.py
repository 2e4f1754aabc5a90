"""One agent's spaces, and its observations and actions between JSON and arrays."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from fortattack.adapters.godot.messages import Head, Nonsense, Sensor
from fortattack.utils.errors import InputError


def sensor_space(name: str, sensor: Sensor) -> spaces.Space:
    if sensor.space == "discrete":
        return spaces.Discrete(math.prod(sensor.shape))
    if "2d" in name:  # the protocol's mark of a picture, which comes as hexadecimal text
        return spaces.Box(0, 255, sensor.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, sensor.shape, np.float32)


def is_camera(space: spaces.Space) -> bool:
    """The plugin's camera sensors declare [3, height, width], or 4 channels if the background is transparent."""
    return space.dtype == np.uint8 and len(shape := space.shape or ()) == 3 and shape[0] in (3, 4)


def head_space(head: Head) -> spaces.Space:
    return spaces.Discrete(head.size) if head.action_type == "discrete" else spaces.Box(-1, 1, (head.size,), np.float32)


def read_observation(agent: str, given: Any, space: spaces.Dict, cameras: bool) -> dict[str, Any]:
    """With `cameras`, their bytes come pixel by pixel, as Godot's `Image.get_data` has them, whatever is declared."""
    observation = {}
    for name, part in space.spaces.items():
        if not isinstance(given, Mapping) or name not in given:
            raise Nonsense(f"an observation of {agent} that has no {name!r}")
        try:
            observation[name] = _value(given[name], part)
        except (ValueError, TypeError, OverflowError) as error:
            raise Nonsense(f"an observation of {agent} whose {name!r} does not fit: {error!s:.200}") from None
        if cameras and is_camera(part):
            channels, height, width = observation[name].shape
            observation[name] = observation[name].reshape(height, width, channels).transpose(2, 0, 1)
    return observation


def action_row(agent: str, given: Any, space: spaces.Dict) -> dict[str, Any]:
    """Numbers are clipped, as games count on that."""
    row = {}
    for head, part in space.spaces.items():
        try:
            value = _value(np.asarray(given[head]).tolist(), part)
        except (LookupError, ValueError, TypeError, OverflowError):
            raise InputError(f"the action of {agent} must be a dict whose {head!r} is in {part}") from None
        row[head] = value if isinstance(value, int) else value.clip(-1, 1).tolist()
    return row


def idle_row(space: spaces.Dict) -> dict[str, Any]:
    return {head: [0.0] * part.shape[0] if part.shape else 0 for head, part in space.items()}


def _value(given: Any, space: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        choice = given[0] if isinstance(given, list) and len(given) == 1 else given
        if not (isinstance(choice, int | float) and 0 <= choice < int(space.n) and choice == int(choice)):
            raise ValueError(f"expected a whole number from 0 to {space.n - 1}")
        return int(choice)
    with np.errstate(over="ignore"):
        array = np.array(bytearray.fromhex(given) if space.dtype == np.uint8 else given, space.dtype, ndmin=1)
    if array.shape not in (space.shape, (math.prod(space.shape),)):
        raise ValueError(f"its shape is {list(array.shape)}, not {list(space.shape)}")
    if not np.isfinite(array).all():
        raise ValueError("it holds null, NaN or infinity")
    return array.reshape(space.shape)
