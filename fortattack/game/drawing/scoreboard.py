"""What goes around any game's field: the teams and the step above it, a key below, and attention beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from fortattack.game.drawing import palette
from fortattack.game.drawing.canvas import Canvas, arc, shortened, text_width
from fortattack.game.drawing.figures import WIDTH
from fortattack.utils.labels import short_names

# With these, both sizes of frame are multiples of 16, which every video codec takes without resizing.
HEADER, FOOTER = 70, 30
_LEFT, _RIGHT, _MIDDLE = 27, WIDTH - 27, WIDTH / 2


class TeamLine(NamedTuple):
    title: str
    colour: str  # a key of `palette.TEAM_COLOURS`
    player: str
    alive: np.ndarray | None  # bool [N], if the game tells


class Verdict(NamedTuple):
    headline: str
    colour: str  # the winner's, or empty
    cause: str


def framed(
    field: Image.Image,
    teams: Sequence[TeamLine],
    step: int,
    verdict: Verdict | None,
    footer: Image.Image,
    sidebar: Image.Image | None,
) -> np.ndarray:
    """uint8 [height, width, 3]. There is room to name the first two of the teams."""
    size = WIDTH + (sidebar.width if sidebar else 0), HEADER + field.height + footer.height
    canvas = Canvas(Image.new("RGB", size, palette.PAPER))
    canvas.image.paste(field, (0, HEADER))
    canvas.image.paste(footer, (0, HEADER + field.height))
    if sidebar:
        canvas.image.paste(sidebar, (WIDTH, HEADER))
    captions = short_names([team.player for team in teams], 28)
    for is_left, team, caption in zip((True, False), teams, captions, strict=False):
        _team_score(canvas, is_left, team, caption)
    _progress(canvas, step, verdict)
    return np.array(canvas.image)


def _team_score(canvas: Canvas, is_left: bool, team: TeamLine, caption: str) -> None:
    """It reads inwards from its edge."""
    edge, inwards, align = (_LEFT, 1, 0) if is_left else (_RIGHT, -1, 1)
    title, at = shortened(team.title, 18, 130), edge + (28j if caption else 38j)
    canvas.polygon(palette.TEAM_COLOURS[team.colour][0], arc(at + inwards * 8, 8))
    canvas.text(palette.INK, at + inwards * 23, title, 18, bold=True, align=align)
    if team.alive is not None:
        count = f"{np.count_nonzero(team.alive)}/{len(team.alive)}"
        canvas.text(palette.MUTED, at + inwards * (32 + text_width(title, 18, bold=True)), count, 16, align=align)
    canvas.text(palette.MUTED, edge + 53j, shortened(caption, 13, 215), 13, align=align)


def _progress(canvas: Canvas, step: int, verdict: Verdict | None) -> None:
    if not verdict:
        canvas.text(palette.INK, _MIDDLE + 28j - text_width("Step 00", 18) / 2, f"Step {step}", 18)
        return
    fill, text = palette.TEAM_COLOURS.get(verdict.colour, (palette.FAINT, palette.INK))
    canvas.box(fill, _MIDDLE - 88 + 12j, 176 + 30j, rounding=15)
    canvas.text(text, _MIDDLE + 27j, shortened(verdict.headline, 18, 145), 18, bold=True, align=0.5)
    cause = f"Step {step}: {verdict.cause}" if verdict.cause else f"Step {step}"
    canvas.text(palette.INK, _MIDDLE + 56j, cause, 13, align=0.5)
