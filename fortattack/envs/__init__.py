"""The interface between games and everything that plays them. Start reading at `arena.py`."""
