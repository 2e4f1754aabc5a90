"""From episodes to figures: win rates, intervals, ratings and their tables."""
