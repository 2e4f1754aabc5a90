"""How each team's strategy changed in training, in any game. Start at `timeline.py`; docs/report.md is the manual."""
