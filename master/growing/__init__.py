"""A trained network, carried over to a game that has changed. `player.py` is the way in."""
