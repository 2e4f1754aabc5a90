"""The chosen agent's attention as bars, under headings that are the legend for the marks on the field."""

import math

import numpy as np
from PIL import Image

from fortattack.game.drawing import marks, palette
from fortattack.game.drawing.canvas import Canvas, arc
from fortattack.game.drawing.focus import Focus, ranked
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS

WIDTH = 256
_RIGHT = WIDTH - 30
_ROWS, _ROW_HEIGHT = 6, 29


def draw_sidebar(state: np.ndarray, num_guards: int, focus: Focus, over: bool, height: int) -> Image.Image:
    canvas, alive = Canvas(Image.new("RGB", (WIDTH, height), palette.PAPER)), state[:, ALIVE] != 0
    teammates, opponents = ranked(focus, num_guards, len(state))
    own, other = (GUARDS, ATTACKERS) if focus.agent < num_guards else (ATTACKERS, GUARDS)
    if teammates[focus.agent] == 0:  # most networks do not attend to themselves
        del teammates[focus.agent]

    marks.living(canvas, own, 22 + 54j, 15, -math.pi / 2, chosen=True)
    marks.number(canvas, palette.ON_TEAM[own], 22 + 54j, 15, focus.agent)
    canvas.text(palette.INK, 54 + 42j, f"{own[:-1].capitalize()} {focus.agent}", 18, bold=True)
    status = "is dead" if not alive[focus.agent] else "survived" if over else "attends to"
    canvas.text(palette.MUTED, 54 + 64j, status, 14)

    for teammate, team, weights, top in ((True, own, teammates, 116j), (False, other, opponents, 350j)):
        _heading(canvas, teammate, top)
        colour = palette.TEAMMATE if teammate else palette.OPPONENT
        rows = _rows(weights if alive[focus.agent] else dict.fromkeys(weights, 0.0))
        if not rows:
            canvas.text(palette.MUTED, top + 2 + 38j, "none", 14)
        for row, (agent, weight) in enumerate(rows):
            at = top + 1j * (38 + row * _ROW_HEIGHT)
            if agent is None:
                canvas.text(palette.MUTED, at + 2, "others", 13)
            else:
                _badge(canvas, team, at + 14, agent, alive[agent])
            _bar(canvas, colour, at, weight)
    return canvas.image


def _rows(weights: dict[int, float]) -> list[tuple[int | None, float]]:
    """Everyone if they fit, or else the heaviest and then the sum of the rest. Index order keeps bars from jumping."""
    heaviest = list(weights.items())
    if len(heaviest) <= _ROWS:
        return [*sorted(heaviest)]
    return [*sorted(heaviest[: _ROWS - 1]), (None, sum(weight for _, weight in heaviest[_ROWS - 1 :]))]


def _heading(canvas: Canvas, teammate: bool, at: complex) -> None:
    canvas.text(palette.INK, at + 2, "Teammates" if teammate else "Opponents", 15, bold=True)
    marks.link(canvas, teammate, at + _RIGHT - 23, at + _RIGHT - 77, 0.37)
    marks.target(canvas, teammate, at + _RIGHT - 11, 8, 0.3)
    canvas.box(palette.FAINT, at + 2 + 17j, _RIGHT - 2 + 1j)


def _badge(canvas: Canvas, team: str, at: complex, agent: int, alive: bool) -> None:
    canvas.polygon(palette.TEAM[team] if alive else palette.FAINT, arc(at, 12))
    marks.number(canvas, palette.ON_TEAM[team] if alive else palette.MUTED, at, 12, agent)
    if not alive:
        marks.dead(canvas, team, at + 22, 9)


def _bar(canvas: Canvas, colour: str, at: complex, weight: float) -> None:
    left, length = 50, _RIGHT - 100
    canvas.box(palette.FAINT, at + left - 6j, length + 12j, rounding=3)
    canvas.box(colour, at + left - 6j, length * min(weight, 1) + 12j, rounding=3)
    canvas.text(palette.INK if weight else palette.MUTED, at + _RIGHT, f"{weight:.0%}" if weight else "–", 14, align=1)
