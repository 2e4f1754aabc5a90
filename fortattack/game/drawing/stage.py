"""An episode's scenes, laid out once in pixels. The page, films and filmstrips all paint these same shapes."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import ImageColor

from fortattack.envs.scenes import DISC, TEXT, Scene, Shape
from fortattack.game.drawing import palette
from fortattack.game.drawing.figures import Figure, View, badge_of
from fortattack.utils.errors import InputError, did_you_mean

_KEY_RADIUS = 8  # pixels, from the middle of a mark in the legend to its edge
_OUR_COLOURS = {"black": palette.INK, "grey": palette.MUTED, "gray": palette.MUTED}


class Stage:
    """`agents` has each team's names by slot. Shapes: T scenes, and A agents, counted team by team."""

    def __init__(self, scenes: Sequence[Scene], agents: Mapping[str, Sequence[str]]) -> None:
        self.scenes, self.agents = scenes, agents
        self.colours = dict(zip(agents, palette.team_colours(list(agents)), strict=True))
        self._indices = {name: i for i, name in enumerate(name for names in agents.values() for name in names)}
        corners = np.array([(scene.low, scene.high) for scene in scenes])
        low, high = (complex(pick(corners.real), pick(corners.imag)) for pick in (np.min, np.max))
        self.middle, self.half = (low + high) / 2, (high - low) / 2
        self.view = View(self.middle, self.half)

        # [T, A, 4]: x, y, heading and radius. An agent stays where it was last seen, and is NaN before that.
        self.bodies: np.ndarray = np.full((len(scenes), len(self._indices), 4), np.nan)
        for step, scene in enumerate(scenes):
            self.bodies[step] = self.bodies[max(step - 1, 0)]
            for name, body in scene.agents.items():
                self.bodies[step, self._index(name)] = body.at.real, body.at.imag, body.heading, body.radius

    @cached_property
    def lasting(self) -> int:
        """How many of the first shapes are the same in every scene."""
        columns = zip(*(scene.shapes for scene in self.scenes), strict=False)
        return len(list(itertools.takewhile(lambda shapes: len(set(shapes)) == 1, columns)))

    def shapes(self, step: int) -> list[Shape]:
        """In the picture's pixels, with colours as #rrggbb."""
        return [self._placed(shape) for shape in self.scenes[step].shapes]

    def legend(self) -> list[Shape]:
        """The first shape of each label, shrunk or grown to a mark around (0, 0)."""
        firsts: dict[str, Shape] = {}
        for shape in (shape for scene in self.scenes for shape in scene.shapes if shape.label):
            firsts.setdefault(shape.label, shape)
        return [_as_mark(self._placed(shape)) for shape in firsts.values()]

    def figures(self, step: int, alive: Sequence[bool]) -> list[Figure]:
        figures: list[Figure] = []
        for team, names in self.agents.items():
            for slot, name in enumerate(names):
                figure = Figure(name, badge_of(name, slot), self.colours[team], bool(alive[len(figures)]))
                x, y, heading, radius = self.bodies[step, len(figures)].tolist()
                if math.isfinite(x):
                    at, radius = self.view.figure(x, y, radius)
                    figure = replace(figure, at=at, radius=radius, angle=None if math.isnan(heading) else -heading)
                figures.append(figure)
        return figures

    def rows(self, team: str, side: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """What a team's K rows of one side stand for: agents [T, N, K], or -1, and places [T, N, K, 2], or NaN."""
        agents = np.full((len(self.scenes), len(self.agents[team]), count), -1, np.int16)
        places = np.full((*agents.shape, 2), np.nan, np.float32)
        for step, scene in enumerate(self.scenes):
            for slot, name in enumerate(self.agents[team]):
                rows = scene.agents[name].rows[side] if name in scene.agents else ()
                if len(rows) > count:
                    cure = "give one entry for each row, in their order"
                    raise InputError(
                        f"the game's scene lists {len(rows)} {side} of {name}, who has {count} rows: {cure}"
                    )
                for index, row in enumerate(rows):
                    if isinstance(row, complex):
                        places[step, slot, index] = row.real, row.imag
                    elif row:
                        agents[step, slot, index] = self._index(row)
        return agents, places

    def _index(self, name: str) -> int:
        if name not in self._indices:
            hint = did_you_mean(name, self._indices) or f": use its own names, such as {next(iter(self._indices))}"
            raise InputError(f"the game's scene has {name}, which is none of its agents{hint}")
        return self._indices[name]

    def _placed(self, shape: Shape) -> Shape:
        points = tuple(self.view.point(point.real, point.imag) for point in shape.points)
        return replace(shape, points=points, radius=shape.radius * self.view.scale, colour=self._hex(shape.colour))

    def _hex(self, colour: str) -> str:
        """A colour that our palette has a name for is taken from there, so that it stays clear to the colour-blind."""
        if known := palette.TEAM_COLOURS.get(self.colours.get(colour, colour)):
            return known[0]
        try:
            return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(_OUR_COLOURS.get(colour, colour)))
        except ValueError:
            hint = did_you_mean(colour, [*self.colours, *ImageColor.colormap]) or ": name a team or a CSS colour"
            raise InputError(f"the game's scene has the unknown colour {colour!r}{hint}") from None


def _as_mark(shape: Shape) -> Shape:
    if shape.kind in (DISC, TEXT):
        return replace(shape, points=(0j,), radius=_KEY_RADIUS - 1, text=shape.text[:2])
    points = np.array(shape.points)
    points -= complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
    reach = max(points.real.max(), points.imag.max()) or 1
    return replace(shape, points=tuple((points * _KEY_RADIUS / reach).tolist()))
