"""One set of weights, for the agents of a team that share them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from fortattack.envs.entities import SIDES
from fortattack.envs.signals import SIGNAL
from models.layers.attention import KEY_WIDTH, MessageRound, RowAttention
from models.layers.basic import Normaliser, linear
from models.layers.maps import MapEncoder
from models.layers.memory import Memory
from models.network import Inputs
from models.views import ByEntity, ByObserver, Parts, View


@dataclass(frozen=True)
class Sizes:
    outputs: int  # of the action head
    width: int
    heads: int  # with none, rows are read as flat parts, and a round is a plain layer
    messages: int  # rounds of them
    recurrent: bool
    normalise: bool
    signal: int = 0  # how many of its team's coins follow an agent's own numbers
    points_at: str = ""  # the side whose rows the last of those outputs stand for


class Member(nn.Module):
    """Its layers, in the order in which they are used:

    - an encoder for each part that is the agent's own, whose outputs add up;
    - attention over the rows of `opponents`, and over those of `teammates`;
    - `mix`, which joins those three into a hidden state;
    - the `rounds` of messages between teammates, and the `memory`;
    - `last` and `head`, which give the action's logits and the two values. For actions that point at rows, `head`
      gives one query instead, and a row's logit is its product with that row's key.

    A game's own features are made for the task, so a narrow encoder and one head serve. Raw observations get a wide
    encoder, and a head of their own for the values. Optimisers store their state in the order of these layers.
    """

    def __init__(self, view: View, sizes: Sizes, generator: torch.Generator | None) -> None:
        super().__init__()
        self.view, width, heads = view, sizes.width, sizes.heads
        is_narrow, is_raw = isinstance(view, ByEntity), isinstance(view, ByObserver)
        self.signal, shapes = sizes.signal, dict(view.shapes)
        shapes["vector"] = (shapes.get("vector", (0,))[0] + sizes.signal,)
        self.shapes = {name: shape for name, shape in shapes.items() if shape != (0,)}
        self.normalisers = nn.ModuleDict(
            {name: Normaliser(s[-1]) for name, s in self.shapes.items() if sizes.normalise}
        )
        self.own_width = KEY_WIDTH * math.ceil(width / 2 / KEY_WIDTH) if is_narrow else width
        self.add_body(sizes, generator)
        self.rounds = nn.ModuleList(
            MessageRound(width, heads, generator) if heads else linear(width, width, generator)
            for _ in range(sizes.messages)
        )
        if not is_narrow:
            self.add_module("memory", Memory(width, generator) if sizes.recurrent else None)
        self.last = linear(width, width, generator)
        self.points_at, outputs = sizes.points_at, sizes.outputs
        if self.points_at:
            if not (is_raw and self.points_at in self.sides and self.shapes[self.points_at][0] <= outputs):
                raise ValueError(f"to point at {self.points_at}, it needs attention on them and an action for each")
            outputs += heads * KEY_WIDTH - self.shapes[self.points_at][0]
        self.head = linear(width, outputs + 2 * (not is_raw), generator, gain=0.01)
        self.add_module("value_last", linear(width, width, generator) if is_raw else None)
        self.add_module("value_head", linear(width, 2, generator, gain=0.01) if is_raw else None)
        if is_narrow:
            self.add_module("memory", Memory(width, generator) if sizes.recurrent else None)
        self.layout_as_built = self.layout()

    def layout(self) -> list[tuple[str, torch.Size]]:
        """Its weights' names and shapes, in order. One that is tied to another is left out."""
        return [(name, weight.size()) for name, weight in self.named_parameters()]

    def add_body(self, sizes: Sizes, generator: torch.Generator | None) -> None:
        """The layers from what an agent sees to its first hidden state."""
        self.sides = [side for side in SIDES if sizes.heads and side in self.shapes]
        self.parts = [name for name in self.shapes if name not in self.sides]
        for name in self.parts:
            shape, width = self.shapes[name], self.own_width
            is_map = len(shape) == 3
            self.add_module(
                _encoder(name),
                MapEncoder(shape, width, generator) if is_map else linear(math.prod(shape), width, generator),
            )
        for side in self.sides:
            self.add_module(side, RowAttention(self.own_width, sizes.heads, self.shapes[side][-1], generator))
        self.mix = linear(self.own_width + len(self.sides) * sizes.heads * KEY_WIDTH, sizes.width, generator)
        if isinstance(self.view, ByObserver):  # an observation of zeros would leave every ReLU shut for good
            nn.init.constant_(self.mix.bias, 0.1)

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        """What its view reads, with the team's coins."""
        parts, visible = self.view.read(inputs)
        if self.signal:
            grid = inputs["alive"][:, self.view.slots]
            blank = torch.zeros_like(grid, dtype=torch.float32)[..., None].expand(-1, -1, self.signal)
            coins = blank + inputs[SIGNAL][:, None, 1 : 1 + self.signal] if SIGNAL in inputs else blank
            parts["vector"] = torch.cat([parts["vector"], coins], dim=-1) if "vector" in parts else coins
        return parts, visible

    def encoders(self) -> dict[str, Any]:
        return {name: self._modules[_encoder(name)] for name in self.parts}

    def attention(self) -> dict[str, Any]:
        """The layer for each side that it attends to."""
        return {side: self._modules[side] for side in self.sides}

    def count_options(self, inputs: Mapping[str, Any]) -> int:
        """How many logits it gives."""
        options = self.head.out_features - 2 * (self.value_head is None)
        if side := self.points_at:
            options += self.view.count_rows(inputs)[side] - self.attention()[side].key.out_features  # type: ignore[attr-defined]
        return options

    def branches(self) -> list[tuple[Any, Any]]:
        """Pairs of layers, whose outputs side by side are the logits and then the values."""
        return [(self.last, self.head)] + [(self.value_last, self.value_head)] * (self.value_head is not None)


def _encoder(part: str) -> str:
    return "encoder" if part == "vector" else f"{part}_encoder"
