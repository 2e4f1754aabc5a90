"""Between networks and the CPU kernels: what rules them out, and their arguments.

The kernels check no bounds, so inputs that do not fit must stop here.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fortattack.envs.arena import Observation
from fortattack.envs.entities import OPPONENTS, SEES, SIDES, TEAMMATES
from fortattack.envs.signals import COINS, SIGNAL, Mirror
from models.fused import actor_critic, tiles
from models.fused.actor_critic import LESSON, Objective
from models.layers.attention import RowAttention
from models.member import Member
from models.mirrored import arrays_in
from models.views import ByEntity, ByObserver
from models.watch import HOOKS

_WIDEST, _MOST_FEATURES = 256, 512  # with more, layers are large enough for torch's own products to win
_NO_LAYER = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
_NO_ROWS = np.zeros((0, 0, 0), np.float32), 0, 0, 0
_NO_SIGHT, _NO_MASK = np.zeros((0, 0, 0), bool), np.zeros(0, bool)


def linear_layers(member: Member) -> list[Any]:
    """In the kernels' order, with None for those that it lacks. `_modules` is much quicker than attributes."""
    found: Any = member._modules
    attention = (
        found[side]._modules.get(name) if side in found else None for side in SIDES for name in ("query", "key")
    )
    return [
        found["encoder"],
        *attention,
        *(found[name] for name in ("mix", "last", "head", "value_last", "value_head")),
    ]


def obstacle(member: Member) -> str:
    """In words, why the kernels cannot stand in for a member's layers. Or nothing.

    They read the weights and never call the layers, so a layer that a user has replaced or hooked rules them out.
    """
    if (
        member.parts != ["vector"]
        or "vector" not in member.view.shapes
        or not isinstance(member.view, ByEntity | ByObserver)
    ):
        return "the network reads maps, a global state, or rows without attention"
    layers = [layer for layer in (*linear_layers(member), *member.attention().values()) if layer is not None]
    if not all(type(layer) in (nn.Linear, RowAttention) and not is_hooked(layer) for layer in layers):
        return "a layer of the network has been replaced or hooked"
    weights = [each for layer in layers for each in layer._parameters.values()]
    if not all(each is not None and each.dtype == torch.float32 and each.is_contiguous() for each in weights):
        return "the weights are not plain float32"
    if member.layout() != member.layout_as_built or any(each._backward_hooks for each in weights):
        return "a weight has been resized, added, tied or hooked"
    if layers[0].in_features > _MOST_FEATURES or member.last.in_features > _WIDEST:
        return f"the network is wider than {_WIDEST}, or reads more than {_MOST_FEATURES} numbers"
    return ""


def is_hooked(layer: nn.Module) -> bool:
    return "forward" in vars(layer) or any(vars(layer)[table] for table in HOOKS)


def weights_of(member: Member) -> tuple:
    """Each layer's weight and bias, as arrays that share their memory."""
    return tuple(
        _NO_LAYER if layer is None else (layer.weight.numpy(force=True), layer.bias.numpy(force=True))
        for layer in linear_layers(member)
    )


def tiles_of(member: Member, obs: Observation, counted: np.ndarray) -> tiles.Tiles:
    """What the member's agents in `counted` (bool [B, n]) see."""
    view, counted = member.view, np.ascontiguousarray(counted)
    found = (_by_entity if isinstance(view, ByEntity) else _by_observer)(view, obs, counted)  # type: ignore[arg-type]
    if member.signal:
        coins = _check(SIGNAL, obs.get(SIGNAL, np.zeros((len(counted), COINS))), (len(counted), COINS))
        found = tiles.extended(found, _floats(coins[:, 1 : 1 + member.signal]), counted.shape[1])
    parts = {"vector": found.own} | dict(zip(SIDES, found.rows, strict=True))
    for name, normalise in member.normalisers.items():
        numbers = torch.from_numpy(parts[name]).transpose(1, 2)
        numbers.copy_(normalise(numbers))
    return found


class Kernels:
    """The tuned path on a CPU, for a network with no `obstacle`. It holds until a weight is moved."""

    def __init__(self, members: Iterable[Member], mean: Tensor, variance: Tensor, mirror: Mirror | None) -> None:
        """`mean` and `variance` [2] are those of the values, which the critic gives standardised."""
        self._members = [(member, weights_of(member)) for member in members]
        self._scale, self._mirror = (mean.numpy(), variance.numpy()), mirror

    def act(self, obs: Observation) -> Sequence[np.ndarray]:
        """Actions [B, N] drawn by obs["noise"], their log-probabilities [B, N], and values [B, N, 2].

        The dead take the first action that they are allowed. In a mirror, `obs` and the actions are images.
        """
        moves = []
        for member, layers in self._members:
            alive, allowed = obs["alive"][:, member.view.slots], _allowed(member, obs)
            noise = _column(obs, "noise", member, alive.shape)
            actions, log_prob, values = actor_critic.act(
                layers, tiles_of(member, obs, alive), allowed, noise, self._scale, _pointer(member, obs)
            )
            moves.append((actions.reshape(alive.shape), log_prob.reshape(alive.shape), values.reshape(*alive.shape, 2)))
        return moves[0] if len(moves) == 1 else [np.concatenate(parts, axis=1) for parts in zip(*moves, strict=True)]

    def learn(self, batch: Observation, objective: Objective) -> np.ndarray:
        """The flat gradient of PPO's loss summed over agents, followed by the sums that it reports."""
        found, batch = [], {"actor_weight": batch["weight"]} | batch
        batch = arrays_in(self._mirror, batch) if self._mirror else batch
        for member, layers in self._members:
            counted = (batch["alive"] & (batch["weight"] != 0))[:, member.view.slots]
            lesson = tuple(_column(batch, key, member, counted.shape + more) for key, more in LESSON.items())
            seen, allowed = tiles_of(member, batch, counted), _allowed(member, batch)
            found.append(actor_critic.learn(layers, seen, allowed, lesson, objective, _pointer(member, batch)))
        return np.concatenate([*(gradient for gradient, _ in found), sum(report for _, report in found)])

    def warm_up(self, obs: Observation) -> None:
        """Have `learn` compiled."""
        lesson = {key: np.zeros(obs["alive"].shape + more, np.float32) for key, more in LESSON.items()}
        self.learn(obs | lesson | {"actions": np.zeros(obs["alive"].shape, np.int64)}, Objective(True, *[0.0] * 5))


def _by_entity(view: ByEntity, obs: Observation, counted: np.ndarray) -> tiles.Tiles:
    own, opponents, time_left = (_floats(obs[key]) for key in ("own", OPPONENTS, "time_left"))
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
    parts, sources = {name: _floats(part) for name, part in view.arrays(obs).items()}, [_NO_ROWS, _NO_ROWS]
    own = parts["vector"]
    if OPPONENTS in parts:
        rows, size = parts[OPPONENTS].shape[2], view.shapes[OPPONENTS][1]
        _check(OPPONENTS, parts[OPPONENTS], (*counted.shape, rows, size))
        sources[0] = parts[OPPONENTS].reshape(*counted.shape, rows * size), 0, rows, size
    if TEAMMATES in view.shapes:
        span, size = view.teammates_in(own.shape[-1]), view.shapes[TEAMMATES][1]
        sources[1] = own, span.start, (span.stop - span.start) // size, size
        own = np.concatenate([own[..., : span.start], own[..., span.stop :]], axis=-1)
    _check("vector", own, (*counted.shape, *view.shapes["vector"]))
    sight = _sight(obs, view, *((*counted.shape, rows) for _, _, rows, _ in sources))
    return tiles.by_observer(counted, own, tuple(sources), sight)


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
