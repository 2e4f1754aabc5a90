"""A member's pass over its agents, in plain PyTorch or on the CPU kernels. Both give the same numbers.

A pass first `encode`s what its agents see, and at the end it `predict`s their actions and values. In between, the
network passes messages and remembers. Shapes: B games, the member's n slots, R of those B · n agents, H heads, K rows.
"""

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.entities import SIDES
from models.fused.body import Body
from models.fused.tiles import Taken
from models.layers.attention import KEY_WIDTH
from models.layout import body_parameters, lay_out
from models.member import Member
from models.network import Inputs, is_traced
from models.tiling import Tiler
from models.views import Parts


class PlainPass:
    """The reference. A CPU leaves out the dead. A GPU keeps them, as it would have to wait to learn who they are."""

    def __init__(self, member: Member, inputs: Inputs) -> None:
        self.member, self._inputs, self._alive = member, inputs, inputs["alive"][:, member.view.slots]
        self._skips_dead = self._alive.is_cpu and not is_traced() and not bool(self._alive.all())

    def encode(self) -> Tensor:
        """Hidden states [B, n, width], with zeros for the dead."""
        member, (parts, visible) = self.member, self._read()
        blank = member.layers["mix"].bias.new_zeros(self._pack(self._alive).shape[0], member.own_width)
        own = sum((encoder(_flatten_rows(parts[name])) for name, encoder in member.encoders().items()), blank).relu()
        attended = {side: attend(own, parts[side], visible[side]) for side, attend in member.attention().items()}
        self._weights = {side: weights for side, (_, weights) in attended.items()}
        joined = torch.cat([own, *(summary for summary, _ in attended.values())], dim=-1)
        return self._unpack(member.layers["mix"](joined).relu())

    def attention(self) -> Parts:
        """[B, H, n, K] by side, after `encode`."""
        return {side: self._unpack(weights).transpose(1, 2) for side, weights in self._weights.items()}

    def predict(self, hidden: Tensor) -> Tensor:
        """[B, n, width] -> the logits and then the two values [outputs, B, n], with zeros for the dead."""
        hidden = self._pack(hidden)
        outputs = [head(last(hidden).relu()) for last, head in self.member.branches()]
        if side := self.member.points_at:
            parts, visible = self._read()
            outputs[0] = self.member.attention()[side].point(outputs[0], parts[side], visible[side])
        return torch.cat([self._unpack(each).movedim(-1, 0) for each in outputs])

    def _read(self) -> tuple[Parts, Parts]:
        """The R agents' parts, normalised, and which rows they see."""
        parts, visible = ({k: self._pack(grid) for k, grid in each.items()} for each in self.member.read(self._inputs))
        for name, normalise in self.member.layers["normalisers"].items():
            parts[name] = normalise(parts[name])
        for side in visible.keys() - self.member.sides:  # an MLP can tell an unseen row only by its zeros
            parts[side] = parts[side] * visible[side][..., None]
        return parts, visible

    def _pack(self, grid: Tensor) -> Tensor:
        """[B, n, ...] -> [R, ...]"""
        return grid[self._alive] if self._skips_dead else grid.flatten(0, 1)

    def _unpack(self, rows: Tensor) -> Tensor:
        """[R, ...] -> [B, n, ...]"""
        if self._skips_dead:
            return rows.new_zeros(*self._alive.shape, *rows.shape[1:]).index_put((self._alive,), rows)
        return (rows.movedim(0, -1) * self._alive.flatten()).movedim(-1, 0).unflatten(0, self._alive.shape)


class FusedPass(PlainPass):
    """Encodes on the kernels. `only` (bool [n]) says that the other agents' outputs will not be read."""

    def __init__(self, member: Member, inputs: Inputs, only: Tensor | None = None) -> None:
        if inputs["alive"].ndim != 2:
            raise ValueError(f"alive must have shape [B, N], not {tuple(inputs['alive'].shape)}")
        super().__init__(member, inputs)
        self._obs = {key: tensor.numpy(force=True) for key, tensor in inputs.items()}
        if only is not None:
            self._alive, self._skips_dead = self._alive & only, True

    def encode(self) -> Tensor:
        member, grid, slots = self.member, self._obs["alive"].shape, self.member.view.slots
        tiler, counted = Tiler(member, self._obs), np.zeros(grid, bool)
        counted[:, slots] = self._alive.numpy()
        parameters = body_parameters(member)
        weights = np.concatenate([parameter.detach().numpy().reshape(-1) for parameter in parameters])
        net = lay_out(member, parameters, "hidden", tiler.most)._replace(weights=weights)
        heads = {side: attend.query.out_features // KEY_WIDTH for side, attend in member.attention().items()}
        rows = dict(zip(SIDES, tiler.most, strict=True))
        grids = {side: np.zeros((counted.size, heads.get(side, 0), rows[side]), np.float32) for side in SIDES}
        tiles = tiler.tiles(Taken(counted, np.arange(grid[0]), 1))
        hidden = Body.apply(net, tiles, tuple(grids.values()), *parameters)
        self._weights = {side: torch.from_numpy(grids[side]).unflatten(0, grid)[:, slots] for side in heads}
        return hidden.unflatten(0, grid)[:, slots]

    def attention(self) -> Parts:
        return {side: weights.transpose(1, 2) for side, weights in self._weights.items()}


def _flatten_rows(part: Tensor) -> Tensor:
    """Rows that nothing attends to are read end to end. A map keeps its shape."""
    return part.flatten(1) if part.ndim == 3 else part
