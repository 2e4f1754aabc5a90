"""Policies, which choose a team's actions, and the rosters that they play in."""
