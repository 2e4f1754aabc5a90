"""The symbols that the field and its legends share. Positions and sizes are in pixels."""

import cmath
import math

from fortattack.game.drawing import palette
from fortattack.game.drawing.canvas import Canvas, Points, arc, dashes

NOSE = 1.42  # in radii, from an agent's centre to the tip that shows its heading
_DIAGONALS = (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)


def living(canvas: Canvas, colour: str, at: complex, radius: float, angle: float | None, chosen: bool = False) -> None:
    """A disc, with a pointed nose if it has a heading. Its pale rim keeps it apart from others in a clump."""
    if chosen:
        canvas.polygon(palette.INK, _drop(at, radius + 4.5, angle))
    canvas.polygon(palette.PAPER, _drop(at, radius + 1.3, angle))
    canvas.polygon(palette.TEAM_COLOURS[colour][0], _drop(at, radius, angle))


def dead(canvas: Canvas, colour: str, at: complex, radius: float) -> None:
    arm = 0.45 * radius
    strokes = [(at - arm * diagonal, at + arm * diagonal) for diagonal in _DIAGONALS[:2]]
    canvas.lines(palette.mix(palette.FIELD, palette.TEAM_COLOURS[colour][0], 0.7), strokes, max(radius / 4.5, 2))


def number(canvas: Canvas, colour: str, at: complex, radius: float, label: str) -> None:
    """An agent's number, as large as fits its disc, or nothing where that would be too small to read."""
    size = round(min(radius, 26) * (1.1, 0.95, 0.75)[min(len(label), 3) - 1])
    if size >= 7:
        canvas.text(colour, at, label, size, bold=True, align=0.5)


def lasers(canvas: Canvas, team: str, triangles: list[Points]) -> None:
    edges = [[*triangle, triangle[0]] for triangle in triangles]
    canvas.shapes(palette.TEAM[team], triangles, edges, fill_opacity=palette.LASER_OPACITY, line_opacity=0.6)


def link(canvas: Canvas, teammate: bool, start: complex, end: complex, weight: float) -> None:
    """Attention as a line whose width shows the weight: solid to a teammate, dashed to an opponent."""
    colour, lines = (palette.TEAMMATE, [(start, end)]) if teammate else (palette.OPPONENT, dashes(start, end))
    canvas.lines(colour, lines, width=1 + 7 * weight, opacity=min(0.45 + 1.5 * weight, 1))


def target(canvas: Canvas, teammate: bool, at: complex, radius: float, weight: float) -> None:
    """Attention around the one attended to: a ring for a teammate, a gunsight's corners for an opponent."""
    width = 1.2 + 4.5 * weight
    if teammate:
        canvas.ring(palette.TEAMMATE, at, radius, width)
        return
    inner, outer, gap = radius, radius + width, 0.45 * radius
    corner = [(gap, inner), (inner, inner), (inner, gap), (outer, gap), (outer, outer), (gap, outer)]
    canvas.shapes(palette.OPPONENT, [[at + complex(x * d.real, y * d.imag) for x, y in corner] for d in _DIAGONALS])


def _drop(at: complex, radius: float, angle: float | None) -> Points:
    if angle is None:
        return arc(at, radius)
    tangent = math.acos(1 / NOSE)
    return [at + cmath.rect(NOSE * radius, angle), *arc(at, radius, angle + tangent, angle + math.tau - tangent)]
