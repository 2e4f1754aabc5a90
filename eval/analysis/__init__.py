"""Why a team wins: its behaviour, its use of attention, its roles, and how its strategy changed in training."""
