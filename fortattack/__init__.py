"""The FortAttack game (Deka and Sycara, 2020) and its faces. Nothing here needs torch."""

from typing import TYPE_CHECKING

import gymnasium

from fortattack.errors import InputError
from fortattack.lazy import lazy_exports
from fortattack.rules import Action, Outcome, Rules

if TYPE_CHECKING:
    from fortattack.fort_arena import FortArena
    from fortattack.game import Game
    from fortattack.outside import PettingZooVenue
    from fortattack.pettingzoo_env import parallel_env

__all__ = ["Action", "FortArena", "Game", "InputError", "Outcome", "PettingZooVenue", "Rules", "parallel_env"]

__getattr__ = lazy_exports(
    __name__,
    {"fort_arena": ["FortArena"], "game": ["Game"], "outside": ["PettingZooVenue"], "pettingzoo_env": ["parallel_env"]},
)

for _id in ("FortAttack-v1", "fortattack-v1"):  # the second is the original program's spelling
    if _id not in gymnasium.registry:  # a notebook may reload this module
        gymnasium.register(_id, entry_point="fortattack.gymnasium_env:FortAttackEnv")
