"""A user's body, in place of the encoders and the attention over rows. The memory and the heads are ours."""

import functools
from typing import Any

import torch
from torch import Tensor

from fortattack.envs.entities import TEAMMATES
from fortattack.utils.plugins import PluginError, make
from models.entity import EntityNetwork
from models.member import Member, Sizes
from models.network import Inputs, Output
from models.passes import PlainPass
from models.plugins.interface import attention_by_side, checked, standard_obs, standard_shapes, views_for
from models.views import Parts, View


class BodyNetwork(EntityNetwork):
    """`body(shapes, width, **network_args)` is made for each kind of agent. It counts as the first of the rounds."""

    def __init__(self, body: Any, architecture: dict[str, Any], seed: int | None) -> None:
        views = views_for(architecture)
        has_rows = any(TEAMMATES in view.shapes for view in views)
        super().__init__(
            views,
            **{name: architecture[name] for name in ("choices", "continuous", "width", "heads", "recurrent")},
            rounds=architecture["rounds"] - (not has_rows),
            pooling="attention",
            normalise=architecture.get("normalise", False),
            member=functools.partial(_BodyMember, body, architecture),
            seed=seed,
        )

    def plain(self, inputs: Inputs, attention: bool = False) -> Output:
        return self._run([_BodyPass(member, inputs) for member in self.members], inputs, attention)


class _BodyMember(Member):
    def __init__(self, body: Any, architecture: dict[str, Any], view: View, sizes: Sizes, generator: Any) -> None:
        super().__init__(view, sizes, generator)
        self.name = architecture["plugin"]
        self.body = make(body, self.name, standard_shapes(view), sizes.width, **architecture["network_args"])
        if not isinstance(self.body, torch.nn.Module):
            raise PluginError(f"{self.name} makes a {type(self.body).__name__}: expected a torch.nn.Module")

    def add_body(self, sizes: Sizes, generator: torch.Generator | None) -> None:
        self.sides, self.parts = [], []


class _BodyPass(PlainPass):
    def look(self) -> Tensor:
        member: Any = self.member
        self._obs = standard_obs(member.view, self._inputs, member.normalisers)
        given: Any = member.body(dict(self._obs))
        hidden, weights = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        self._given: Any = weights
        return self.pack(checked(hidden, (*self._alive.shape, member.last.in_features), f"the output of {member.name}"))

    def attention(self) -> Parts:
        return {} if self._given is None else attention_by_side(self._given, self._obs, str(self.member.name))
