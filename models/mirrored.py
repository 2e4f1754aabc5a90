"""A network's play in a game's `Mirror`: it is shown the image of what it sees, and its actions are turned back."""

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.arena import Observation
from fortattack.envs.signals import Mirror
from fortattack.utils.compiling import cached_njit
from models.layers.basic import constant


def mirror_inputs(mirror: Mirror, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """For a network to read. The logits that it gives are turned back, and so meet the mask of `inputs`."""
    images, applies = {}, mirror.applies(inputs)
    for key in (key for key in mirror.signs if key in inputs):
        part = inputs[key]
        sign, shift = constant(mirror.line(key), part.device)
        images[key] = torch.where(applies[(..., *[None] * (part.ndim - 1))], shift + sign * part, part)
    if "action_mask" in inputs:
        images["action_mask"] = mirror_options(mirror, inputs, inputs["action_mask"])
    return inputs | images


def mirror_options(mirror: Mirror, inputs: dict[str, Tensor], options: Tensor) -> Tensor:
    """Logits or a mask [B, N, options]. A mirror is its own inverse, so this also turns them back."""
    images = options.index_select(-1, constant(np.array(mirror.actions), options.device))
    return torch.where(mirror.applies(inputs)[:, None, None], images, options)


def mirror_arrays(mirror: Mirror, obs: Observation) -> Observation:
    """For those who work wholly in the mirror: so a mask and any "actions" are turned too."""
    applies = mirror.applies(obs)
    images = {key: _image(obs[key], applies, mirror.line(key)) for key in mirror.signs if key in obs}
    if (mask := obs.get("action_mask")) is not None:
        mask = mask | (~mask.any(axis=-1, keepdims=True) & (np.arange(mask.shape[-1]) == 0))  # nothing means action 0
        images["action_mask"] = np.where(applies[:, None, None], mask[..., mirror.actions], mask)
    if "actions" in obs:
        images["actions"] = mirror_actions(mirror, obs, obs["actions"])
    return obs | images


def mirror_actions(mirror: Mirror, obs: Observation, actions: np.ndarray) -> np.ndarray:
    """[B, N], to the mirror or back."""
    return np.where(mirror.applies(obs)[:, None], np.take(mirror.actions, actions), actions)


def _image(part: np.ndarray, applies: np.ndarray, line: np.ndarray) -> np.ndarray:
    if len(applies) != len(part) or line.shape[1] != part.shape[-1]:
        raise ValueError(f"the mirror does not fit a part of shape {part.shape}")
    image = part.astype(np.result_type(part, np.float32), order="C")
    _reflect(image.reshape(len(part), int(np.prod(part.shape[1:-1])), part.shape[-1]), applies.nonzero()[0], line)
    return image


@cached_njit(nogil=True)
def _reflect(rows: np.ndarray, games: np.ndarray, line: np.ndarray) -> None:
    """NumPy is slow over so short a last axis."""
    for game in games:
        for row in range(rows.shape[1]):
            for column in range(rows.shape[2]):
                rows[game, row, column] = line[1, column] + line[0, column] * rows[game, row, column]
