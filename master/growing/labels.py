"""A label for each input and output of a network's layers. What has the same label in two networks means the same."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fortattack.envs.entities import OPPONENTS, OWN, SIDES, TEAMMATES, features_named
from fortattack.envs.spaces import CHOICES, NUMBERS, Kind, Part
from models.architecture import Architecture, Group
from models.layers.attention import KEY_WIDTH


class Label(NamedTuple):
    name: str  # the game's own key, where it gives one
    unit: str  # such as "column" or "option". It is empty for what only the network knows of
    place: Any


@dataclass(frozen=True)
class Labels:
    """Of one set of weights."""

    inputs: dict[str, list[Label]]  # by the key of an observation: its columns, or a map's channels
    outputs: list[Label]  # the rows of `head`
    choices: list[list[Label]]  # the options of each choice, without those that point at rows

    @property
    def shown(self) -> set[Label]:
        """Those that mean something to the game's maker."""
        return {label for label in itertools.chain(*self.inputs.values(), self.outputs) if label.unit}


def label_pair(
    old: Architecture, old_group: Group | None, new: Architecture, group: Group | None, kind: Kind | None
) -> tuple[Labels, Labels]:
    """The labels of two sets of weights, of which the second is for this `kind` of agent.

    Where only one of them has names for its parts, they go by position.
    """
    if not (old_group and group and kind):
        return _label(old, None), _label(new, None)
    old_group, group = _in_common_terms(old_group, group)
    pair = _label(old, old_group), _label(new, group)
    if old.pooling == "none" and TEAMMATES in kind.shapes:
        rows, columns = kind.shapes[TEAMMATES]
        _split_teammates(pair, rows, columns, same_team=old_group.agents == group.agents)
    return pair


def labelled(name: str, unit: str, count: int) -> list[Label]:
    return [Label(name, unit, place) for place in range(count)]


def _in_common_terms(old: Group, new: Group) -> tuple[Group, Group]:
    ours, theirs = _flat_parts(old), _flat_parts(new)
    twins = [part for part in theirs if ours and part.size == ours[0].size]
    if ours and not ours[0].name and twins and not any(part.name == "" for part in theirs):
        # A plain Box has become one key of a Dict.
        named = [replace(part, name=twins[0].name) if part is ours[0] else part for part in old.parts]
        old = Group(old.agents, old.shapes, tuple(named), old.action_parts)
    elif not (ours and theirs) or bool(ours[0].name) != bool(theirs[0].name):
        old, new = (_without_flat_parts(each) for each in (old, new))
    if not all(group.action_parts and all(part.name for part in group.action_parts) for group in (old, new)):
        old, new = (_without_action_names(each) for each in (old, new))
    return old, new


def _flat_parts(group: Group) -> list[Part]:
    return [part for part in group.parts if part.goes_in == OWN]


def _without_flat_parts(group: Group) -> Group:
    parts = tuple(part for part in group.parts if part.goes_in != OWN)
    return Group(group.agents, group.shapes, parts, group.action_parts)


def _without_action_names(group: Group) -> Group:
    return Group(group.agents, group.shapes, group.parts, tuple(replace(part, name="") for part in group.action_parts))


def _split_teammates(pair: tuple[Labels, Labels], rows: int, columns: int, same_team: bool) -> None:
    """An MLP reads its rows of teammates end to end, and stores only their total. Label them by row and column.

    In a team of the same size, a change of that total is taken for one in the rows' length, if it can be.
    """
    for labels in pair:
        found = [at for at, label in enumerate(labels.inputs[OWN]) if label.name == TEAMMATES]
        length = len(found) // rows if same_team and len(found) % rows == 0 else columns
        for index, at in enumerate(found):
            labels.inputs[OWN][at] = Label(TEAMMATES, "column", divmod(index, length))


def _label(architecture: Architecture, group: Group | None) -> Labels:
    inputs = _by_observer(group) if group else _by_entity(architecture)
    inputs[OWN] += labelled("signal", "bit", architecture.signal)
    if architecture.state_size:
        inputs["state"] = labelled("state()", "column", architecture.state_size)
    return Labels(inputs, *_outputs(architecture, group))


def _by_observer(group: Group) -> dict[str, list[Label]]:
    names = {part.goes_in: part.name for part in group.parts}
    inputs: dict[str, list[Label]] = {OWN: []}
    for part in _flat_parts(group) or [Part("", OWN, group.shapes[OWN][0])]:
        inputs[OWN] += labelled(part.name or OWN, "column", part.size)
    for key, shape in group.shapes.items():
        if key in SIDES:
            inputs[key] = labelled(key, "column", shape[-1])
        elif key != OWN:
            inputs[key] = labelled(names.get(key) or key, "channel", shape[-1])
    return inputs


def _by_entity(architecture: Architecture) -> dict[str, list[Label]]:
    _, own, pair = features_named(architecture.features).sizes
    inputs = {OWN: labelled(OWN, "column", own)}
    for side, rows in ((TEAMMATES, architecture.agents), (OPPONENTS, architecture.opponents)):
        if architecture.pooling == "none":
            inputs[OWN] += labelled(side, "column", rows * pair)
        else:
            inputs[side] = labelled(side, "column", pair)
    return inputs


def _outputs(architecture: Architecture, group: Group | None) -> tuple[list[Label], list[list[Label]]]:
    """A team's `head` has room for its largest kind of agent. What a kind leaves unused has labels that match none."""
    parts: Sequence[Part] = group.action_parts if group else ()
    if not parts:
        parts = [Part("", CHOICES, options) for options in architecture.choices]
        parts.append(Part("", NUMBERS, architecture.continuous))
    side, earlier = architecture.points_at, Counter[tuple[str, str]]()
    pointed = group.shapes[side][0] if group and side else 0
    choices, means = [], []
    for part in parts:  # the several choices of one MultiDiscrete share a name
        name, seen = part.name or "action", earlier[part.name, part.goes_in]
        if part.goes_in == CHOICES:
            choices.append([Label(name, "option", (seen, option)) for option in range(part.size - pointed)])
        else:
            means += [Label(name, "number", seen + number) for number in range(part.size)]
        earlier[part.name, part.goes_in] += 1 if part.goes_in == CHOICES else part.size

    def padded(labels: list[Label], size: int) -> list[Label]:
        return labels + [Label("unused", "", object()) for _ in range(size - len(labels))]

    outputs = []
    for options, room in itertools.zip_longest(choices, architecture.choices, fillvalue=None):
        outputs += padded(options or [], (room or 0) - pointed)
    outputs += padded(means, architecture.continuous)
    outputs += padded([Label("spread", "", mean) for mean in means], architecture.continuous)
    outputs += labelled(f"query of {side}", "", architecture.heads * KEY_WIDTH if side else 0)
    return outputs + labelled("value", "", 0 if architecture.value_layers else 2), choices
