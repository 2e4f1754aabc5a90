"""The chosen agent's attention as bars, under headings that are the legend for the marks on the field."""

import math
from collections.abc import Container, Mapping

import numpy as np
from PIL import Image, ImageOps

from fortattack.game.drawing import marks, palette
from fortattack.game.drawing.canvas import Canvas, arc, shortened
from fortattack.game.drawing.field import HEIGHT
from fortattack.game.drawing.focus import Focus, ranked
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS

WIDTH, _GAP = 256, 24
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

    for teammate, team, weights in ((True, own, teammates), (False, other, opponents)):
        for agent, at in _side(canvas, teammate, weights if alive[focus.agent] else dict.fromkeys(weights, 0.0)):
            _badge(canvas, team, at + 14, agent, alive[agent])
    return canvas.image


def beside(
    frame: np.ndarray, name: str, status: str, sides: Mapping[str, np.ndarray], by_row: Container[str]
) -> np.ndarray:
    """Any game's own frame, scaled to fit, beside one agent's weights [K] on each side, by slot or `by_row`."""
    picture = Image.fromarray(frame)
    resample = Image.Resampling.NEAREST if picture.height < HEIGHT / 2 else Image.Resampling.LANCZOS
    picture = ImageOps.contain(picture, (2 * HEIGHT, HEIGHT), resample)
    canvas = Canvas(Image.new("RGB", (WIDTH, HEIGHT), palette.PAPER))
    canvas.text(palette.INK, 2 + 42j, shortened(name, 18, _RIGHT - 20), 18, bold=True)
    canvas.text(palette.MUTED, 2 + 64j, status, 14)
    for side in ("teammates", "opponents"):
        weights = dict(sorted(enumerate(sides.get(side, ())), key=lambda entry: -entry[1]))
        for index, at in _side(canvas, side == "teammates", weights, marked=False):
            canvas.text(palette.INK, at + 2, f"{'row' if side in by_row else 'slot'} {index}", 12)
    whole = Image.new("RGB", (picture.width + _GAP + WIDTH, HEIGHT), palette.PAPER)
    whole.paste(picture, (0, (HEIGHT - picture.height) // 2))
    whole.paste(canvas.image, (picture.width + _GAP, 0))
    return np.array(whole)


def _side(canvas: Canvas, teammate: bool, weights: dict[int, float], marked: bool = True) -> list[tuple[int, complex]]:
    """Draw a heading, and bars for `weights`, which come heaviest first. Returns where each index's label goes."""
    top, labels = 116j if teammate else 350j, []
    canvas.text(palette.INK, top + 2, "Teammates" if teammate else "Opponents", 15, bold=True)
    canvas.box(palette.FAINT, top + 2 + 17j, _RIGHT - 2 + 1j)
    if marked:
        marks.link(canvas, teammate, top + _RIGHT - 23, top + _RIGHT - 77, 0.37)
        marks.target(canvas, teammate, top + _RIGHT - 11, 8, 0.3)
    if not weights:
        canvas.text(palette.MUTED, top + 2 + 38j, "none", 14)
    for row, (index, weight) in enumerate(_rows(weights)):
        at = top + 1j * (38 + row * _ROW_HEIGHT)
        _bar(canvas, palette.TEAMMATE if teammate else palette.OPPONENT, at, weight)
        if index is None:
            canvas.text(palette.MUTED, at + 2, "others", 13)
        else:
            labels.append((index, at))
    return labels


def _rows(weights: dict[int, float]) -> list[tuple[int | None, float]]:
    """Everyone if they fit, or else the heaviest and then the sum of the rest. Index order keeps bars from jumping."""
    heaviest = list(weights.items())
    if len(heaviest) <= _ROWS:
        return [*sorted(heaviest)]
    return [*sorted(heaviest[: _ROWS - 1]), (None, sum(weight for _, weight in heaviest[_ROWS - 1 :]))]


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
