from .matchup import open_matchup as open_matchup
from .waves import seat as seat
