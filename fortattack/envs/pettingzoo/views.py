"""What a game may show of itself as a whole: its state, its scene and its picture."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from fortattack.envs.pettingzoo.api import Table, render
from fortattack.envs.pettingzoo.observations import is_bytes
from fortattack.envs.scenes import Scene, checked_scene
from fortattack.utils.errors import InputError

# PettingZoo's wrappers that pass on both observations and the state as they are.
_TRANSPARENT = "aec_to_parallel_wrapper", "OrderEnforcingWrapper", "AssertOutOfBoundsWrapper", "ClipOutOfBoundsWrapper"


def state_size(env: Any) -> int:
    """0 if it has none."""
    try:
        state = env.state() if callable(getattr(env, "state", None)) else None
    except NotImplementedError:
        state = None
    return 0 if state is None else _flat(state).size


def write_state(env: Any, row: np.ndarray, needed: bool = True) -> None:
    """A state that is not `needed` will never be valued, so `row` stays as it was if the game cannot give one."""
    try:
        state = _flat(env.state())
    except Exception:
        if needed:
            raise
        return  # MAgent2's state() fails once a side is wiped out
    if state.size == row.size:
        row[:] = state / 255 if state.dtype == np.uint8 and is_bytes(getattr(env, "state_space", None)) else state
    elif needed:
        raise InputError(f"the game's state() went from {row.size} numbers to {state.size}: keep its size fixed")


def joins_observations(env: Any, observations: Table, state: np.ndarray) -> bool:
    """Whether state() only builds every observation again and joins them, as in MPE, so that it need not be asked.

    Equal numbers alone would not show that: another game's state may differ from its observations only now and then.
    """
    while type(env).__name__ in _TRANSPARENT and "state" not in vars(env):
        env = vars(env).get("aec_env") or env.env
    is_mpe = type(env).__module__.startswith("mpe2.") and "state" not in vars(env)
    return is_mpe and np.array_equal(state, np.concatenate([*observations.values()], axis=None))


def scene(env: Any) -> Scene | None:
    """Not all of PettingZoo's wrappers pass a method on. An engine may keep something else under this name."""
    for game in (env, getattr(env, "unwrapped", None)):
        if inspect.isroutine(method := getattr(game, "scene", None)):
            return checked_scene(method(), "the game's scene()")
    return None


def declarations(env: Any) -> tuple[Any, Any]:
    """The "action_names" and "render_fps" in the game's metadata, or None for each."""
    metadata = found if isinstance(found := getattr(env, "metadata", None), Mapping) else {}
    return metadata.get("action_names"), metadata.get("render_fps")


def draw(env: Any) -> np.ndarray:
    cure = 'with render_mode="rgb_array", render() must return [height, width, 3]'
    return as_picture(render(env), f"the game cannot draw: {cure}")


def as_picture(given: Any, complaint: str) -> np.ndarray:
    """uint8 [height, width, 3], also from a picture that is grey, has an alpha channel, or runs from 0.0 to 1.0."""
    picture = np.asarray(given)
    if picture.ndim == 2:
        picture = picture[..., None]
    if picture.ndim != 3 or picture.shape[2] not in (1, 3, 4) or not picture.size or picture.dtype.kind not in "iuf":
        raise InputError(complaint)
    if picture.dtype.kind == "f" and picture.max() <= 1:
        picture = (picture * 255).round()
    return np.broadcast_to(picture[..., :3], (*picture.shape[:2], 3)).clip(0, 255).astype(np.uint8, order="C")


def _flat(state: Any) -> np.ndarray:
    if isinstance(state, Mapping | tuple) and state:
        return np.concatenate([_flat(part) for part in (state.values() if isinstance(state, Mapping) else state)])
    try:
        array = np.ravel(state)
        return array if array.dtype.kind in "biuf" else array.astype(np.float32)
    except (TypeError, ValueError):
        raise InputError("the game's state() must be an array of numbers, or a dict or tuple of them") from None
