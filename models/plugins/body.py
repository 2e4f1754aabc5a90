"""A user's body, in place of the encoders and the attention over rows. The memory and the heads are ours."""

from typing import Any

import torch
from torch import Tensor, nn

from fortattack.utils.plugins import PluginError, make
from models.architecture import Architecture
from models.entity import EntityNetwork
from models.member import Member
from models.network import Inputs, Output
from models.passes import PlainPass
from models.plugins.interface import attention_by_side, checked, standard_obs
from models.views import Parts, View


class BodyNetwork(EntityNetwork):
    """`body(shapes, width, **network_args)` is made for each kind of agent."""

    def __init__(self, body: Any, architecture: Architecture, seed: int | None) -> None:
        vars(self)["_make_body"] = body  # our constructor already needs it, and torch takes no attribute before that
        super().__init__(architecture, seed)

    def _make_member(self, owner: nn.Module, view: View, generator: torch.Generator | None) -> Member:
        spec, name = self.architecture, self.architecture.plugin
        member = _BodyMember(owner, view, spec, generator)
        body = make(self._make_body, name, dict(view.shapes), spec.width, **spec.network_args)
        if not isinstance(body, nn.Module):
            raise PluginError(f"{name} makes a {type(body).__name__}: expected a torch.nn.Module")
        member.layers["body"] = body
        return member

    def plain(self, inputs: Inputs, attention: bool = False) -> Output:
        passes = [_BodyPass(member, inputs, self.architecture.plugin) for member in self._members]
        return self._run(passes, inputs, attention)


class _BodyMember(Member):
    def _add_body(self, spec: Architecture, generator: torch.Generator | None) -> None:
        self.sides, self.parts = [], []


class _BodyPass(PlainPass):
    def __init__(self, member: Member, inputs: Inputs, name: str) -> None:
        super().__init__(member, inputs)
        self._name, self._obs = name, standard_obs(member.view, inputs, member.layers["normalisers"])
        self._given_attention: Any = None

    def encode(self) -> Tensor:
        given: Any = self.member.layers["body"](dict(self._obs))
        hidden, self._given_attention = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        hidden = checked(hidden, (*self._alive.shape, self.member.width), f"the output of {self._name}")
        return hidden * self._alive[..., None]

    def attention(self) -> Parts:
        if self._given_attention is None:
            return {}
        return attention_by_side(self._given_attention, self._obs, self._name)
