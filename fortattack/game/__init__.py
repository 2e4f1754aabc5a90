"""FortAttack itself. Its rules are in `kernel.py`, and `arena.py` puts it behind the interface that all games share."""

from fortattack.released import old_names

__getattr__ = old_names(__name__, "Game", "StepResult")
