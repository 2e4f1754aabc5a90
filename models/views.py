"""From a team's observation to what one set of weights reads, for the two ways in which a game can give rows.

Shapes: B games, N agents, of which a view reads n, and K rows.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from fortattack.envs.entities import OPPONENTS, OWN, SEES, SIDES, TEAMMATES, Features, features_named, key_of
from fortattack.envs.spaces import Shapes, split_slots
from models.architecture import Architecture
from models.layers.attention import itself
from models.network import Inputs

Parts = dict[str, Tensor]


class View(Protocol):
    slots: slice  # of the team
    shapes: Shapes  # of one agent's parts, which may include "state"

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        """The parts [B, n, *shape], and for those that are rows, which ones each agent sees: bool [B, n, K]."""

    def count_rows(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        """K by side, from arrays or tensors."""


def make_views(architecture: Architecture) -> Sequence[View]:
    """One for each set of weights."""
    if architecture.features:
        rows = ByEntity(features_named(architecture.features), architecture.agents, architecture.opponents)
        return [SideBySide(rows) if architecture.pooling == "none" else rows]
    groups = architecture.groups
    if architecture.plays_any_size:
        return [ByObserver(architecture, groups[0].shapes, slice(None))]
    if architecture.unshared:
        sets = [(group, 1) for group in groups for _ in range(group.agents)]
    else:
        sets = [(group, group.agents) for group in groups]
    slots = split_slots(agents for _, agents in sets)
    return [ByObserver(architecture, group.shapes, own) for (group, _), own in zip(sets, slots, strict=True)]


class ByObserver:
    """The rows that the game gives to the agents in `slots`, who are of one kind and see these `shapes`."""

    def __init__(self, architecture: Architecture, shapes: Shapes, slots: slice) -> None:
        self.slots, self.shapes = slots, dict(shapes)
        # A team's arrays have room for its largest kind. Attention ignores spare rows, so it may be given them.
        self._crops: dict[str, tuple[slice, ...]] = dict.fromkeys(shapes, ())
        for name, shape in shapes.items() if len(architecture.groups) > 1 else ():
            self._crops[name] = tuple(map(slice, shape))
            if name in SIDES and architecture.takes_any_rows:
                self._crops[name] = slice(None), slice(shape[-1])
        if architecture.state_size:
            self.shapes["state"] = (architecture.state_size,)

    def select(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Its share of each array or tensor, with no copy. A team of one has no rows of teammates to give."""
        present = (name for name in self._crops if name != TEAMMATES or name in inputs)
        return {name: inputs[key_of(name)][:, self.slots, *self._crops[name]] for name in present}

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        parts, grid = self.select(inputs), inputs["alive"][:, self.slots].shape
        if TEAMMATES in self.shapes and TEAMMATES not in parts:
            parts[TEAMMATES] = parts[OWN].new_zeros(*grid, 0, self.shapes[TEAMMATES][-1])
        if "state" in self.shapes:
            parts["state"] = inputs["state"][:, None].expand(*grid, -1)
        visible = {side: (parts[side] != 0).any(-1) for side in SIDES if side in parts}
        for side, seen in visible.items():
            if SEES[side] in inputs:
                visible[side] = seen & inputs[SEES[side]][:, self.slots, : seen.shape[-1]]
        return parts, visible

    def count_rows(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        parts = self.select(inputs)
        return {side: parts[side].shape[2] if side in parts else 0 for side in SIDES}


class ByEntity:
    """A row for each entity, from which the game's `features` make a row for each pair."""

    slots = slice(None)

    def __init__(self, features: Features, agents: int, opponents: int) -> None:
        self.features, (_, own, pair) = features, features.sizes
        self.shapes: Shapes = {OWN: (own,), OPPONENTS: (opponents, pair), TEAMMATES: (agents, pair)}

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        team, rivals = self._poses(inputs[OWN]), self._poses(inputs[OPPONENTS])
        rival_lives = inputs["alive"][:, :, None] & (inputs[OPPONENTS][:, None, :, 0] != 0)
        living = {TEAMMATES: living_teammates(inputs["alive"]), OPPONENTS: rival_lives}
        visible = {side: in_sight(pairs, inputs, side) for side, pairs in living.items()}
        counts = (each.sum(-1).to(team.dtype) for each in visible.values())
        parts = {OWN: _stack(self.features.own(team.unbind(-1), inputs["time_left"][:, None], *counts))}
        for side, others in ((TEAMMATES, team), (OPPONENTS, rivals)):
            parts[side] = _stack(self.features.pair(team[:, :, None].unbind(-1), others[:, None].unbind(-1)))
        return parts, visible

    def count_rows(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        return {OPPONENTS: inputs[OPPONENTS].shape[1], TEAMMATES: inputs[OWN].shape[1]}

    def _poses(self, rows: Tensor) -> Tensor:
        """Whatever the rows of the dead hold is wiped."""
        return _stack(self.features.pose(torch.where(rows[..., :1] != 0, rows, 0).unbind(-1), torch))


class SideBySide:
    """What `ByEntity` gives, as one long "own" in the order of the slots. It fits one pair of team sizes."""

    slots = slice(None)

    def __init__(self, rows: ByEntity) -> None:
        self.rows, (own,) = rows, rows.shapes[OWN]
        self.shapes: Shapes = {OWN: (own + sum(rows.shapes[side][0] * rows.shapes[side][1] for side in SIDES),)}

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        parts, visible = self.rows.read(inputs)
        rows = ((parts[side] * seen[..., None]).flatten(2) for side, seen in visible.items())
        return {OWN: torch.cat([parts[OWN], *rows], dim=-1)}, {}

    def count_rows(self, inputs: Mapping[str, Any]) -> dict[str, int]:
        return dict.fromkeys(SIDES, 0)


def living_teammates(alive: Tensor) -> Tensor:
    """bool [B, N] -> [B, N, N]: the living have the living for teammates, but not themselves."""
    return alive[:, :, None] & alive[:, None] & ~itself(alive.shape[1], alive.device)


def in_sight(pairs: Tensor, inputs: Inputs, side: str) -> Tensor:
    """Those of `pairs` (bool [B, N, K]) that the game does not hide."""
    return pairs & inputs[SEES[side]] if SEES[side] in inputs else pairs


def _stack(features: tuple[Tensor, ...]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*features), dim=-1)
