"""The FortAttack game (Deka and Sycara, 2020) and its faces. Nothing here needs torch."""

from typing import TYPE_CHECKING

import gymnasium

from fortattack import released  # noqa: F401  # which keeps old paths alive
from fortattack.envs.arena import Arena, TeamStep, Transition
from fortattack.game import features  # noqa: F401  # which checkpoints and recordings name
from fortattack.game.rules import Action, Outcome, Rules
from fortattack.utils.errors import InputError
from fortattack.utils.lazy import lazy_exports

if TYPE_CHECKING:
    from fortattack.game.arena import FortArena
    from fortattack.game.batch import Game
    from fortattack.game.pettingzoo_env import parallel_env
    from fortattack.outside import PettingZooVenue

__all__ = [
    "Action",
    "Arena",
    "FortArena",
    "Game",
    "InputError",
    "Outcome",
    "PettingZooVenue",
    "Rules",
    "TeamStep",
    "Transition",
    "parallel_env",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "game.arena": ["FortArena"],
        "game.batch": ["Game"],
        "outside": ["PettingZooVenue"],
        "game.pettingzoo_env": ["parallel_env"],
    },
)

for _id in ("FortAttack-v1", "fortattack-v1"):  # the second is the original program's spelling
    if _id not in gymnasium.registry:  # a notebook may reload this module
        gymnasium.register(_id, entry_point="fortattack.game.gymnasium_env:FortAttackEnv")
