"""Whether a network uses its attention, in any game. Start at `knockouts.py`; docs/knockouts.md is the manual."""
