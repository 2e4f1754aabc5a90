"""The arguments of the CPU kernels, from a network and an observation. `route.py` decides whether they are used.

The kernels check no bounds, so inputs that do not fit must stop here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OPPONENTS, OWN, SEES, SIDES
from fortattack.envs.signals import COINS, SIGNAL
from models.fused import actor_critic, tiles
from models.fused.actor_critic import LOSS_INPUTS, Objective
from models.member import Member
from models.mirrored import mirror_arrays
from models.network import Network
from models.views import ByEntity, ByObserver

_NO_LAYER = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
_NO_SIGHT, _NO_MASK = np.zeros((0, 0, 0), bool), np.zeros(0, bool)


def linear_layers(member: Member) -> list[Any]:
    """In the kernels' order, with None for those that it lacks."""
    layers = [member.layers["encoder"]]
    for side in SIDES:
        layers += [member.layers[side].query, member.layers[side].key] if side in member.sides else [None, None]
    layers += [member.layers["mix"], *(layer for branch in member.branches() for layer in branch)]
    return layers if member.has_value_layers else [*layers, None, None]


def weights_of(member: Member) -> tuple:
    """Each layer's weight and bias, as arrays that share their memory."""
    return tuple(
        _NO_LAYER if layer is None else (layer.weight.numpy(force=True), layer.bias.numpy(force=True))
        for layer in linear_layers(member)
    )


def make_tiles(member: Member, obs: Observation, counted: np.ndarray) -> tiles.Tiles:
    """What the member's agents in `counted` (bool [B, n]) see."""
    view, counted = member.view, np.ascontiguousarray(counted)
    found = (_by_entity if isinstance(view, ByEntity) else _by_observer)(view, obs, counted)  # type: ignore[arg-type]
    if member.signal:
        coins = _check(SIGNAL, obs.get(SIGNAL, np.zeros((len(counted), COINS))), (len(counted), COINS))
        found = tiles.extended(found, _floats(coins[:, 1 : 1 + member.signal]), counted.shape[1])
    parts = {OWN: found.own} | dict(zip(SIDES, found.rows, strict=True))
    for name, normalise in member.layers["normalisers"].items():
        numbers = torch.from_numpy(parts[name]).transpose(1, 2)
        numbers.copy_(normalise(numbers))
    return found


class Kernels:
    """Acts and learns for a whole network. `weights` has the `weights_of` each member, and holds until one is moved."""

    def __init__(self, network: Network, members: Sequence[Member], weights: Sequence[tuple]) -> None:
        self._members = [*zip(members, weights, strict=True)]
        self._mirror, self._reordering = network.mirror, network.reordering

    def act(self, obs: Observation, mean: np.ndarray, variance: np.ndarray) -> Sequence[np.ndarray]:
        """Actions [B, N] drawn by obs["noise"], their log-probabilities [B, N], and values [B, N, 2].

        `mean` and `variance` [2] are those of the values, which the critic gives standardised. The dead take the
        first action that they are allowed. In a mirror, `obs` and the actions are images.
        """
        moves, obs = [], self._reorder(obs)
        for member, layers in self._members:
            alive, allowed = obs["alive"][:, member.view.slots], _allowed(member, obs)
            noise = _column(obs, "noise", member, alive.shape)
            actions, log_prob, values = actor_critic.act(
                layers, make_tiles(member, obs, alive), allowed, noise, (mean, variance), _pointer(member, obs)
            )
            moves.append((actions.reshape(alive.shape), log_prob.reshape(alive.shape), values.reshape(*alive.shape, 2)))
        return moves[0] if len(moves) == 1 else [np.concatenate(parts, axis=1) for parts in zip(*moves, strict=True)]

    def learn(self, batch: Observation, objective: Objective) -> np.ndarray:
        """The flat gradient of PPO's loss summed over agents, followed by the sums that it reports."""
        found, batch = [], {"actor_weight": batch["weight"]} | batch
        batch = self._reorder(mirror_arrays(self._mirror, batch) if self._mirror else batch)
        for member, layers in self._members:
            counted = (batch["alive"] & (batch["weight"] != 0))[:, member.view.slots]
            columns = tuple(_column(batch, key, member, counted.shape + more) for key, more in LOSS_INPUTS.items())
            seen, allowed = make_tiles(member, batch, counted), _allowed(member, batch)
            found.append(actor_critic.learn(layers, seen, allowed, columns, objective, _pointer(member, batch)))
        return np.concatenate([*(gradient for gradient, _ in found), sum(report for _, report in found)])

    def warm_up(self, obs: Observation) -> None:
        """Have `learn` compiled."""
        zeros = {key: np.zeros(obs["alive"].shape + more, np.float32) for key, more in LOSS_INPUTS.items()}
        self.learn(obs | zeros | {"actions": np.zeros(obs["alive"].shape, np.int64)}, Objective(True, *[0.0] * 5))

    def _reorder(self, obs: Observation) -> Observation:
        if not self._reordering:
            return obs
        tensors = self._reordering.read({key: torch.from_numpy(array) for key, array in obs.items()})
        return {key: tensor.numpy() for key, tensor in tensors.items()}


def _by_entity(view: ByEntity, obs: Observation, counted: np.ndarray) -> tiles.Tiles:
    own, opponents, time_left = (_floats(obs[key]) for key in (OWN, OPPONENTS, "time_left"))
    size = view.features.row_size
    if not (
        own.shape[2:] == opponents.shape[2:] == (size,) and own.shape[:1] == opponents.shape[:1] == time_left.shape
    ):
        shapes = f"[B, N, {size}], [B, M, {size}] and [B], not {own.shape}, {opponents.shape} and {time_left.shape}"
        raise ValueError(f"own, opponents and time_left must have shapes {shapes}")
    alive = np.array(_check("alive", obs["alive"], own.shape[:2]), bool, order="C")
    sight = _sight(obs, view, (*counted.shape, opponents.shape[1]), (*counted.shape, own.shape[1]))
    return tiles.by_entity(view.features)(alive, counted, (opponents, own), time_left, sight)


def _by_observer(view: ByObserver, obs: Observation, counted: np.ndarray) -> tiles.Tiles:
    parts, sides = view.select(obs), []
    own = _check(OWN, _floats(parts[OWN]), (*counted.shape, *view.shapes[OWN]))
    for side in SIDES:
        size = view.shapes.get(side, (0,))[-1]
        rows = _floats(parts[side]) if side in parts else np.zeros((*counted.shape, 0, size), np.float32)
        sides.append(_check(side, rows, (*counted.shape, rows.shape[2], size)))
    sight = _sight(obs, view, *(rows.shape[:3] for rows in sides))
    return tiles.by_observer(counted, own, tuple(sides), sight)


def _sight(obs: Observation, view: Any, *shapes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Each side's mask, which has one of `shapes`, or else an empty one."""
    masks = [_NO_SIGHT, _NO_SIGHT]
    for side, key in enumerate(SEES.values()):
        if key in obs:
            shape = shapes[side]
            mask = obs[key][:, view.slots, : shape[-1]] if isinstance(view, ByObserver) else obs[key]
            masks[side] = np.array(_check(key, mask, shape), bool, order="C")
    return tuple(masks)


def _pointer(member: Member, obs: Observation) -> tuple[int, int] | None:
    return (SIDES.index(member.points_at), member.count_options(obs)) if member.points_at else None


def _allowed(member: Member, obs: Observation) -> np.ndarray:
    if "action_mask" not in obs:
        return _NO_MASK
    mask = _check("action_mask", obs["action_mask"], (*obs["alive"].shape, member.count_options(obs)))
    return np.array(mask[:, member.view.slots], bool, order="C").reshape(-1)


def _column(arrays: Mapping[str, np.ndarray], key: str, member: Member, shape: tuple[int, ...]) -> np.ndarray:
    return _floats(_check(key, arrays[key][:, member.view.slots], shape)).reshape(-1)


def _check(name: str, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def _floats(array: np.ndarray) -> np.ndarray:
    """As the kernels read it: contiguous float32. Numba would compile anew for an array that is read-only."""
    return np.array(array, np.float32, order="C", copy=None if array.flags.writeable else True)
