"""The colours of every picture, from Okabe and Ito's and Paul Tol's sets for colour-blind readers.

Colours that must be told apart also differ in lightness, so they survive printing in grey.
"""

import itertools
from collections.abc import Sequence

from PIL import ImageColor

from fortattack.game.rules import ATTACKERS, GUARDS

PAPER = "#ffffff"
FIELD = "#f7f7f4"
FAINT = "#e2e4e6"
MUTED = "#66707a"
INK = "#1d2733"

BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
WINE = "#882255"
SKY = "#56b4e9"
VERMILION = "#d55e00"
PINK = "#cc79a7"
INDIGO = "#332288"

TEAM = {GUARDS: BLUE, ATTACKERS: ORANGE}
ON_TEAM = {GUARDS: PAPER, ATTACKERS: INK}  # for text on a team's colour
TEAMMATE, OPPONENT = GREEN, WINE
LASER_OPACITY = 0.16
SERIES = (BLUE, ORANGE, GREEN, WINE, SKY, VERMILION, PINK, INDIGO)
# Any game's teams: a colour, and one for text on it. Attention's green and wine come last.
TEAM_COLOURS = {
    "blue": (BLUE, PAPER),
    "orange": (ORANGE, INK),
    "pink": (PINK, INK),
    "purple": (INDIGO, PAPER),
    "sky": (SKY, INK),
    "red": (VERMILION, PAPER),
    "green": (GREEN, PAPER),
    "wine": (WINE, PAPER),
    **{team: (TEAM[team], ON_TEAM[team]) for team in TEAM},
}


def team_colours(teams: Sequence[str]) -> list[str]:
    """A key of `TEAM_COLOURS` for each team. One that is named for a colour gets it, and the rest take turns."""
    taken = {TEAM_COLOURS[team] for team in teams if team in TEAM_COLOURS}
    free = itertools.cycle([name for name in list(TEAM_COLOURS)[:8] if TEAM_COLOURS[name] not in taken] or ["blue"])
    return [team if team in TEAM_COLOURS else next(free) for team in teams]


def mix(base: str, colour: str, share: float) -> str:
    """`base` with a share, from 0 to 1, of `colour` in it."""
    channels = zip(ImageColor.getrgb(base), ImageColor.getrgb(colour), strict=True)
    return "#" + "".join(f"{round(old + share * (new - old)):02x}" for old, new in channels)


def _gif_colours() -> tuple[tuple[int, ...], ...]:
    """The field's colours, the blends that its soft edges and lasers make, and a coarse cube for all else."""
    teams, attention = list(TEAM.values()), [TEAMMATE, OPPONENT]
    beams = [mix(FIELD, team, LASER_OPACITY) for team in teams]
    beams.append(mix(beams[0], teams[1], LASER_OPACITY))  # where they cross
    ramps = [(FIELD, colour, 12) for colour in (*teams, *attention, INK)]
    ramps += [(beam, colour, 5) for beam in beams for colour in (*teams, *attention)]
    ramps += [(team, INK, 5) for team in teams]
    blends = [mix(base, colour, (i + 1) / steps) for base, colour, steps in ramps for i in range(steps)]
    colours = map(ImageColor.getrgb, [PAPER, FIELD, FAINT, MUTED, *beams, *blends])
    return tuple(dict.fromkeys([*colours, *itertools.product((0, 85, 170, 255), repeat=3)]))


GIF_COLOURS = _gif_colours()
