"""Pictures of FortAttack, drawn with no display and no system fonts."""

from fortattack.game.drawing.focus import Focus
from fortattack.game.drawing.frame import draw_frame

__all__ = ["Focus", "draw_frame"]
