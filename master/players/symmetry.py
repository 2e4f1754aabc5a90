"""Whether one player can play for every team of a game."""

from collections.abc import Sequence
from typing import Any

import torch

from fortattack.envs.arena import Arena
from fortattack.envs.entities import OPPONENTS, OWN, SIDES, TEAMMATES
from fortattack.envs.spaces import TeamSpace
from master.players.policy import NetworkPolicy


def asymmetry(arena: Arena) -> str:
    """In words, what sets the game's teams apart, or nothing if they differ in size at most."""
    if len(arena.spaces) < 2:
        return f"{', '.join(arena.spaces)} is the only team"
    return arena.roles or unlike_spaces(arena, list(arena.spaces))


def unlike_spaces(arena: Arena, teams: Sequence[str]) -> str:
    """In words, the first difference in what these teams see or do, or nothing."""
    first, *others = teams
    for other in others:
        ours, theirs = _traits(arena.spaces[first]), _traits(arena.spaces[other])
        for name in ours | theirs:
            if (own := ours.get(name, "none")) != (their := theirs.get(name, "none")):
                return f"{first} and {other} differ in {name} ({own} against {their})"
    return ""


def have_same_weights(first: NetworkPolicy, other: NetworkPolicy) -> bool:
    ours, theirs = first.network.state_dict(), other.network.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


def _traits(space: TeamSpace) -> dict[str, Any]:
    """All of a space that does not follow from the teams' sizes."""
    traits = {"their actions": space.actions, "their kinds of agent": len(space.kinds), "features": space.features}
    for index, kind in enumerate(space.kinds):
        shapes = {name: shape for name, shape in kind.shapes.items() if name != TEAMMATES}
        own: dict[str, Any] = {"own observations": shapes.pop(OWN)}
        if OPPONENTS in shapes:
            own["a row of an opponent"] = shapes.pop(OPPONENTS)[1:]
        own["the order of the keys that they see"] = [part.name for part in kind.parts if part.goes_in not in SIDES]
        own["the order of the keys of their actions"] = [*dict.fromkeys(part.name for part in kind.action_parts)]
        if len(space.kinds) > 1:
            own |= {"the number": len(kind.agents), "the actions": kind.actions}
        suffix = f" of kind {index}" * (len(space.kinds) > 1)
        traits |= {name + suffix: value for name, value in (own | shapes).items()}
    return traits
