"""Paints a game's scenes with Pillow, as `eval/page/scene.js` does in a browser."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from fortattack.envs.arena import Arena
from fortattack.envs.names import agent_names
from fortattack.envs.scenes import DISC, LINE, TEXT, Shape
from fortattack.game.drawing import palette
from fortattack.game.drawing.canvas import Canvas, arc, shortened, text_width
from fortattack.game.drawing.figures import HEIGHT, WIDTH, Figure, Glance, draw_figures
from fortattack.game.drawing.scoreboard import FOOTER
from fortattack.game.drawing.stage import Stage

_LINE_WIDTH, _TEXT_SIZE = 2, 13
_NEWS = 32  # pixels of the footer, above its legend


def picture_of(arena: Arena, game: int) -> np.ndarray:
    """uint8 [height, width, 3] of one game as it stands: its scene, or else its own frame."""
    if not (scene := arena.scene(game)):
        return arena.frame(game)
    stage = Stage([scene], agent_names(arena))
    alive = np.concatenate([arena.observe(team)["alive"][game] for team in arena.team_sizes])
    is_over = not alive.any()  # a PettingZoo game ends all its agents at once
    return np.array(draw_scene(stage, 0, stage.figures(0, (alive | is_over).tolist())))


def draw_scene(
    stage: Stage, step: int, figures: Sequence[Figure], chosen: int | None = None, glances: Sequence[Glance] = ()
) -> Image.Image:
    shapes = stage.shapes(step)
    painted = [shape for shape in shapes if shape.kind != TEXT]
    lasting = sum(shape.kind != TEXT for shape in shapes[: stage.lasting])
    canvas = Canvas(_ground(stage.half * stage.view.scale, tuple(painted[:lasting])).copy())
    for shape in painted[lasting:]:
        _paint(canvas, shape)
    draw_figures(canvas, figures, chosen, glances)
    for shape in shapes:
        if shape.kind == TEXT:
            _paint(canvas, shape)
    return canvas.image


def draw_footer(stage: Stage, step: int, legend: Sequence[Shape], ending: str) -> Image.Image:
    """The `ending` or else the latest events, which stay until the next ones to be read. The `legend` is below."""
    canvas = Canvas(Image.new("RGB", (WIDTH, _NEWS + FOOTER), palette.PAPER))
    when = step if ending else next((each for each in range(step, -1, -1) if stage.scenes[each].events), None)
    if when is not None:
        news = f"Step {when}: {'; '.join(filter(None, [*stage.scenes[when].events, ending]))}"
        colour = palette.INK if when == step else palette.MUTED
        canvas.text(colour, WIDTH / 2 + 12j, shortened(news, 15, WIDTH - 40), 15, align=0.5)
    widths = [34 + text_width(mark.label, _TEXT_SIZE) for mark in legend]
    at = max((WIDTH - sum(widths)) / 2, 0) + 14 + 1j * (_NEWS + 9)
    for mark, width in zip(legend, widths, strict=True):
        _paint(canvas, replace(mark, points=tuple(at + point for point in mark.points)))
        canvas.text(palette.MUTED, at + 13, mark.label, _TEXT_SIZE)
        at += width
    return canvas.image


@functools.lru_cache(maxsize=1)
def _ground(half: complex, shapes: tuple[Shape, ...]) -> Image.Image:
    """The field, with the shapes that never change. They are the largest, and so the slowest to paint."""
    canvas = Canvas(Image.new("RGB", (WIDTH, HEIGHT), palette.PAPER))
    canvas.box(palette.FIELD, complex(WIDTH, HEIGHT) / 2 - half, 2 * half)
    for shape in shapes:
        _paint(canvas, shape)
    return canvas.image


def _paint(canvas: Canvas, shape: Shape) -> None:
    if shape.kind == TEXT:
        colour = palette.mix(palette.FIELD, shape.colour, shape.opacity)
        canvas.text(colour, shape.points[0], shape.text, _TEXT_SIZE, align=0.5)
        return
    outline = arc(shape.points[0], shape.radius) if shape.kind == DISC else list(shape.points)
    if shape.filled:
        canvas.shapes(shape.colour, [outline], fill_opacity=shape.opacity)
    else:
        closed = outline if shape.kind == LINE else [*outline, outline[0]]
        canvas.lines(shape.colour, [closed], _LINE_WIDTH, shape.opacity)
