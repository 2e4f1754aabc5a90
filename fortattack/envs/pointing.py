"""Actions that point at a row, such as "shoot enemy j". A network scores each from its row, so any number will do."""

from dataclasses import replace
from typing import Any

from fortattack.envs.entities import SIDES
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError


def pointing(space: TeamSpace, declared: Any, team: str, what: str) -> TeamSpace:
    """`space` with what a game has `declared`: a side, or a dict of them by team. `what` names that declaration."""
    side = declared.get(team) if isinstance(declared, dict) else declared
    if side is None:
        return space
    if not (isinstance(side, str) and side in SIDES):
        raise InputError(f"{what} cannot be {side!r}: expected {' or '.join(SIDES)}, or a dict of them by team")
    (kind, *others), actions = space.kinds, space.actions
    if others or actions.shape:
        raise InputError(f"{what} needs agents of one kind, whose action is one choice among several, unlike {team}")
    rows = kind.shapes.get(side, (0,))[0]
    if not 0 < rows <= actions.choices[0]:
        found = f"{team} has {rows} rows of {side} and {actions.choices[0]} actions"
        raise InputError(f"{what} says that the last actions point at {side}, one for each row, but {found}")
    return replace(space, points_at=side)
