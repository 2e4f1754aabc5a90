"""A member's pass over its agents, in plain PyTorch or on the CPU kernels. Both give the same numbers.

Shapes: B games, the member's n slots, R of those B · n agents, H heads, K rows. A pass `look`s, which gives hidden
states [R, width], and later `decide`s. Between the two, the network may `unpack` them to [B, n, width] and `pack` them.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.entities import SIDES
from models import tuned
from models.fused.body import Body
from models.fused.passes import MIX
from models.layers.attention import KEY_WIDTH
from models.member import Member
from models.network import Inputs, is_traced
from models.views import Parts


class PlainPass:
    """The reference. A CPU leaves out the dead. A GPU keeps them, as it would have to wait to learn who they are."""

    def __init__(self, member: Member, inputs: Inputs) -> None:
        self.member, self._inputs, self._alive = member, inputs, inputs["alive"][:, member.view.slots]
        self._skips = self._alive.is_cpu and not is_traced() and not bool(self._alive.all())

    def look(self) -> Tensor:
        member, (parts, visible) = self.member, self.scaled_parts()
        blank = member.mix.bias.new_zeros(self.pack(self._alive).shape[0], member.own_width)
        own = sum((encode(_flat(parts[name])) for name, encode in member.encoders().items()), blank).relu()
        attended = {side: attend(own, parts[side], visible[side]) for side, attend in member.attention().items()}
        self._weights = {side: weights for side, (_, weights) in attended.items()}
        return member.mix(torch.cat([own, *(summary for summary, _ in attended.values())], dim=-1)).relu()

    def attention(self) -> Parts:
        """[B, H, n, K] by side, after `look`."""
        return {side: self.unpack(weights).transpose(1, 2) for side, weights in self._weights.items()}

    def decide(self, hidden: Tensor) -> list[Tensor]:
        """Each branch's outputs [outputs, B, n], with zeros for the dead."""
        outputs = [head(last(hidden).relu()) for last, head in self.member.branches()]
        if side := self.member.points_at:
            parts, visible = self.scaled_parts()
            outputs[0] = self.member.attention()[side].point(outputs[0], parts[side], visible[side])
        return [self.unpack(each).movedim(-1, 0) for each in outputs]

    def parts(self) -> tuple[Parts, Parts]:
        """What the member reads, for the R agents."""
        parts, visible = ({k: self.pack(grid) for k, grid in each.items()} for each in self.member.read(self._inputs))
        return parts, visible

    def scaled_parts(self) -> tuple[Parts, Parts]:
        """Those, normalised. An MLP has no other way to tell an unseen row than by its zeros."""
        parts, visible = self.parts()
        parts |= {name: normalise(parts[name]) for name, normalise in self.member.normalisers.items()}
        return parts | {
            side: parts[side] * visible[side][..., None] for side in visible if side in self.member.parts
        }, visible

    def pack(self, grid: Tensor) -> Tensor:
        return grid[self._alive] if self._skips else grid.flatten(0, 1)

    def unpack(self, rows: Tensor) -> Tensor:
        if self._skips:
            return rows.new_zeros(*self._alive.shape, *rows.shape[1:]).index_put((self._alive,), rows)
        return (rows.movedim(0, -1) * self._alive.flatten()).movedim(-1, 0).unflatten(0, self._alive.shape)


class FusedPass(PlainPass):
    """It looks on the kernels. `only` (bool [n]) says that the other agents' outputs will not be read."""

    def __init__(self, member: Member, inputs: Inputs, only: Tensor | None = None) -> None:
        if inputs["alive"].ndim != 2:
            raise ValueError(f"alive must have shape [B, N], not {tuple(inputs['alive'].shape)}")
        super().__init__(member, inputs)
        self._obs = {key: tensor.numpy(force=True) for key, tensor in inputs.items()}
        if only is not None:
            self._alive, self._skips = self._alive & only, True

    @staticmethod
    def suits(member: Member) -> bool:
        return not tuned.obstacle(member) and member.mix.weight.is_cpu

    def look(self) -> Tensor:
        member: Any = self.member
        tiles = tuned.tiles_of(member, self._obs, self._alive.numpy())
        rows, layers = member.view.count_rows(self._obs), tuned.linear_layers(member)[: MIX + 1]
        heads = {side: attend.query.out_features // KEY_WIDTH for side, attend in member.attention().items()}
        grids = [np.zeros((self._alive.numel(), heads.get(side, 0), rows.get(side, 0)), np.float32) for side in SIDES]
        self._grids = {side: grid for side, grid in zip(SIDES, grids, strict=True) if side in heads}
        parameters = (each for layer in layers if layer is not None for each in (layer.weight, layer.bias))
        hidden = Body.apply(tuned.weights_of(member), tiles, tuple(grids), *parameters)
        return self.pack(hidden.unflatten(0, self._alive.shape))

    def attention(self) -> Parts:
        shape = self._alive.shape
        return {side: torch.from_numpy(grid).unflatten(0, shape).transpose(1, 2) for side, grid in self._grids.items()}


def _flat(part: Tensor) -> Tensor:
    """Rows that nothing attends to are read end to end. A map keeps its shape."""
    return part.flatten(1) if part.ndim == 3 else part
