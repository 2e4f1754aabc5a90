"""Matches a network to a team of a game by the names of their parts, or says why they do not fit."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fortattack.envs.entities import OWN, SIDES, TEAMMATES
from fortattack.envs.spaces import CHOICES, Actions, Kind, Part, TeamSpace
from fortattack.utils.errors import InputError
from models.architecture import Architecture, Group
from models.reordering import Reordering, Source


class MisfitError(InputError):
    """A network was built for other keys or sizes than a team has. As a `start`, it could grow to fit."""


def make_group(kind: Kind, attends_to_teammates: bool) -> Group:
    """What a network reads of a kind of agent. Without attention, rows of teammates are more columns of "own"."""
    shapes, parts = dict(kind.shapes), kind.parts
    if not attends_to_teammates and TEAMMATES in shapes:
        shapes[OWN] = (shapes[OWN][0] + math.prod(shapes.pop(TEAMMATES)),)
        parts = tuple(replace(part, goes_in=OWN) if part.goes_in == TEAMMATES else part for part in parts)
    return Group(len(kind.agents), shapes, parts, kind.action_parts)


def match_parts(architecture: Architecture, space: TeamSpace) -> Reordering | None:
    """How a network that reads rows by observer must read this team's, or None if it can take them as they come."""
    groups, kinds = architecture.groups, space.kinds
    if len(groups) != len(kinds):
        raise MisfitError(f"the player knows {len(groups)} kinds of agent, and this team has {len(kinds)}")
    if architecture.state_size and space.state_size not in (0, architecture.state_size):
        raise MisfitError(
            f"the player's `state` has {architecture.state_size} numbers, and this game's has {space.state_size}"
        )
    slots = [slice(None)] if len(kinds) == 1 else space.slots
    sources = [_match_observation(architecture, *each) for each in zip(groups, kinds, slots, strict=True)]
    outputs = _match_actions(architecture, space)
    if outputs is None and all(map(_changes_nothing, sources)):
        return None
    return Reordering(tuple(sources), space.actions.choices, outputs)


def _match_observation(architecture: Architecture, group: Group, kind: Kind, slots: slice) -> Source:
    if group.agents != len(kind.agents) and not architecture.plays_any_size:
        raise MisfitError(f"the player is for {group.agents} agents like {kind.agents[0]}, not {len(kind.agents)}")
    offered = make_group(kind, attends_to_teammates=TEAMMATES in group.shapes)
    # The game's "own" has its parts end to end, and `Source` puts the rows of teammates after them.
    spans, start = [], 0
    for part, read_as in zip(kind.parts, offered.parts, strict=True):
        if part.goes_in == OWN:
            spans.append((part.name, range(start, start + part.size)))
            start += part.size
        elif read_as.goes_in == OWN:
            spans.append((part.name, range(kind.shapes[OWN][0], kind.shapes[OWN][0] + part.size)))
    maps = {key: key for key, shape in group.shapes.items() if len(shape) == 3}

    if _are_named(group.parts) and _are_named(offered.parts):
        ours, theirs = ([part for part in each.parts if part.goes_in not in SIDES] for each in (group, offered))
        _check_parts(ours, theirs)
        names, keys = [part.name for part in ours], {part.name: part.goes_in for part in theirs}
        spans.sort(key=lambda span: names.index(span[0]))
        maps = {part.goes_in: keys[part.name] for part in ours if part.goes_in in maps}
    renamed = {theirs: ours for ours, theirs in maps.items()}
    _check_shapes(architecture, group.shapes, {renamed.get(key, key): shape for key, shape in offered.shapes.items()})
    return Source(slots, kind.shapes, np.array([column for _, span in spans for column in span], np.int64), maps)


def _check_shapes(architecture: Architecture, ours: dict[str, tuple], theirs: dict[str, tuple]) -> None:
    if architecture.takes_any_rows and TEAMMATES in ours:
        theirs = {TEAMMATES: ours[TEAMMATES]} | theirs  # a team of one has no such rows
    _check_names(list(ours), list(theirs))
    for key, shape in ours.items():
        has, wanted = f"the player's `{key}` has", theirs[key]
        if len(shape) == 3 and shape != wanted:
            raise MisfitError(f"{has} the shape {list(shape)}, and this game's has {list(wanted)}")
        if shape[-1] != wanted[-1]:
            raise MisfitError(f"{has} {shape[-1]} columns, and this game's has {wanted[-1]}")
        if shape != wanted and not architecture.takes_any_rows:
            raise MisfitError(f"{has} {shape[0]} rows, and this game's has {wanted[0]}")


def _match_actions(architecture: Architecture, space: TeamSpace) -> np.ndarray | None:
    """`Reordering.outputs`."""
    ours, theirs = Actions(architecture.choices, architecture.continuous), space.actions
    if side := architecture.points_at:
        if side != space.points_at:
            raise MisfitError(f"the player's last actions point at {side}, and this game's do not")
        if not architecture.mirror:  # which lists the image of each action. Otherwise any number of rows will do
            more_rows = space.shapes[side][0] - architecture.groups[0].shapes[side][0]
            ours = Actions((ours.choices[0] + more_rows,))
    pairs = [(g.action_parts, k.action_parts) for g, k in zip(architecture.groups, space.kinds, strict=True)]
    are_named = all(_are_named(parts) for pair in pairs for parts in pair)
    if not theirs.shape or not are_named or all(own == other for own, other in pairs):
        if ours != theirs:
            raise MisfitError(f"the player's action is {_describe(ours)}, and this game's is {_describe(theirs)}")
        return None

    outputs = np.zeros((len(pairs), sum(theirs.choices) + 2 * theirs.continuous), np.int64)
    for row, (own, other) in zip(outputs, pairs, strict=True):
        _check_parts(own, other)
        sources, targets = _find_outputs(own, ours), _find_outputs(other, theirs)
        for name, places in targets.items():
            row[places] = sources[name]
    return outputs if len(pairs) == 1 else outputs.repeat([len(kind.agents) for kind in space.kinds], axis=0)


def _find_outputs(parts: Sequence[Part], team: Actions) -> dict[str, list[int]]:
    """By name, a part's places among a network's outputs: the logits of its choices, or its means and spreads."""
    found: dict[str, list[int]] = {part.name: [] for part in parts}
    choice_starts, first_mean = itertools.accumulate(team.choices, initial=0), sum(team.choices)
    for part in parts:
        if part.goes_in == CHOICES:
            starts = [next(choice_starts)]
        else:
            starts, first_mean = [first_mean, first_mean + team.continuous], first_mean + part.size
        found[part.name] += [start + offset for start in starts for offset in range(part.size)]
    return found


def _check_parts(ours: Sequence[Part], theirs: Sequence[Part]) -> None:
    """They must be the same but for their order. The several choices of one `MultiDiscrete` share a name."""
    _check_names([part.name for part in ours], [part.name for part in theirs])
    for name in dict.fromkeys(part.name for part in ours):
        own, other = ([part for part in parts if part.name == name] for parts in (ours, theirs))
        has, wanted = (" + ".join(str(part.size) for part in parts) for parts in (own, other))
        if has != wanted:
            unit = "options" if own[0].goes_in == CHOICES else "columns"
            raise MisfitError(f"the player's `{name}` has {has} {unit}, and this game's has {wanted}")
        if len({part.goes_in.rstrip("0123456789") for part in (*own, *other)}) > 1:
            raise MisfitError(f"the player's `{name}` is of another type of space than this game's")


def _check_names(ours: list[str], theirs: list[str]) -> None:
    if lost := [name for name in ours if name not in theirs]:
        raise MisfitError(f"the player has `{lost[0]}`, and this game has only {', '.join(dict.fromkeys(theirs))}")
    if gained := [name for name in theirs if name not in ours]:
        raise MisfitError(f"this game has `{gained[0]}`, which the player never had")


def _are_named(parts: Sequence[Part]) -> bool:
    """Parts without names, such as one plain Box, are matched by position."""
    return bool(parts) and all(part.name for part in parts)


def _changes_nothing(source: Source) -> bool:
    same_maps = all(ours == theirs for ours, theirs in source.maps.items())
    return same_maps and np.array_equal(source.columns, np.arange(source.shapes[OWN][0]))


def _describe(actions: Actions) -> str:
    words = [f"a choice among {options}" for options in actions.choices]
    return " and ".join([*words, f"{actions.continuous} numbers"] if actions.continuous else words)
