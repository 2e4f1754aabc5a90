"""From a team's observation to the rows that a network reads, for the two ways in which a game can give them.

Shapes: B games, N agents, of which a view reads n, and K rows.
"""

from collections.abc import Mapping
from typing import Any, Protocol

import torch
from torch import Tensor

from fortattack.envs.entities import OPPONENTS, SEES, SIDES, TEAMMATES, Features
from models.layers.attention import itself
from models.network import Inputs

Parts = dict[str, Tensor]


class View(Protocol):
    slots: slice  # of the team
    shapes: dict[str, tuple[int, ...]]  # of one agent's parts: "vector", maps, "state", "teammates" and "opponents"

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        """The parts [B, n, *shape], and for those that are rows, which ones each agent sees: bool [B, n, K]."""


class ByEntity:
    """A row for each entity, from which the game's `features` make a row for each pair."""

    slots = slice(None)

    def __init__(self, features: Features) -> None:
        self.features, (_, own, pair) = features, features.sizes
        self.shapes: dict[str, tuple[int, ...]] = {"vector": (own,), OPPONENTS: (0, pair), TEAMMATES: (0, pair)}

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        team, rivals = self._poses(inputs["own"]), self._poses(inputs[OPPONENTS])
        rival_lives = inputs["alive"][:, :, None] & (inputs[OPPONENTS][:, None, :, 0] != 0)
        living = {TEAMMATES: living_teammates(inputs["alive"]), OPPONENTS: rival_lives}
        visible = {side: in_sight(pairs, inputs, side) for side, pairs in living.items()}
        counts = (each.sum(-1).to(team.dtype) for each in visible.values())
        parts = {"vector": _stacked(self.features.own(team.unbind(-1), inputs["time_left"][:, None], *counts))}
        for side, others in ((TEAMMATES, team), (OPPONENTS, rivals)):
            parts[side] = _stacked(self.features.pair(team[:, :, None].unbind(-1), others[:, None].unbind(-1)))
        return parts, visible

    def count_rows(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        return {OPPONENTS: inputs[OPPONENTS].shape[1], TEAMMATES: inputs["own"].shape[1]}

    def _poses(self, rows: Tensor) -> Tensor:
        """Whatever the rows of the dead hold is wiped."""
        return _stacked(self.features.pose(torch.where(rows[..., :1] != 0, rows, 0).unbind(-1), torch))


class SideBySide:
    """What `ByEntity` gives, as one vector in the order of the slots. It fits one pair of team sizes."""

    slots = slice(None)

    def __init__(self, features: Features, entities: int) -> None:
        self._view, (_, own, pair) = ByEntity(features), features.sizes
        self.shapes: dict[str, tuple[int, ...]] = {"vector": (own + entities * pair,)}

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        parts, visible = self._view.read(inputs)
        rows = ((parts[side] * seen[..., None]).flatten(2) for side, seen in visible.items())
        return {"vector": torch.cat([parts["vector"], *rows], dim=-1)}, {}


class ByObserver:
    """The `columns` of one kind of agent's arrays, in which a row of zeros is nobody. `group` describes that kind."""

    def __init__(self, kind: int, group: Mapping[str, Any], state_size: int, slots: slice, columns: slice) -> None:
        self.slots, self._columns = slots, columns
        self._keys = {name: f"{kind}/{name}" for name in group["shapes"]}
        self.shapes = {name: tuple(shape) for name, shape in group["shapes"].items()}
        if span := group.get(TEAMMATES):
            self._first, rows, size = span
            self.shapes |= {"vector": (self.shapes["vector"][0] - rows * size,), TEAMMATES: (rows, size)}
        if state_size:
            self.shapes["state"] = (state_size,)

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        parts = self.arrays(inputs)
        if TEAMMATES in self.shapes:
            parts["vector"], parts[TEAMMATES] = self._split(parts["vector"])
        if "state" in self.shapes:
            parts["state"] = inputs["state"][:, None].expand(*inputs["alive"][:, self.slots].shape, -1)
        visible = {side: (parts[side] != 0).any(-1) for side in SIDES if side in parts}
        for side, seen in visible.items():
            if SEES[side] in inputs:
                visible[side] = seen & inputs[SEES[side]][:, self.slots, : seen.shape[-1]]
        return parts, visible

    def arrays(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The parts as the game gives them, in which the rows of teammates lie inside "vector"."""
        return {name: inputs[key][:, self._columns] for name, key in self._keys.items()}

    def teammates_in(self, length: int) -> slice:
        """Where they lie in a vector of this length, however many there are now."""
        return slice(self._first, self._first + length - self.shapes["vector"][0])

    def count_rows(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        parts = self.arrays(inputs)
        rows = {OPPONENTS: parts[OPPONENTS].shape[2]} if OPPONENTS in parts else {}
        if TEAMMATES in self.shapes:
            rows[TEAMMATES] = (parts["vector"].shape[-1] - self.shapes["vector"][0]) // self.shapes[TEAMMATES][1]
        return rows

    def _split(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        """The agent's own numbers, and the rows of its teammates, however many there are now."""
        (own,), (_, size) = self.shapes["vector"], self.shapes[TEAMMATES]
        before, rows, after = vector.split([self._first, vector.shape[-1] - own, own - self._first], dim=-1)
        return torch.cat([before, after], dim=-1), rows.unflatten(-1, (rows.shape[-1] // size, size))


def living_teammates(alive: Tensor) -> Tensor:
    """bool [B, N] -> [B, N, N]: the living have the living for teammates, but not themselves."""
    return alive[:, :, None] & alive[:, None] & ~itself(alive.shape[1], alive.device)


def in_sight(pairs: Tensor, inputs: Inputs, side: str) -> Tensor:
    """Those of `pairs` (bool [B, N, K]) that the game does not hide."""
    return pairs & inputs[SEES[side]] if SEES[side] in inputs else pairs


def _stacked(features: tuple[Tensor, ...]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*features), dim=-1)
