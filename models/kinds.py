"""The ways to set `EntityNetwork` up for a game. A checkpoint names one as its `kind`, with its arguments."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from fortattack.envs.entities import TEAMMATES, features_named
from fortattack.envs.signals import COINS
from fortattack.game.features import FEATURES
from fortattack.utils.settings import check_count
from models.entity import EntityNetwork
from models.network import NUM_ACTIONS
from models.views import ByEntity, ByObserver, SideBySide

_INPUTS_PER_COST = 80
# From the names that weights had in format version 1.
_RENAMED = {
    r"(members\.\d+)\.encoder\.parts\.vector\.1\.": r"\1.encoder.",
    r"(members\.\d+)\.encoder\.parts\.(\w+)\.(1\.)?": r"\1.\2_encoder.",
    r"(members\.\d+)\.encoder\.(normalisers|opponents|mix)\.": r"\1.\2.",
    r"(members\.\d+)\.actor\.0\.": r"\1.last.",
    r"(members\.\d+)\.actor\.2\.": r"\1.head.",
    r"(members\.\d+)\.critic\.0\.": r"\1.value_last.",
    r"(members\.\d+)\.critic\.2\.": r"\1.value_head.",
    r"\blayers\.(\d+)\.": lambda found: {"0": "encoder.", "1": "mix."}.get(found[1], f"rounds.{int(found[1]) - 2}."),
}


class GeneralNetwork(EntityNetwork):
    """For a game that gives rows by observer. `groups` describes each `Kind` of agent in the team.

    A group has how many `agents`, the `shapes` of what they see, and perhaps where their `teammates` lie. Each kind has
    weights of its own, or each agent if `unshared`; one shared kind plays a team of any size. With a `state_size`, it
    also reads the global "state". `points_at` is as in a `TeamSpace`.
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
        signal: int = 0,
        points_at: str = "",
    ) -> None:
        groups = [
            {"agents": group["agents"], "shapes": {name: [*shape] for name, shape in group["shapes"].items()}}
            | ({TEAMMATES: [*group[TEAMMATES]]} if group.get(TEAMMATES) and pooling != "none" else {})
            for group in groups
        ]
        shape: dict[str, Any] = {"width": width, "heads": heads, "rounds": rounds, "pooling": pooling}
        shape |= {"recurrent": recurrent, "normalise": normalise, "choices": [*choices], "continuous": continuous}
        shape |= _signal(signal) | ({"points_at": points_at} if points_at else {})
        super().__init__(views_of(groups, unshared, state_size), **shape, seed=seed)
        self.architecture = {
            "kind": "general",
            "groups": groups,
            **shape,
            "unshared": unshared,
            "state_size": state_size,
        }
        self.cost = 1 + max(sum(map(math.prod, group["shapes"].values())) for group in groups) // _INPUTS_PER_COST
        self.register_load_state_dict_pre_hook(_take_old_names)


class TeamNetwork(EntityNetwork):
    """For a game that gives rows by entity, with the `features` of that name. By default that is FortAttack."""

    def __init__(
        self,
        width: int = 64,
        heads: int = 2,
        rounds: int = 1,
        seed: int | None = 0,
        *,
        pooling: str = "attention",
        recurrent: bool = False,
        features: str = FEATURES.name,
        choices: Sequence[int] = (NUM_ACTIONS,),
        continuous: int = 0,
        signal: int = 0,
    ) -> None:
        shape: dict[str, Any] = {"width": width, "heads": heads, "rounds": rounds, "pooling": pooling}
        shape |= {"recurrent": recurrent, "choices": [*choices], "continuous": continuous} | _signal(signal)
        super().__init__([ByEntity(features_named(features))], **shape, seed=seed)
        self.architecture = {"kind": "team", "features": features, **shape}
        _adopt_layers(self)


class FlatNetwork(EntityNetwork):
    """An MLP on the same features as `TeamNetwork`, so it plays only `agents` against `opponents`."""

    def __init__(
        self,
        agents: int,
        opponents: int,
        width: int = 64,
        rounds: int = 1,
        recurrent: bool = False,
        seed: int | None = 0,
        features: str = FEATURES.name,
        choices: Sequence[int] = (NUM_ACTIONS,),
        continuous: int = 0,
        signal: int = 0,
    ) -> None:
        shape: dict[str, Any] = {
            "width": width,
            "recurrent": recurrent,
            "choices": [*choices],
            "continuous": continuous,
        } | _signal(signal)
        view = SideBySide(features_named(features), agents + opponents)
        super().__init__([view], heads=0, rounds=rounds - 1, pooling="none", **shape, seed=seed)
        sizes = {"agents": agents, "opponents": opponents, "rounds": rounds}
        self.architecture = {"kind": "flat", "features": features, **sizes, **shape}
        _adopt_layers(self)
        self.register_load_state_dict_pre_hook(_take_old_names)


def _signal(signal: int) -> dict[str, int]:
    """An architecture names it only if there is one."""
    return {"signal": check_count("signal", signal, most=COINS - 1)} if signal else {}


def current_name(name: str) -> str:
    """What a weight of format version 1 is called now."""
    for old, new in _RENAMED.items():
        name = re.sub(old, new, name)  # type: ignore[call-overload]
    return name


def _take_old_names(network: EntityNetwork, weights: dict[str, Any], *_: Any) -> None:
    for name in list(weights):
        weights[current_name(name)] = weights.pop(name)


def _adopt_layers(network: EntityNetwork) -> None:
    """Make a lone member's layers the network's own, so that `network.head` is one, and is saved by that name."""
    (member,) = network._modules.pop("members") or ()  # type: ignore[misc]
    network._modules, network.members = member._modules, [member]


def views_of(groups: Sequence[Mapping[str, Any]], unshared: bool, state_size: int) -> list[ByObserver]:
    return [ByObserver(kind, groups[kind], state_size, *place) for kind, *place in _places(groups, unshared)]


def _places(groups: Sequence[Mapping[str, Any]], unshared: bool) -> list[tuple[int, slice, slice]]:
    """For each set of weights: its kind, its slots in the team, and its columns in the kind's arrays."""
    if len(groups) == 1 and not unshared:
        return [(0, slice(None), slice(None))]
    places, first = [], 0
    for kind, group in enumerate(groups):
        step = 1 if unshared else group["agents"]
        for column in range(0, group["agents"], step):
            places.append((kind, slice(first + column, first + column + step), slice(column, column + step)))
        first += group["agents"]
    return places
