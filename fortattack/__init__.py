"""The FortAttack game (Deka and Sycara, 2020), and the interface to any game. Nothing here needs torch."""

import gymnasium
import lazy_loader

from fortattack.game import features  # noqa: F401  # which checkpoints and recordings name

# The exports are listed in __init__.pyi, and load on first use, so that `--help` imports neither torch nor Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

for _id in ("FortAttack-v1", "fortattack-v1"):  # the second is the original program's spelling
    if _id not in gymnasium.registry:  # a notebook may reload this module
        gymnasium.register(_id, entry_point="fortattack.game.gymnasium_env:FortAttackEnv")
