"""Why a team wins: its behaviour, its use of attention, its roles, and how its strategy changed in training."""

MOST_EPISODES = 10**5  # of one pairing: an analysis keeps something of each
