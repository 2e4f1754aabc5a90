"""The colours of every picture, from Okabe and Ito's and Paul Tol's sets for colour-blind readers.

Colours that must be told apart also differ in lightness, so they survive printing in grey.
"""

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


def mix(base: str, colour: str, share: float) -> str:
    """`base` with a share, from 0 to 1, of `colour` in it."""
    channels = zip(ImageColor.getrgb(base), ImageColor.getrgb(colour), strict=True)
    return "#" + "".join(f"{round(old + share * (new - old)):02x}" for old, new in channels)
