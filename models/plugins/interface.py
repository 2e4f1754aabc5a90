"""What a user's network is given, and the checks on what it gives back. Shapes: B games, n agents, H heads, K rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from fortattack.envs.entities import SIDES
from fortattack.utils.plugins import PluginError
from models.network import Inputs, is_traced
from models.views import View


def standard_obs(view: View, inputs: Inputs, normalisers: Mapping[str, Any] | None = None) -> Inputs:
    """What the view's agents see, by observer, with zeros for the dead and the unseen."""
    (parts, visible), alive = view.read(inputs), inputs["alive"][:, view.slots]
    obs: Inputs = {key: inputs[key][:, view.slots] for key in ("alive", "action_mask") if key in inputs}
    for name, part in parts.items():
        shown = visible[name] & alive[..., None] if name in visible else alive
        scaled = normalisers[name](part) if normalisers and name in normalisers else part
        obs[name] = torch.where(shown[(..., *[None] * (part.ndim - shown.ndim))], scaled, 0)
    return obs


def checked(value: Any, shape: Sequence[int], what: str) -> Tensor:
    """`value`, if it is finite float32 of this shape. `what` names it and who gave it."""
    if not isinstance(value, Tensor) or value.shape != tuple(shape) or value.dtype != torch.float32:
        found = f"{value.dtype} {list(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
        raise PluginError(f"{what} is {found}: expected a float32 tensor with shape {list(shape)}")
    if value.is_cpu and not is_traced():  # a GPU would have to wait for the answer
        check_finite(value, what)
    return value


def check_finite(value: Tensor, what: str) -> None:
    if not value.isfinite().all():
        cure = "an agent may see nobody, and a softmax over no rows is NaN"
        raise PluginError(f"{what} holds NaN or infinity: expected finite numbers ({cure})")


def attention_by_side(attention: Any, obs: Inputs, name: str) -> dict[str, Tensor]:
    """[B, H, n, K] by side. A lone tensor is on the opponents, or on the teammates if those are the only rows."""
    sides = [side for side in SIDES if side in obs]
    given = attention if isinstance(attention, Mapping) else {(sides or SIDES)[0]: attention}
    found = {}
    for side, weights in given.items():
        if side not in sides:
            raise PluginError(f"{name} gives attention on {side}: expected one of the rows that it sees, {sides}")
        games, agents, rows, _ = obs[side].shape
        if isinstance(weights, Tensor) and weights.ndim == 4:
            weights = weights if weights.shape[2] == agents else weights.transpose(1, 2)
            shape = games, weights.shape[1], agents, rows
        else:
            shape = games, agents, rows  # type: ignore[assignment]
        weights = checked(weights, shape, f"the attention of {name} on {side}").reshape(games, -1, agents, rows)
        found[side] = weights * (obs[side] != 0).any(-1)[:, None]
    return found
