"""The network for any game: an encoder for what each agent sees, attention between teammates, and perhaps memory."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from models.layers.attention import MessageRound, visible_teammates
from models.layers.encoders import Encoder
from models.layers.memory import Memory
from models.network import Inputs, Network, Output, linear, seeded

_INPUTS_PER_COST = 80


class GeneralNetwork(Network):
    """`groups` has an entry for each kind of agent in the team: how many `agents`, and the `shapes` of what they see.

    Each kind has weights of its own, or each agent if `unshared`; one shared kind plays a team of any size. `pooling`
    is attention, mean, or none for an MLP of the same depth. With a `state_size`, it also reads the global "state".
    """

    def __init__(
        self,
        groups: Sequence[Mapping[str, Any]],
        choices: Sequence[int] = (),
        continuous: int = 0,
        width: int = 64,
        heads: int = 2,
        rounds: int = 1,
        pooling: str = "attention",
        recurrent: bool = False,
        unshared: bool = False,
        normalise: bool = False,
        state_size: int = 0,
        seed: int | None = 0,
    ) -> None:
        super().__init__()
        groups = [{"agents": g["agents"], "shapes": {k: [*shape] for k, shape in g["shapes"].items()}} for g in groups]
        self.architecture = {
            **{"kind": "general", "groups": groups, "choices": [*choices], "continuous": continuous},
            **{"width": width, "heads": heads, "rounds": rounds, "pooling": pooling, "recurrent": recurrent},
            **{"unshared": unshared, "normalise": normalise, "state_size": state_size},
        }
        self.choices, self.continuous, self.memory_size = tuple(choices), continuous, width * recurrent
        self.cost = 1 + max(sum(map(math.prod, group["shapes"].values())) for group in groups) // _INPUTS_PER_COST
        generator = seeded(seed)
        self.members: Any = nn.ModuleList(_Member(self.architecture, generator, *place) for place in self._places())
        if pooling == "mean":
            self.make_uniform("teammates")
            self.make_uniform("opponents")

    def forward(self, inputs: Inputs, attention: bool = False) -> Output:
        encoded = [member.encode(inputs) for member in self.members]
        hidden, visible = _side_by_side([own for own, _ in encoded]), visible_teammates(inputs)
        on_team = []
        for index in range(self.architecture["rounds"]):
            heard = [member.listen(index, hidden, visible) for member in self.members]
            hidden = _side_by_side([own for own, _ in heard])
            on_team.append(_joined([weights for _, weights in heard]) if attention else None)
        decided = [member.decide(hidden, inputs) for member in self.members]
        outputs, memory = map(_side_by_side, zip(*decided, strict=True))
        on_rivals = _joined([weights for _, weights in encoded]) if attention else None
        return Output(
            outputs[..., :-2],
            outputs[..., -2:],
            None if on_team[0] is None else torch.stack([weights for weights in on_team if weights is not None], dim=1),
            None if on_rivals is None else on_rivals[:, None],
            memory if self.memory_size else None,
        )

    def make_uniform(self, side: str) -> None:
        for member in self.members:
            for layer in member.rounds if side == "teammates" else [member.encoder.opponents]:
                if hasattr(layer, "make_uniform"):
                    layer.make_uniform()

    def samples(self, inputs: Inputs) -> list[tuple[Any, Tensor]]:
        if not self.architecture["normalise"]:
            return []
        return [
            entry
            for member in self.members
            for entry in member.encoder.samples(member.parts(inputs, inputs["alive"][:, member.slots]))
        ]

    def _places(self) -> list[tuple[int, slice, slice]]:
        """For each set of weights: its kind, its slots in the team, and its columns in the kind's arrays."""
        groups, unshared = self.architecture["groups"], self.architecture["unshared"]
        if len(groups) == 1 and not unshared:
            return [(0, slice(None), slice(None))]
        places, first = [], 0
        for kind, group in enumerate(groups):
            step = 1 if unshared else group["agents"]
            for column in range(0, group["agents"], step):
                places.append((kind, slice(first + column, first + column + step), slice(column, column + step)))
            first += group["agents"]
        return places


class _Member(nn.Module):
    """The weights that play n of a team's N slots."""

    def __init__(
        self, shape: dict[str, Any], generator: torch.Generator | None, kind: int, slots: slice, columns: slice
    ) -> None:
        super().__init__()
        self.kind, self.slots, self.columns = kind, slots, columns
        width, heads = shape["width"], 0 if shape["pooling"] == "none" else shape["heads"]
        self.shapes = shape["groups"][kind]["shapes"] | (
            {"state": [shape["state_size"]]} if shape["state_size"] else {}
        )
        self.encoder = Encoder(self.shapes, width, heads, shape["normalise"], generator)
        self.rounds = nn.ModuleList(
            MessageRound(width, heads, generator) if heads else linear(width, width, generator)
            for _ in range(shape["rounds"])
        )
        self.memory = Memory(width, generator) if shape["recurrent"] else None
        self.actor = _branch(width, sum(shape["choices"]) + 2 * shape["continuous"], generator)
        self.critic = _branch(width, 2, generator)

    def parts(self, inputs: Inputs, chosen: Tensor | None) -> dict[str, Tensor]:
        """What the `chosen` (bool [B, n]) agents see, or all B · n, as rows."""
        grids = {name: inputs[f"{self.kind}/{name}"][:, self.columns] for name in self.shapes if name != "state"}
        if "state" in self.shapes:
            grids["state"] = inputs["state"][:, None].expand(*inputs["alive"][:, self.slots].shape, -1)
        return {name: grid.flatten(0, 1) if chosen is None else grid[chosen] for name, grid in grids.items()}

    def encode(self, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        """[B, n, width], and the attention on opponents [B, H, n, M]. A GPU would have to wait to skip the dead."""
        alive = inputs["alive"][:, self.slots]
        everyone = alive.is_cpu and bool(alive.all())
        chosen = alive if alive.is_cpu and not everyone else None

        def grid(rows: Tensor) -> Tensor:
            if everyone:
                return rows.unflatten(0, alive.shape)
            if chosen is not None:
                return rows.new_zeros(*alive.shape, *rows.shape[1:]).index_put((chosen,), rows)
            return (rows.movedim(0, -1) * alive.flatten()).movedim(-1, 0).unflatten(0, alive.shape)

        hidden, weights = self.encoder(
            self.parts(inputs, chosen), alive.numel() if chosen is None else int(alive.sum())
        )
        return grid(hidden), None if weights is None else grid(weights).transpose(1, 2)

    def listen(self, index: int, hidden: Tensor, visible: Tensor) -> tuple[Tensor, Tensor | None]:
        """The whole team's hidden states [B, N, width] -> [B, n, width], and the attention [B, H, n, N]."""
        layer = self.rounds[index]
        if not isinstance(layer, MessageRound):
            return layer(hidden[:, self.slots]).relu(), None
        hidden, weights = layer(hidden, visible)
        return hidden[:, self.slots], weights[:, :, self.slots]

    def decide(self, hidden: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The action head's outputs followed by two values [B, n, ...], and the new memory."""
        hidden, alive, memory = hidden[:, self.slots], inputs["alive"][:, self.slots], hidden[:, self.slots, :0]
        if self.memory:
            remembers = inputs["remembers"][:, self.slots] if "remembers" in inputs else None
            hidden, memory = self.memory(hidden, inputs["memory"][:, self.slots], alive, remembers)
        return torch.cat([self.actor(hidden), self.critic(hidden)], dim=-1) * alive[..., None], memory


def _branch(width: int, outputs: int, generator: torch.Generator | None) -> nn.Module:
    return nn.Sequential(linear(width, width, generator), nn.ReLU(), linear(width, outputs, generator, gain=0.01))


def _side_by_side(parts: Sequence[Tensor]) -> Tensor:
    """The members' [B, n, ...] as the team's [B, N, ...]. Most teams have one member, which needs no copy."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim=1)


def _joined(weights: list[Tensor | None]) -> Tensor | None:
    """The members' attention [B, H, n, others] as the team's, if all have it on the same number of others."""
    present = [part for part in weights if part is not None]
    if len(present) < len(weights) or len({part.shape[-1] for part in present}) > 1:
        return None
    return torch.cat(present, dim=2)
