"""One set of weights, for the agents of a team that share them."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from fortattack.envs.entities import OWN, SIDES
from fortattack.envs.signals import SIGNAL
from models.architecture import Architecture
from models.layers.attention import KEY_WIDTH, MessageRound, RowAttention
from models.layers.basic import Normaliser, linear
from models.layers.maps import MapEncoder
from models.layers.memory import Memory
from models.network import Inputs
from models.views import Parts, View


class Member:
    """Adds its layers to `owner`, and looks them up there, so that a user may replace one. In the order of their use:

    - an encoder for each part that is the agent's own, whose outputs add up;
    - attention over the rows of `opponents`, and over those of `teammates`;
    - `mix`, which joins those three into a hidden state;
    - the `rounds` of messages between teammates, and the `memory`;
    - `last` and `head`, which give the action's logits. For actions that point at rows, `head` gives one query
      instead, and a row's logit is its product with that row's key;
    - `value_last` and `value_head`, which give the two values. Without them, `head` gives those too.
    """

    def __init__(self, owner: nn.Module, view: View, spec: Architecture, generator: torch.Generator | None) -> None:
        self.layers: dict[str, Any] = owner._modules
        self.view, self.signal, self.points_at = view, spec.signal, spec.points_at
        self.width, self.has_value_layers = spec.width, spec.value_layers
        shapes = view.shapes | {OWN: (view.shapes[OWN][0] + spec.signal,)}
        self.shapes = {name: shape for name, shape in shapes.items() if shape != (0,)}
        normalised = self.shapes if spec.normalise else {}
        self.layers["normalisers"] = nn.ModuleDict({name: Normaliser(shape[-1]) for name, shape in normalised.items()})
        self._add_body(spec, generator)
        self.layers["rounds"] = nn.ModuleList(_round(spec, generator) for _ in range(spec.message_rounds))
        # Stored optimisers list the weights in this order, in which a narrow network's memory comes last.
        if spec.recurrent and not spec.narrow:
            self.layers["memory"] = Memory(spec.width, generator)
        self._add_heads(spec, generator)
        if spec.recurrent and spec.narrow:
            self.layers["memory"] = Memory(spec.width, generator)

    def _add_body(self, spec: Architecture, generator: torch.Generator | None) -> None:
        """The layers from what an agent sees to its first hidden state."""
        self.sides = [side for side in SIDES if side in self.shapes and spec.pooling != "none"]
        self.parts = [name for name in self.shapes if name not in self.sides]
        width = self.own_width = KEY_WIDTH * math.ceil(spec.width / 2 / KEY_WIDTH) if spec.narrow else spec.width
        for name in self.parts:
            shape = self.shapes[name]
            if len(shape) == 3:
                self.layers[_encoder(name)] = MapEncoder(shape, width, generator)
            else:
                self.layers[_encoder(name)] = linear(math.prod(shape), width, generator)
        for side in self.sides:
            self.layers[side] = RowAttention(width, spec.heads, self.shapes[side][-1], generator)
        self.layers["mix"] = linear(width + len(self.sides) * spec.heads * KEY_WIDTH, spec.width, generator)
        if spec.groups:  # such a game may show nothing but zeros, which would leave every ReLU shut for good
            nn.init.constant_(self.layers["mix"].bias, 0.1)

    def _add_heads(self, spec: Architecture, generator: torch.Generator | None) -> None:
        outputs = sum(spec.choices) + 2 * spec.continuous
        if side := spec.points_at:
            if not (side in self.sides and self.shapes[side][0] <= outputs):
                raise ValueError(f"to point at {side}, it needs attention on them and an action for each")
            if not spec.value_layers:
                raise ValueError(f"to point at {side}, it needs value_layers")
            outputs += spec.heads * KEY_WIDTH - self.shapes[side][0]
        self.layers["last"] = linear(spec.width, spec.width, generator)
        self.layers["head"] = linear(spec.width, outputs if spec.value_layers else outputs + 2, generator, gain=0.01)
        if spec.value_layers:
            self.layers["value_last"] = linear(spec.width, spec.width, generator)
            self.layers["value_head"] = linear(spec.width, 2, generator, gain=0.01)

    def read(self, inputs: Inputs) -> tuple[Parts, Parts]:
        """What its view reads, with the team's coins after each agent's own numbers."""
        parts, visible = self.view.read(inputs)
        if self.signal:
            grid = inputs["alive"][:, self.view.slots]
            coins = torch.zeros_like(grid, dtype=torch.float32)[..., None].expand(-1, -1, self.signal)
            if SIGNAL in inputs:
                coins = coins + inputs[SIGNAL][:, None, 1 : 1 + self.signal]
            parts[OWN] = torch.cat([parts[OWN], coins], dim=-1)
        return parts, visible

    def encoders(self) -> dict[str, Any]:
        return {name: self.layers[_encoder(name)] for name in self.parts}

    def attention(self) -> dict[str, Any]:
        """The layer for each side that it attends to."""
        return {side: self.layers[side] for side in self.sides}

    def branches(self) -> list[tuple[Any, Any]]:
        """Pairs of a last layer and a head, whose outputs side by side are the logits and then the values."""
        pairs = [(self.layers["last"], self.layers["head"])]
        if self.has_value_layers:
            pairs.append((self.layers["value_last"], self.layers["value_head"]))
        return pairs

    def count_options(self, inputs: Mapping[str, Any]) -> int:
        """How many logits it gives."""
        options = self.layers["head"].out_features - (0 if self.has_value_layers else 2)
        if side := self.points_at:
            options += self.view.count_rows(inputs)[side] - self.layers[side].key.out_features
        return options


def _round(spec: Architecture, generator: torch.Generator | None) -> nn.Module:
    """An MLP passes no messages, and has a plain layer to keep the same depth."""
    if spec.pooling == "none":
        return linear(spec.width, spec.width, generator)
    return MessageRound(spec.width, spec.heads, generator)


def _encoder(part: str) -> str:
    return "encoder" if part == OWN else f"{part}_encoder"
