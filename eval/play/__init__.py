"""Playing frozen players against one another. `open_matchup` opens the game and loads them, and `seat` starts it."""

from eval.play.matchup import open_matchup
from master.rollout.waves import seat

__all__ = ["open_matchup", "seat"]
