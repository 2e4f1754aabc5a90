"""What a game may tell of itself, for replays and for people who play it. Training reads none of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fortattack.utils.errors import InputError

DISC, POLYGON, LINE, TEXT = "disc", "polygon", "line", "text"

Colour = str | Sequence[float] | np.ndarray  # a team's name, a CSS colour, or red, green and blue from 0 to 255
Row = str | complex | None  # what a row of an observation stands for: an agent's name, a place, or nobody


@dataclass(frozen=True)
class Shape:
    """A point is the complex number x + iy."""

    kind: str
    points: tuple[complex, ...]
    colour: str
    radius: float = 0.0  # of a disc
    filled: bool = True
    opacity: float = 1.0
    text: str = ""
    label: str = ""  # its entry in the legend


@dataclass(frozen=True)
class Body:
    """An agent in a scene."""

    at: complex
    radius: float
    heading: float  # NaN if it has none
    rows: dict[str, tuple[Row, ...]]  # for "teammates" and "opponents"


class Scene:
    """One moment of one game, seen from above. `low` and `high` are the field's corners, as (x, y) with y upwards.

    Shapes are painted in the order given, then the agents, and then text. Each takes a `colour`, and may take an
    `opacity` from 0 to 1 and a `label` for the legend.
    """

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = _point(low), _point(high)
        if not (self.low.real < self.high.real and self.low.imag < self.high.imag):
            cure = "give its lower left corner, and then the upper right"
            raise InputError(f"a scene cannot run from {_shown(low)} to {_shown(high)}: {cure}")
        self.shapes: list[Shape] = []
        self.agents: dict[str, Body] = {}
        self.events: list[str] = []
        self.ending = ""  # why the episode is over. Only that of its last scene is read

    def agent(
        self,
        name: str,
        at: ArrayLike,
        radius: float,
        *,
        heading: float | None = None,
        teammates: Iterable[Any] = (),
        opponents: Iterable[Any] = (),
    ) -> None:
        """The disc that is the agent `name`, such as "red_0". A `heading` is in radians, from x towards y.

        `teammates` and `opponents` say what each of its rows stands for: an agent's name, a point, or None.
        """
        rows = {"teammates": tuple(map(_row, teammates)), "opponents": tuple(map(_row, opponents))}
        angle = math.nan if heading is None else _number(heading, "heading") % math.tau
        self.agents[str(name)] = Body(_point(at), _number(radius, "radius", least=0), angle, rows)

    def disc(self, at: ArrayLike, radius: float, colour: Colour = "grey", *, filled: bool = True, **look: Any) -> None:
        self._add(DISC, [at], colour, radius=_number(radius, "radius", least=0), filled=bool(filled), **look)

    def box(self, low: ArrayLike, high: ArrayLike, colour: Colour = "grey", **look: Any) -> None:
        first, last = _point(low), _point(high)
        self.polygon([first, complex(last.real, first.imag), last, complex(first.real, last.imag)], colour, **look)

    def polygon(self, corners: Iterable[Any], colour: Colour = "grey", *, filled: bool = True, **look: Any) -> None:
        if len(corners := list(corners)) < 3:
            raise InputError(f"a polygon in a scene has {len(corners)} corners: give three or more, or draw a line")
        self._add(POLYGON, corners, colour, filled=bool(filled), **look)

    def line(self, start: ArrayLike, end: ArrayLike, colour: Colour = "grey", **look: Any) -> None:
        self._add(LINE, [start, end], colour, filled=False, **look)

    def text(self, at: ArrayLike, text: object, colour: Colour = "black", **look: Any) -> None:
        """One line, centred on `at`."""
        self._add(TEXT, [at], colour, text=" ".join(str(text).split()), **look)

    def event(self, text: str) -> None:
        """Something that happened in the step that led to this scene, such as "red_2 tags blue_1"."""
        self.events.append(" ".join(str(text).split()))

    def _add(
        self, kind: str, points: Iterable[Any], colour: Colour, opacity: float = 1, label: str = "", **own: Any
    ) -> None:
        opacity = min(_number(opacity, "opacity", least=0), 1)
        self.shapes.append(
            Shape(kind, tuple(map(_point, points)), _colour(colour), opacity=opacity, label=str(label), **own)
        )


def checked_scene(given: Any, what: str) -> Scene:
    """`what` names the game's method."""
    if not isinstance(given, Scene):
        found = "nothing" if given is None else f"a {type(given).__name__}"
        raise InputError(f"{what} gave {found}: return a fortattack.Scene")
    return given


def _point(given: Any) -> complex:
    try:
        x, y = (given.real, given.imag) if isinstance(given, complex) else given
        if math.isfinite(x) and math.isfinite(y):
            return complex(float(x), float(y))
    except (TypeError, ValueError):
        pass
    raise InputError(f"a point in a scene cannot be {_shown(given)}: expected two finite numbers, x and y")


def _number(given: Any, name: str, least: float = -math.inf) -> float:
    try:
        if math.isfinite(given) and given >= least:
            return float(given)
    except (TypeError, ValueError):
        pass
    bound = f", {least:g} or more" if math.isfinite(least) else ""
    raise InputError(f"{name} in a scene cannot be {_shown(given)}: expected a finite number{bound}")


def _row(given: Any) -> Row:
    if given is None or isinstance(given, str):
        return given and str(given)
    return _point(given)


def _colour(given: Any) -> str:
    """Names are left for the drawing to look up, as it knows the teams."""
    if isinstance(given, str):
        return str(given)
    parts = list(given) if isinstance(given, Sequence | np.ndarray) else []
    if len(parts) != 3 or not all(isinstance(part, Real) and 0 <= float(part) <= 255 for part in parts):
        cure = "expected a team's name, a CSS colour, or red, green and blue from 0 to 255"
        raise InputError(f"a colour in a scene cannot be {_shown(given)}: {cure}")
    return "#" + "".join(f"{round(float(part)):02x}" for part in parts)


def _shown(given: Any) -> str:
    return " ".join(repr(given).split())[:60]
