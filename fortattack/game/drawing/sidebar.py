"""The chosen agent's attention as bars, under headings that are the legend for the marks on the field."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from fortattack.game.drawing import marks, palette
from fortattack.game.drawing.canvas import Canvas, arc, shortened
from fortattack.game.drawing.figures import HEIGHT, Figure, Glance

WIDTH, _GAP = 256, 24
_RIGHT = WIDTH - 30
_ROWS, _ROW_HEIGHT = 6, 29


def draw_sidebar(figures: Sequence[Figure], chosen: int, status: str, glances: Sequence[Glance]) -> Image.Image:
    """`status` is a few words under the agent's name."""
    canvas, figure = Canvas(Image.new("RGB", (WIDTH, HEIGHT), palette.PAPER)), figures[chosen]
    marks.living(canvas, figure.colour, 22 + 54j, 15, None if figure.angle is None else -math.pi / 2, chosen=True)
    marks.number(canvas, palette.TEAM_COLOURS[figure.colour][1], 22 + 54j, 15, figure.badge)
    canvas.text(palette.INK, 54 + 42j, shortened(figure.name, 18, _RIGHT - 60), 18, bold=True)
    canvas.text(palette.MUTED, 54 + 64j, status, 14)

    glances = [each for each in glances if each.weight or each.agent != chosen]  # few networks attend to themselves
    if not figure.alive:
        glances = [replace(each, weight=0.0) for each in glances]
    has_lines = any(each.at is not None for each in figures)
    for teammate, top in ((True, 116j), (False, 350j)):
        _heading(canvas, teammate, top, has_lines)
        _bars(canvas, top + 38j, figures, [each for each in glances if each.teammate == teammate])
    return canvas.image


def beside(frame: np.ndarray, sidebar: Image.Image) -> np.ndarray:
    """A game's own frame, scaled to fit beside the bars."""
    picture = Image.fromarray(frame)
    resample = Image.Resampling.NEAREST if picture.height < HEIGHT / 2 else Image.Resampling.LANCZOS
    picture = ImageOps.contain(picture, (2 * HEIGHT, HEIGHT), resample)
    whole = Image.new("RGB", (picture.width + _GAP + WIDTH, HEIGHT), palette.PAPER)
    whole.paste(picture, (0, (HEIGHT - picture.height) // 2))
    whole.paste(sidebar, (picture.width + _GAP, 0))
    return np.array(whole)


def _heading(canvas: Canvas, teammate: bool, top: complex, has_lines: bool) -> None:
    canvas.text(palette.INK, top + 2, "Teammates" if teammate else "Opponents", 15, bold=True)
    canvas.box(palette.FAINT, top + 2 + 17j, _RIGHT - 2 + 1j)
    if has_lines:
        marks.link(canvas, teammate, top + _RIGHT - 23, top + _RIGHT - 77, 0.37)
        marks.target(canvas, teammate, top + _RIGHT - 11, 8, 0.3)


def _bars(canvas: Canvas, top: complex, figures: Sequence[Figure], glances: list[Glance]) -> None:
    """All if they fit, or else the heaviest and then the sum of the rest. They keep their order, so as not to jump."""
    if not glances:
        canvas.text(palette.MUTED, top + 2, "none", 14)
        return
    colour = palette.TEAMMATE if glances[0].teammate else palette.OPPONENT
    rest = sorted(glances, key=lambda each: -each.weight)[_ROWS - 1 :] if len(glances) > _ROWS else []
    for place, glance in enumerate(each for each in glances if each not in rest):
        at = top + 1j * place * _ROW_HEIGHT
        _bar(canvas, colour, at, glance.weight)
        if glance.agent is None:
            canvas.text(palette.INK, at + 2, f"row {glance.row}", 12)
        else:
            _badge(canvas, at + 14, figures[glance.agent])
    if rest:
        at = top + 1j * (_ROWS - 1) * _ROW_HEIGHT
        _bar(canvas, colour, at, sum(each.weight for each in rest))
        canvas.text(palette.MUTED, at + 2, "others", 13)


def _badge(canvas: Canvas, at: complex, figure: Figure) -> None:
    fill, text = palette.TEAM_COLOURS[figure.colour] if figure.alive else (palette.FAINT, palette.MUTED)
    canvas.polygon(fill, arc(at, 12))
    marks.number(canvas, text, at, 12, figure.badge)
    if not figure.alive:
        marks.dead(canvas, figure.colour, at + 22, 9)


def _bar(canvas: Canvas, colour: str, at: complex, weight: float) -> None:
    left, length = 50, _RIGHT - 100
    canvas.box(palette.FAINT, at + left - 6j, length + 12j, rounding=3)
    canvas.box(colour, at + left - 6j, length * min(weight, 1) + 12j, rounding=3)
    canvas.text(palette.INK if weight else palette.MUTED, at + _RIGHT, f"{weight:.0%}" if weight else "–", 14, align=1)
