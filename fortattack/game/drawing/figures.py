"""Agents as any game's picture shows them, with lines for whom one of them attends to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fortattack.game.drawing import marks, palette
from fortattack.game.drawing.canvas import Canvas

WIDTH, HEIGHT = 720, 588  # of the field's picture
MARGIN = 30  # pixels beyond the walls, since agents poke through them
LEAST_RADIUS = 3.0
_MOST_LINKS = 5  # of each kind: more would bury a large game in lines
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Figure:
    """An agent at one step. Places and sizes are in pixels."""

    name: str
    badge: str  # the number on its disc
    colour: str  # a key of `palette.TEAM_COLOURS`
    alive: bool
    at: complex | None = None
    radius: float = 0.0
    angle: float | None = None  # of its heading, clockwise


@dataclass(frozen=True)
class Glance:
    """One weight of an agent's attention. It is on an `agent`, or else on a row that may have a place."""

    teammate: bool
    weight: float
    agent: int | None  # among all the figures
    row: int = 0
    at: complex | None = None


class View:
    """Fits a field of any size into the picture, keeping its proportions. `half` is from its middle to a corner."""

    def __init__(self, middle: complex, half: complex) -> None:
        self.middle = middle
        self.scale = min((WIDTH / 2 - MARGIN) / half.real, (HEIGHT / 2 - MARGIN) / half.imag)

    def point(self, x: float, y: float) -> complex:
        return complex(WIDTH, HEIGHT) / 2 + self.scale * (complex(x, y) - self.middle).conjugate()

    def figure(self, x: float, y: float, radius: float) -> tuple[complex, float]:
        """Where to draw an agent, and how large. One thrown out of the picture stays in sight at its edge."""
        at, radius = self.point(x, y), max(radius * self.scale, LEAST_RADIUS)
        inset = min(radius, MARGIN)
        return complex(min(max(at.real, inset), WIDTH - inset), min(max(at.imag, inset), HEIGHT - inset)), radius


def badge_of(name: str, slot: int) -> str:
    """The number that an agent's name ends in, so that its disc reads as the game's events do."""
    number = re.search(r"\d{1,3}$", name)
    return number[0] if number else str(slot)


def draw_figures(
    canvas: Canvas, figures: Sequence[Figure], chosen: int | None = None, glances: Sequence[Glance] = ()
) -> None:
    """`glances` are those of the `chosen` figure."""
    marked = []
    if chosen is not None and figures[chosen].alive and (start := figures[chosen].at) is not None:
        marked = _marked(figures, chosen, glances)
        for glance, at, radius in marked:
            if abs(offset := start - at) > radius + figures[chosen].radius:
                marks.link(canvas, glance.teammate, at + offset / abs(offset) * (radius + 4), start, glance.weight)

    weights = {glance.agent: glance.weight for glance, _, _ in marked}
    # In a clump, those who matter most end up on top.
    for index in sorted(range(len(figures)), key=lambda i: (figures[i].alive, i == chosen, weights.get(i, 0))):
        _draw_figure(canvas, figures[index], index == chosen)
    for glance, at, radius in marked:
        marks.target(canvas, glance.teammate, at, radius + 3, glance.weight)


def _marked(figures: Sequence[Figure], chosen: int, glances: Sequence[Glance]) -> list[tuple[Glance, complex, float]]:
    """The heaviest glances on each side that have a place, with that place and the radius to mark around it."""
    placed: list[tuple[Glance, complex, float]] = []
    for glance in sorted(glances, key=lambda each: -each.weight):
        other = None if glance.agent is None else figures[glance.agent]
        at, radius = (other.at, other.radius) if other else (glance.at, figures[chosen].radius)
        is_full = sum(each.teammate == glance.teammate for each, _, _ in placed) == _MOST_LINKS
        if at is not None and glance.agent != chosen and glance.weight >= _LEAST_WEIGHT and not is_full:
            placed.append((glance, at, radius))
    return placed


def _draw_figure(canvas: Canvas, figure: Figure, is_chosen: bool) -> None:
    if (at := figure.at) is None:
        return
    if figure.alive:
        marks.living(canvas, figure.colour, at, figure.radius, figure.angle, chosen=is_chosen)
        marks.number(canvas, palette.TEAM_COLOURS[figure.colour][1], at, figure.radius, figure.badge)
    else:
        marks.dead(canvas, figure.colour, at, figure.radius)
        marks.number(canvas, palette.MUTED, at + 0.95j * figure.radius, 0.6 * figure.radius, figure.badge)
