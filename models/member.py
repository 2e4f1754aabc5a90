"""One set of weights, for the agents of a team that share them."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from fortattack.envs.entities import SIDES
from models.layers.attention import KEY_WIDTH, MessageRound, RowAttention
from models.layers.basic import Normaliser, linear
from models.layers.maps import MapEncoder
from models.layers.memory import Memory
from models.views import ByEntity, ByObserver, View


@dataclass(frozen=True)
class Sizes:
    outputs: int  # of the action head
    width: int
    heads: int  # with none, rows are read as flat parts, and a round is a plain layer
    messages: int  # rounds of them
    recurrent: bool
    normalise: bool


class Member(nn.Module):
    """Its layers, in the order in which they are used:

    - an encoder for each part that is the agent's own, whose outputs add up;
    - attention over the rows of `opponents`, and over those of `teammates`;
    - `mix`, which joins those three into a hidden state;
    - the `rounds` of messages between teammates, and the `memory`;
    - `last` and `head`, which give the action's logits and the two values.

    A game's own features are made for the task, so a narrow encoder and one head serve. Raw observations get a wide
    encoder, and a head of their own for the values. Optimisers store their state in the order of these layers.
    """

    def __init__(self, view: View, sizes: Sizes, generator: torch.Generator | None) -> None:
        super().__init__()
        self.view, width, heads = view, sizes.width, sizes.heads
        is_narrow, is_raw = isinstance(view, ByEntity), isinstance(view, ByObserver)
        self.own_width = KEY_WIDTH * math.ceil(width / 2 / KEY_WIDTH) if is_narrow else width
        self.sides = [side for side in SIDES if heads and side in view.shapes]
        shapes = {name: shape for name, shape in view.shapes.items() if shape != (0,)}
        self.normalisers = nn.ModuleDict({name: Normaliser(s[-1]) for name, s in shapes.items() if sizes.normalise})
        self.parts = [name for name in shapes if name not in self.sides]
        for name in self.parts:
            shape = shapes[name]
            make: Any = MapEncoder if len(shape) == 3 else linear
            self.add_module(
                _encoder(name), make(shape if len(shape) == 3 else math.prod(shape), self.own_width, generator)
            )
        for side in self.sides:
            self.add_module(side, RowAttention(self.own_width, heads, shapes[side][-1], generator))
        self.mix = linear(self.own_width + len(self.sides) * heads * KEY_WIDTH, width, generator)
        nn.init.constant_(self.mix.bias, 0.1 * is_raw)  # or an observation of zeros would shut every ReLU for good
        self.rounds = nn.ModuleList(
            MessageRound(width, heads, generator) if heads else linear(width, width, generator)
            for _ in range(sizes.messages)
        )
        if not is_narrow:
            self.add_module("memory", Memory(width, generator) if sizes.recurrent else None)
        self.last = linear(width, width, generator)
        self.head = linear(width, sizes.outputs + 2 * (not is_raw), generator, gain=0.01)
        self.add_module("value_last", linear(width, width, generator) if is_raw else None)
        self.add_module("value_head", linear(width, 2, generator, gain=0.01) if is_raw else None)
        if is_narrow:
            self.add_module("memory", Memory(width, generator) if sizes.recurrent else None)

    def encoders(self) -> dict[str, Any]:
        return {name: self._modules[_encoder(name)] for name in self.parts}

    def attention(self) -> dict[str, Any]:
        """The layer for each side that it attends to."""
        return {side: self._modules[side] for side in self.sides}

    def branches(self) -> list[tuple[Any, Any]]:
        """Pairs of layers, whose outputs side by side are the logits and then the values."""
        return [(self.last, self.head)] + [(self.value_last, self.value_head)] * (self.value_head is not None)


def _encoder(part: str) -> str:
    return "encoder" if part == "vector" else f"{part}_encoder"
