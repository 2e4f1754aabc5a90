"""FortAttack itself. Its rules are in `kernel.py`, and `arena.py` puts it behind the interface that all games share."""
