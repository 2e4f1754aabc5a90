"""Playing frozen players against one another. `matchup.py` opens the game and loads them, and `waves.py` plays."""

from fortattack.released import old_names

__getattr__ = old_names(__name__, "seat", "steps", "play")
