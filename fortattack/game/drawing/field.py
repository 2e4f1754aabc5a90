"""FortAttack's field seen from above: walls, fort, lasers and agents."""

import cmath
import functools
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from fortattack.game.drawing import marks, palette
from fortattack.game.drawing.canvas import Canvas, Points, arc
from fortattack.game.drawing.figures import HEIGHT, WIDTH, Figure, Glance, View, draw_figures
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, HEADING, TEAMS, Action, Rules, X, Y


def view_of(rules: Rules) -> View:
    return View(0, complex(rules.half_width, rules.half_height))


def figures_of(state: np.ndarray, num_guards: int, rules: Rules) -> list[Figure]:
    view, figures = view_of(rules), []
    for agent, row in enumerate(state.tolist()):
        team, (at, radius) = GUARDS if agent < num_guards else ATTACKERS, view.figure(row[X], row[Y], rules.radius)
        name = f"{team[:-1].capitalize()} {agent}"
        figures.append(Figure(name, str(agent), team, row[ALIVE] != 0, at, radius, -row[HEADING] % math.tau))
    return figures


def draw_field(
    state: np.ndarray,
    num_guards: int,
    rules: Rules,
    actions: np.ndarray,
    chosen: int | None = None,
    glances: Sequence[Glance] = (),
) -> Image.Image:
    canvas, view, figures = Canvas(_ground(rules).copy()), view_of(rules), figures_of(state, num_guards, rules)
    shooters = np.flatnonzero((state[:, ALIVE] != 0) & (actions == Action.SHOOT))
    for team in TEAMS:
        marks.lasers(canvas, team, [_laser(state[i], rules, view) for i in shooters if figures[i].colour == team])
    draw_figures(canvas, figures, chosen, glances)
    return canvas.image


def _laser(row: np.ndarray, rules: Rules, view: View) -> Points:
    heading = row[HEADING]
    apex = complex(row[X], row[Y]) + cmath.rect(rules.radius, heading)
    ends = (apex + cmath.rect(rules.laser_length, heading + side * rules.laser_angle / 2) for side in (-1, 1))
    return [view.point(corner.real, corner.imag) for corner in (apex, *ends)]


@functools.lru_cache(maxsize=4)
def _ground(rules: Rules) -> Image.Image:
    view, canvas = view_of(rules), Canvas(Image.new("RGB", (WIDTH, HEIGHT), palette.FIELD))
    door, fort, post = view.point(0, rules.half_height), rules.fort_radius * view.scale, rules.post_radius * view.scale
    turns = np.linspace(0, math.pi, 50).reshape(-1, 2)
    canvas.lines(palette.MUTED, [arc(door, post, start, end) for start, end in turns], width=1, opacity=0.45)
    canvas.polygon(palette.mix(palette.FIELD, palette.INK, 0.14), arc(door, fort, 0, math.pi))
    canvas.lines(palette.MUTED, [arc(door, fort, 0, math.pi)], width=1.5)

    corner, far = view.point(-rules.half_width, rules.half_height), view.point(rules.half_width, -rules.half_height)
    inside = (round(corner.real), round(corner.imag), round(far.real), round(far.imag))
    ground = Canvas(Image.new("RGB", (WIDTH, HEIGHT), palette.PAPER))
    ground.box(palette.mix(palette.PAPER, palette.MUTED, 0.55), corner - 3 - 3j, far - corner + 6 + 6j, rounding=3)
    ground.image.paste(canvas.image.crop(inside), inside[:2])
    _battlements(ground, door, max(min(fort, (far - corner).real / 2), 36))
    return ground.image


def _battlements(canvas: Canvas, door: complex, half_width: float) -> None:
    colour, merlon = palette.mix(palette.MUTED, palette.INK, 0.35), 2 * half_width / 9
    canvas.box(colour, door - half_width - 19j, complex(2 * half_width, 19))
    for i in range(0, 9, 2):
        canvas.box(colour, door - half_width + i * merlon - 26j, complex(merlon, 8))
    canvas.text(palette.PAPER, door - 10j, "FORT", 12, bold=True, align=0.5)
