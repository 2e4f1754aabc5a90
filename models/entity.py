"""The network for every game. Each agent reads its own row and attends to rows of its opponents and its teammates."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from fortattack.envs.entities import OPPONENTS, TEAMMATES
from fortattack.envs.signals import COINS
from fortattack.game.features import FEATURES
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from models.architecture import Architecture
from models.layers.attention import MessageRound
from models.layers.basic import Normaliser, seeded
from models.member import Member
from models.mirrored import mirror_inputs
from models.network import Inputs, Network, Output
from models.passes import FusedPass, PlainPass
from models.route import allow_kernels, can_use_kernels
from models.views import View, in_sight, living_teammates, make_views

_INPUTS_PER_COST = 80


class EntityNetwork(Network):
    """Has a `Member` for each set of weights. The dead are not seen, and their outputs are zero.

    With `seed=None` the weights start at zero, ready to be loaded.
    """

    def __init__(self, architecture: Architecture, seed: int | None = 0) -> None:
        super().__init__()
        check_count("signal", architecture.signal, least=0, most=COINS - 1)
        if architecture.features and architecture.unshared:
            raise InputError(f"{type(self).__name__} plays the whole team in this game: drop --unshared")
        self.architecture, self.choices, self.continuous = architecture, architecture.choices, architecture.continuous
        self.memory_size = architecture.width if architecture.recurrent else 0
        # Rows that a game gives by observer are not the team's slots, over which messages go.
        self._rows_are_slots = not (architecture.groups and architecture.has_rows_of_teammates)
        views, generator = make_views(architecture), seeded(seed)
        owners: Any = [self]
        if architecture.groups or architecture.plugin:  # kinds of agent may differ, so each has a module of its own
            owners = self.members = nn.ModuleList(nn.Module() for _ in views)
        if architecture.groups:
            inputs = max(sum(map(math.prod, group.shapes.values())) for group in architecture.groups)
            self.cost = 1 + inputs // _INPUTS_PER_COST
        self._members = [self._make_member(*pair, generator) for pair in zip(owners, views, strict=True)]
        if architecture.pooling == "mean":
            self.make_uniform(TEAMMATES)
            self.make_uniform(OPPONENTS)
        allow_kernels(self, EntityNetwork, self._members)

    def _make_member(self, owner: nn.Module, view: View, generator: torch.Generator | None) -> Member:
        return Member(owner, view, self.architecture, generator)

    def forward(self, inputs: Inputs, attention: bool = False, only: Tensor | None = None) -> Output:
        """As `plain`, but on the CPU kernels where it can be. With `only` (bool [N]), other outputs go unread."""
        if not can_use_kernels(self, inputs):
            return self.plain(inputs, attention)
        needed = None if self._members[0].layers["rounds"] else only
        return self._run([FusedPass(member, inputs, needed) for member in self._members], inputs, attention)

    def plain(self, inputs: Inputs, attention: bool = False) -> Output:
        """In plain PyTorch: the reference, and the path of a GPU and of a traced graph."""
        return self._run([PlainPass(member, inputs) for member in self._members], inputs, attention)

    def make_uniform(self, side: str) -> None:
        for member in self._members:
            layers: list[Any] = [member.attention().get(side)]
            if side == TEAMMATES and self._rows_are_slots:
                layers += member.layers["rounds"]
            for layer in layers:
                if hasattr(layer, "make_uniform"):  # an MLP's layers do not, and a user's need not
                    layer.make_uniform()

    def samples(self, inputs: Inputs) -> list[tuple[Normaliser, Tensor]]:
        if not any(member.layers["normalisers"] for member in self._members):
            return []
        found = []
        if self.mirror:
            inputs = mirror_inputs(self.mirror, inputs)
        if self.reordering:
            inputs = self.reordering.read(inputs)
        for member in self._members:
            (parts, visible), alive = member.read(inputs), inputs["alive"][:, member.view.slots]
            for name, normaliser in member.layers["normalisers"].items():
                counted = visible[name] & alive[..., None] if name in visible else alive
                found.append((normaliser, parts[name][counted].flatten(0, -2)))
        return found

    def _run(self, passes: Sequence[PlainPass], inputs: Inputs, attention: bool) -> Output:
        hidden = _join([each.encode() for each in passes])  # [B, N, width]
        hidden, on_slots = self._pass_messages(hidden, inputs)
        hidden, memory = self._remember(hidden, inputs)
        outputs = _join([each.predict(hidden[:, each.member.view.slots]) for each in passes], dim=2)
        # With the outputs on the first axis until now, no gradient needs transposing.
        logits, values = outputs[:-2].movedim(0, -1), outputs[-2:].movedim(0, -1)
        if not attention:
            return Output(logits, values, memory=memory, hidden=hidden)

        on_rows = [each.attention() for each in passes]
        on_team, on_opponents = (self._join_attention(on_rows, side, inputs) for side in (TEAMMATES, OPPONENTS))
        if self._rows_are_slots:
            on_team += on_slots
        teammates, opponents = (torch.stack(rounds, dim=1) if rounds else None for rounds in (on_team, on_opponents))
        return Output(logits, values, teammates, opponents, memory, hidden)

    def _pass_messages(self, hidden: Tensor, inputs: Inputs) -> tuple[Tensor, list[Tensor]]:
        """New hidden states [B, N, width], and each round's attention [B, H, N, N]."""
        slots, attention = [member.view.slots for member in self._members], []
        for layers in zip(*(member.layers["rounds"] for member in self._members), strict=True):
            if not isinstance(layers[0], MessageRound):
                hidden = _join([layer(hidden[:, own]).relu() for layer, own in zip(layers, slots, strict=True)])
                continue
            links = living_teammates(inputs["alive"])
            if self._rows_are_slots:
                links = in_sight(links, inputs, TEAMMATES)
            heard = [(layer(hidden, links), own) for layer, own in zip(layers, slots, strict=True)]
            hidden = _join([new[:, own] for (new, _), own in heard])
            attention.append(_join([weights[:, :, own] for (_, weights), own in heard], dim=2))
        return hidden, attention

    def _remember(self, hidden: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """New hidden states [B, N, width], and the memory after the last step."""
        if not self.memory_size:
            return hidden, None
        arguments = [hidden, inputs["memory"], inputs["alive"], inputs.get("remembers", inputs["alive"])]
        if "waiting" in inputs:
            arguments.append(inputs["waiting"])
        recalled = [m.layers["memory"](*(each[:, m.view.slots] for each in arguments)) for m in self._members]
        return _join([new for new, _ in recalled]), _join([memory for _, memory in recalled])

    def _join_attention(self, attention: list[dict[str, Tensor]], side: str, inputs: Inputs) -> list[Tensor]:
        """The team's weights [B, H, N, K] on a side's rows, if it has any. Kinds with fewer rows get zeros."""
        if not (found := [each[side] for each in attention if side in each]):
            return []
        grid = found[0].new_zeros(*found[0].shape[:2], inputs["alive"].shape[1], max(w.shape[-1] for w in found))
        for member, each in zip(self._members, attention, strict=True):
            if side in each:
                grid[:, :, member.view.slots, : each[side].shape[-1]] = each[side]
        return [grid]


class TeamNetwork(EntityNetwork):
    """The network for a game that gives rows by entity, as FortAttack does. `options` are fields of `Architecture`."""

    def __init__(self, width: int = 64, heads: int = 2, rounds: int = 1, seed: int | None = 0, **options: Any) -> None:
        options = {"features": FEATURES.name, "narrow": True, "value_layers": False} | options
        super().__init__(_architecture(width=width, heads=heads, rounds=rounds, **options), seed)


class GeneralNetwork(EntityNetwork):
    """The network for a game that gives rows by observer. `groups` has a `Group`, or a dict of one, for each kind."""

    def __init__(
        self, groups: Sequence[Any], choices: Sequence[int] = (), seed: int | None = 0, **options: Any
    ) -> None:
        super().__init__(_architecture(groups=groups, choices=choices, **options), seed)


def _architecture(**fields: Any) -> Architecture:
    if unknown := fields.keys() - set(Architecture.__struct_fields__):
        raise TypeError(f"a network has no argument named {min(unknown)}")
    return msgspec.convert(msgspec.to_builtins(fields, enc_hook=lambda number: number.tolist()), Architecture)


def _join(parts: Sequence[Tensor], dim: int = 1) -> Tensor:
    """Most teams have one member, whose part needs no copy."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim=dim)
