"""The field seen from above: walls, fort, lasers, attention and agents."""

import cmath
import functools
import math

import numpy as np
from PIL import Image

from fortattack.game.drawing import marks, palette
from fortattack.game.drawing.canvas import Canvas, Points, arc
from fortattack.game.drawing.focus import Focus, ranked
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, HEADING, TEAMS, Action, Rules, X, Y

WIDTH, HEIGHT = 720, 588
_MARGIN = 30  # pixels beyond the walls, since agents poke through them
_MOST_LINKS = 5  # of each kind: more would bury a large game in lines
_LEAST_WEIGHT = 0.01


class View:
    """Fits a field of any size into the picture, keeping its proportions."""

    def __init__(self, rules: Rules) -> None:
        self.scale = min((WIDTH / 2 - _MARGIN) / rules.half_width, (HEIGHT / 2 - _MARGIN) / rules.half_height)
        self.radius = max(rules.radius * self.scale, 3.0)

    def point(self, x: float, y: float) -> complex:
        return complex(WIDTH / 2 + self.scale * x, HEIGHT / 2 - self.scale * y)

    def agent(self, row: np.ndarray) -> complex:
        """Where to draw an agent. One thrown out of the picture stays in sight at its edge."""
        at, inset = self.point(row[X], row[Y]), min(self.radius, _MARGIN)
        return complex(min(max(at.real, inset), WIDTH - inset), min(max(at.imag, inset), HEIGHT - inset))


def draw_field(
    state: np.ndarray, num_guards: int, rules: Rules, actions: np.ndarray, focus: Focus | None
) -> Image.Image:
    canvas, view = Canvas(_ground(rules).copy()), View(rules)
    teams = [GUARDS if agent < num_guards else ATTACKERS for agent in range(len(state))]
    places, alive = [view.agent(row) for row in state], state[:, ALIVE] != 0
    chosen = focus.agent if focus else -1
    attended = _attended(focus, num_guards, alive) if focus else {}

    shooters = np.flatnonzero(alive & (actions == Action.SHOOT))
    for team in TEAMS:
        marks.lasers(canvas, team, [_laser(state[i], rules, view) for i in shooters if teams[i] == team])
    for i, weight in attended.items():
        if abs(offset := places[chosen] - places[i]) > 2 * view.radius:
            rim = places[i] + offset / abs(offset) * (view.radius + 4)
            marks.link(canvas, teams[i] == teams[chosen], rim, places[chosen], weight)
    # In a clump, those who matter most end up on top.
    for i in sorted(range(len(state)), key=lambda i: (bool(alive[i]), i == chosen, attended.get(i, 0))):
        if i in attended:
            marks.target(canvas, teams[i] == teams[chosen], places[i], view.radius + 3, attended[i])
        if alive[i]:
            marks.living(canvas, teams[i], places[i], view.radius, -state[i, HEADING] % math.tau, chosen=i == chosen)
            marks.number(canvas, palette.ON_TEAM[teams[i]], places[i], view.radius, i)
        else:
            marks.dead(canvas, teams[i], places[i], view.radius)
            marks.number(canvas, palette.MUTED, places[i] + 0.95j * view.radius, 0.6 * view.radius, i)
    return canvas.image


def _attended(focus: Focus, num_guards: int, alive: np.ndarray) -> dict[int, float]:
    """The agents to mark on the field, and their weights."""
    return {
        agent: weight
        for weights in ranked(focus, num_guards, len(alive))
        for agent, weight in list(weights.items())[:_MOST_LINKS]
        if alive[focus.agent] and agent != focus.agent and weight >= _LEAST_WEIGHT
    }


def _laser(row: np.ndarray, rules: Rules, view: View) -> Points:
    heading = row[HEADING]
    apex = complex(row[X], row[Y]) + cmath.rect(rules.radius, heading)
    ends = (apex + cmath.rect(rules.laser_length, heading + side * rules.laser_angle / 2) for side in (-1, 1))
    return [view.point(corner.real, corner.imag) for corner in (apex, *ends)]


@functools.lru_cache(maxsize=4)
def _ground(rules: Rules) -> Image.Image:
    view, canvas = View(rules), Canvas(Image.new("RGB", (WIDTH, HEIGHT), palette.FIELD))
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
