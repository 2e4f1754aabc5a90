"""The network for every game. Each agent reads its own row and attends to rows of its opponents and its teammates."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fortattack.envs.entities import OPPONENTS, TEAMMATES
from models import tuned
from models.layers.attention import MessageRound
from models.layers.basic import seeded
from models.member import Member, Sizes
from models.mirrored import seen_in
from models.network import Inputs, Network, Output, is_traced
from models.passes import FusedPass, PlainPass
from models.views import ByObserver, View, in_sight, living_teammates


class EntityNetwork(Network):
    """A `Member` for each of `views`. The dead are not seen, and their outputs are zero.

    Attention over rows uses only what the agent itself sees. If the game gives rows of teammates, that is the first of
    the `rounds`. In every other round, teammates pass their hidden states to one another. `pooling` is "attention",
    "mean" for uniform weights, or "none" for an MLP of the same depth. With `seed=None` the weights start at zero,
    ready to be loaded.
    """

    def __init__(
        self,
        views: Sequence[View],
        choices: Sequence[int],
        continuous: int,
        *,
        width: int,
        heads: int,
        rounds: int,
        pooling: str,
        recurrent: bool,
        normalise: bool = False,
        signal: int = 0,
        points_at: str = "",
        member: Callable[..., Member] = Member,
        seed: int | None,
    ) -> None:
        super().__init__()
        self.choices, self.continuous, self.memory_size = tuple(choices), continuous, width * recurrent
        has_rows = any(TEAMMATES in view.shapes for view in views)
        # Rows that a game gives by observer are not the team's slots, over which messages go.
        self.rows_are_slots = not (has_rows and isinstance(views[0], ByObserver))
        outputs, messages = sum(choices) + 2 * continuous, max(rounds - has_rows, 0)
        sizes = Sizes(outputs, width, heads * (pooling != "none"), messages, recurrent, normalise, signal, points_at)
        generator = seeded(seed)
        self.members: Any = nn.ModuleList(member(view, sizes, generator) for view in views)
        if pooling == "mean":
            self.make_uniform(TEAMMATES)
            self.make_uniform(OPPONENTS)

    def forward(self, inputs: Inputs, attention: bool = False, only: Tensor | None = None) -> Output:
        """On the CPU kernels if they suit, and `plain` is ours. With `only` (bool [N]), other outputs go unread."""
        if is_traced() or type(self).plain is not EntityNetwork.plain or not all(map(FusedPass.suits, self.members)):
            return self.plain(inputs, attention)
        passes = [FusedPass(member, inputs, None if member.rounds else only) for member in self.members]
        return self._run(passes, inputs, attention)

    def plain(self, inputs: Inputs, attention: bool = False) -> Output:
        """In plain PyTorch: the reference, and the path of a GPU and of a traced graph."""
        return self._run([PlainPass(member, inputs) for member in self.members], inputs, attention)

    def obstacle(self) -> str:
        kind = type(self)
        if kind.forward is not EntityNetwork.forward or kind.plain is not EntityNetwork.plain or tuned.is_hooked(self):
            return super().obstacle()
        if self.memory_size:
            return "the network has memory"
        if len(self.members[0].rounds):
            return "teammates pass messages"
        if len(self.choices) != 1 or self.continuous or kind.choice is not Network.choice:
            return "an action is not one choice among several"
        if len([*self.parameters()]) != sum(len(member.layout()) for member in self.members):
            return "a weight has been added or tied"
        return next(filter(None, map(tuned.obstacle, self.members)), "")

    def make_uniform(self, side: str) -> None:
        for member in self.members:
            over_slots = member.rounds if side == TEAMMATES and self.rows_are_slots else ()
            for layer in (member.attention().get(side), *over_slots):
                getattr(layer, "make_uniform", lambda: None)()

    def samples(self, inputs: Inputs) -> list[tuple[Any, Tensor]]:
        found = []
        for member in (member for member in self.members if member.normalisers):
            seen = seen_in(self.mirror, inputs) if self.mirror else inputs
            (parts, visible), alive = member.read(seen), inputs["alive"][:, member.view.slots]
            for name, normaliser in member.normalisers.items():
                counted = visible[name] & alive[..., None] if name in visible else alive
                found.append((normaliser, parts[name][counted].flatten(0, -2)))
        return found

    def _run(self, passes: Sequence[PlainPass], inputs: Inputs, attention: bool) -> Output:
        hidden, memory = [each.look() for each in passes], None
        on_slots: list[Tensor] = []
        if self.memory_size or self.members[0].rounds:
            team = _joined([each.unpack(rows) for each, rows in zip(passes, hidden, strict=True)])
            team, on_slots = self._exchange(team, inputs)
            team, memory = self._remember(team, inputs)
            hidden = [each.pack(team[:, each.member.view.slots]) for each in passes]
        branches = zip(*(each.decide(rows) for each, rows in zip(passes, hidden, strict=True)), strict=True)
        outputs = _joined([_joined(branch, dim=2) for branch in branches], dim=0)
        # With the outputs on the first axis until now, no gradient needs transposing.
        logits, values = (part.movedim(0, -1) for part in outputs.split([len(outputs) - 2, 2]))
        if not attention:
            return Output(logits, values, memory=memory)
        on_rows = [each.attention() for each in passes]
        on_team = self._over_rows(on_rows, TEAMMATES, inputs) + on_slots * self.rows_are_slots
        sides = on_team, self._over_rows(on_rows, OPPONENTS, inputs)
        teammates, opponents = (torch.stack(rounds, dim=1) if rounds else None for rounds in sides)
        return Output(logits, values, teammates, opponents, memory)

    def _exchange(self, team: Tensor, inputs: Inputs) -> tuple[Tensor, list[Tensor]]:
        """The rounds of messages: new hidden states [B, N, width], and each round's attention [B, H, N, N]."""
        slots, attention = [member.view.slots for member in self.members], []
        for layers in zip(*(member.rounds for member in self.members), strict=True):
            if not isinstance(layers[0], MessageRound):
                team = _joined([layer(team[:, own]).relu() for layer, own in zip(layers, slots, strict=True)])
                continue
            links = living_teammates(inputs["alive"])
            links = in_sight(links, inputs, TEAMMATES) if self.rows_are_slots else links
            heard = [(*layer(team, links), own) for layer, own in zip(layers, slots, strict=True)]
            team = _joined([hidden[:, own] for hidden, _, own in heard])
            attention.append(_joined([weights[:, :, own] for _, weights, own in heard], dim=2))
        return team, attention

    def _remember(self, team: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor | None]:
        if not self.memory_size:
            return team, None
        arguments = [team, inputs["memory"], inputs["alive"], inputs.get("remembers", inputs["alive"])]
        arguments += [inputs["waiting"]] if "waiting" in inputs else []
        recalled = [member.memory(*(each[:, member.view.slots] for each in arguments)) for member in self.members]
        return _joined([hidden for hidden, _ in recalled]), _joined([memory for _, memory in recalled])

    def _over_rows(self, attention: list[dict[str, Tensor]], side: str, inputs: Inputs) -> list[Tensor]:
        """The team's weights [B, H, N, K] on a side's rows, if it has any. Kinds with fewer rows get zeros."""
        if not (found := [each[side] for each in attention if side in each]):
            return []
        grid = found[0].new_zeros(*found[0].shape[:2], inputs["alive"].shape[1], max(w.shape[-1] for w in found))
        for member, each in zip(self.members, attention, strict=True):
            if side in each:
                grid[:, :, member.view.slots, : each[side].shape[-1]] = each[side]
        return [grid]


def _joined(parts: Sequence[Tensor], dim: int = 1) -> Tensor:
    """Most teams have one member, whose part needs no copy."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim=dim)
