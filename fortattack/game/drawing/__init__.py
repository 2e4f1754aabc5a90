"""Pictures of FortAttack and of any game's scenes, drawn with no display and no system fonts."""

from fortattack.game.drawing.frame import Focus, draw_frame

__all__ = ["Focus", "draw_frame"]
