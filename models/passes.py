"""A member's pass over its agents, in plain PyTorch or on the CPU kernels. Both give the same numbers.

Shapes: B games, the member's n slots, R of those B · n agents, H heads, K rows. A pass `look`s, which gives hidden
states [R, width], and later `decide`s. Between the two, the network may `unpack` them to [B, n, width] and `pack` them.
"""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from fortattack.envs.entities import SIDES
from models.fused.blocks import Decide, Look, Pairs, listed, padded
from models.fused.entities import list_living
from models.fused.simd import LANES
from models.layers.attention import RowAttention
from models.member import Member
from models.network import Inputs, is_traced
from models.views import ByEntity, Parts

_MOST_FEATURES = 512  # with more, the first layer is large enough for torch's own product to win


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
        return [self.unpack(head(last(hidden).relu())).movedim(-1, 0) for last, head in self.member.branches()]

    def parts(self) -> tuple[Parts, Parts]:
        """What the member's view reads, for the R agents."""
        parts, visible = (
            {k: self.pack(grid) for k, grid in each.items()} for each in self.member.view.read(self._inputs)
        )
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


class FusedPass:
    """On flat lists of the living and of the pairs that they see, which come from memory or from the game's features.

    `only` (bool [n]) says that the other agents' outputs will not be read.
    """

    def __init__(self, member: Member, inputs: Inputs, only: Tensor | None = None) -> None:
        self.member = member
        if isinstance(member.view, ByEntity):
            self._index, self._features, self._pairs = list_living(member.view.features, inputs, only)
            self._shape = inputs["alive"].shape
            self._rows = dict(zip(SIDES, (inputs["opponents"].shape[1], self._shape[1]), strict=True))
        else:
            parts, visible = PlainPass(member, inputs).scaled_parts()
            alive = inputs["alive"][:, member.view.slots]
            self._shape, self._index = alive.shape, np.flatnonzero(alive.numpy())
            self._features = padded(torch.cat([_flat(parts[name]) for name in member.parts], dim=-1))
            self._pairs = tuple(listed(parts[s], visible[s]) if s in member.sides else listed() for s in SIDES)
            self._rows = {side: visible[side].shape[1] for side in member.sides}

    @staticmethod
    def suits(member: Member) -> bool:
        """The kernels take float32 on a CPU, in layers as wide as a whole number of vectors, and no maps.

        They read the weights and never call the layers, so a layer that a user has replaced or hooked rules them out.
        """
        attention = [layer for each in member.attention().values() for layer in (each, *each._modules.values())]
        layers = *member.encoders().values(), *attention, member.mix, *itertools.chain(*member.branches())
        if not all(type(layer) in (nn.Linear, RowAttention) and not _is_hooked(layer) for layer in layers):
            return False
        weight, size = member.last.weight, sum(layer.in_features for layer in member.encoders().values())
        return weight.is_cpu and weight.dtype == torch.float32 and len(weight) % LANES == 0 < size <= _MOST_FEATURES

    def look(self) -> Tensor:
        member, (first, *others) = self.member, self.member.encoders().values()
        weight = torch.cat([first.weight, *(other.weight for other in others)], dim=1) if others else first.weight
        layers, attention = [_widened(weight), sum((other.bias for other in others), first.bias)], member.attention()
        for side in SIDES:
            if attend := attention.get(side):
                layers += [attend.query.weight, attend.query.bias, _widened(attend.key.weight), attend.key.bias]
            else:  # attention with no heads, which costs nothing
                layers += [torch.empty(0, member.own_width), torch.empty(0), torch.empty(0, LANES), torch.empty(0)]
        self._weights: list[np.ndarray] = []
        return Look.apply(self._features, self._pairs, self._weights, *layers, member.mix.weight, member.mix.bias)

    def attention(self) -> Parts:
        found = zip(SIDES, self._pairs, self._weights, strict=True)
        return {side: self._grid(pairs, weights, self._rows[side]) for side, pairs, weights in found if len(weights)}

    def decide(self, hidden: Tensor) -> list[Tensor]:
        return [
            Decide.apply(self._index, self._shape, hidden, last.weight, last.bias, head.weight, head.bias)
            for last, head in self.member.branches()
        ]

    def pack(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)[torch.from_numpy(self._index)]
        return nn.functional.pad(rows, (0, 0, 0, len(self._features) - len(rows)))

    def unpack(self, rows: Tensor) -> Tensor:
        grid = rows.new_zeros(self._shape.numel(), rows.shape[1])
        return grid.index_copy(0, torch.from_numpy(self._index), rows[: len(self._index)]).unflatten(0, self._shape)

    def _grid(self, pairs: Pairs, weights: np.ndarray, rows: int) -> Tensor:
        """[H, P] -> [B, H, n, K]"""
        (_, owners, targets), (games, slots) = pairs, self._shape
        grid = np.zeros((games, len(weights), slots, rows), np.float32)
        grid[self._index[owners] // slots, :, self._index[owners] % slots, targets] = weights.T
        return torch.from_numpy(grid)


def _is_hooked(layer: nn.Module) -> bool:
    return bool(layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer))


def _flat(part: Tensor) -> Tensor:
    """Rows that nothing attends to are read end to end. A map keeps its shape."""
    return part.flatten(1) if part.ndim == 3 else part


def _widened(weight: Tensor) -> Tensor:
    """To match features that are padded to whole vectors."""
    return nn.functional.pad(weight, (0, -weight.shape[1] % LANES)) if weight.shape[1] % LANES else weight
