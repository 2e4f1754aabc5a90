"""From a member's layers to the `Net` that the kernels read: where each one's weights and activations lie."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from torch import Tensor

from fortattack.envs.entities import SIDES
from models.fused.memory import NUM_FLAGS
from models.fused.net import ENCODERS, FROM_INPUT, FROM_STATE, KEY, NOWHERE, QUERY, Layer, Net
from models.fused.simd import LANES
from models.layers.attention import KEY_WIDTH
from models.member import Member
from models.tiling import own_columns

Gives = Literal["hidden", "actions", "values", "both"]  # "hidden" is the first hidden state
_NO_WEIGHTS = np.zeros(0, np.float32)


def body_parameters(member: Member) -> list[Tensor]:
    """Those of the layers up to the mixing one, which comes last."""
    layers = *member.encoders().values(), *member.attention().values(), member.layers["mix"]
    return [parameter for layer in layers for parameter in layer.parameters()]


def lay_out(member: Member, parameters: Sequence[Tensor], gives: Gives, most: tuple[int, int]) -> Net:
    """For agents with at most so many rows on each side. Its `weights` are to be the `parameters`, end to end."""
    table = _Table(parameters)
    attention = {SIDES.index(side): layer for side, layer in member.attention().items()}
    own = table.take(member.own_width)
    summaries = [table.take(attention[side].key.out_features if side in attention else 0) for side in range(2)]

    columns = own_columns(member)
    for name, encoder in member.encoders().items():
        table.add(encoder, columns[name].start, writes=own, relu=name == member.parts[-1])  # their outputs add up
    for side, attend in attention.items():
        table.add(attend.query, own, index=QUERY + side)
    mix, hidden = len(table.layers), table.add(member.layers["mix"], own, relu=True)
    if gives != "hidden":
        for layer in member.layers["rounds"]:
            hidden = table.add(layer, hidden, relu=True)
        if memory := member.layers.get("memory"):
            state = table.take(2 * member.width + NUM_FLAGS)
            table.add(memory.from_input, hidden, index=FROM_INPUT)
            table.add(memory.from_state, state, index=FROM_STATE)
            hidden = state + member.width

    last = len(table.layers)
    scores, num_scores, values = _add_heads(table, member, gives, hidden)
    points_at = query = NOWHERE
    if num_scores and member.points_at:
        points_at = SIDES.index(member.points_at)
        others = num_scores - attention[points_at].key.out_features
        query, num_scores = scores + others, others + most[points_at]
        scores = table.take(num_scores + 1)  # with a spare row

    added, weights = table.size, [0, 0]
    for side, attend in attention.items():
        keys = table.take(most[side] * attend.key.out_features)
        table.add(attend.key, 0, writes=keys, relu=True, index=KEY + side)
        weights[side] = table.take(most[side] * attend.key.out_features // KEY_WIDTH)
    return Net(
        weights=_NO_WEIGHTS,
        layers=np.array(table.layers, np.int64),
        mix=mix,
        last=last,
        summaries=(summaries[0], summaries[1]),
        attention=(weights[0], weights[1]),
        scores=scores,
        values=values,
        query=query,
        num_scores=num_scores,
        added=added,
        size=table.size + LANES,  # as gradients are read in whole blocks
        num_sums=table.num_sums,
        points_at=points_at,
    )


def _add_heads(table: "_Table", member: Member, gives: Gives, hidden: int) -> tuple[int, int, int]:
    """Only what it gives is worked out. Returns the row of the head's outputs, their number, and the values' row."""
    if gives == "hidden":
        return 0, 0, NOWHERE
    acts, judges = gives != "values", gives != "actions"
    last, head = member.branches()[0]
    if member.has_value_layers:
        value_last, value_head = member.branches()[1]
        scores = table.add(head, table.add(last, hidden, relu=True)) if acts else 0
        values = table.add(value_head, table.add(value_last, hidden, relu=True)) if judges else NOWHERE
        return scores, head.out_features if acts else 0, values
    options = head.out_features - 2
    outputs = range(0 if acts else options, options + 2 if judges else options)
    first = table.add(head, table.add(last, hidden, relu=True), outputs=outputs)
    return first, options if acts else 0, first + len(outputs) - 2 if judges else NOWHERE


class _Table:
    """The layers so far, and the rows of activations and of sums that they take."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        starts = itertools.accumulate((parameter.numel() for parameter in parameters), initial=0)
        self._starts = dict(zip(map(id, parameters), starts, strict=False))
        self.layers = [Layer._make([0] * len(Layer._fields))] * ENCODERS
        self.size, self.num_sums = 0, LANES

    def take(self, rows: int) -> int:
        """The first of so many new rows of activations."""
        self.size += rows
        return self.size - rows

    def add(
        self,
        linear: Any,
        reads: int,
        *,
        writes: int | None = None,
        relu: bool = False,
        index: int | None = None,
        outputs: range | None = None,
    ) -> int:
        """Add a layer, or some of its `outputs`, at an `index` or else at the end. Returns the row that it `writes`."""
        outputs, inputs = outputs or range(linear.weight.shape[0]), linear.weight.shape[1]
        writes = self.take(len(outputs)) if writes is None else writes
        weight, bias = self._starts[id(linear.weight)], self._starts[id(linear.bias)]
        starts = weight + outputs.start * inputs, bias + outputs.start
        layer = Layer(*starts, inputs, len(outputs), reads, writes, relu, self.num_sums)
        self.num_sums += -(-len(outputs) // LANES) * (inputs + 1)
        if index is None:
            self.layers.append(layer)
        else:
            self.layers[index] = layer
        return writes
