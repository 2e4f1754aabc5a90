"""The FortAttack game (Deka and Sycara, 2020) and its faces. Nothing here needs torch."""

from typing import TYPE_CHECKING

from fortattack.errors import InputError
from fortattack.lazy import lazy_exports
from fortattack.rules import Action, Outcome, Rules

if TYPE_CHECKING:
    from fortattack.fort_arena import FortArena
    from fortattack.game import Game

__all__ = ["Action", "FortArena", "Game", "InputError", "Outcome", "Rules"]

__getattr__ = lazy_exports(__name__, {"fort_arena": ["FortArena"], "game": ["Game"]})
