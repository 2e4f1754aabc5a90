"""These tests hold the code to two releases: what 7ddac02 and a79b691 stored, and what the latter's manual shows."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # for the helpers, which the scripts that make the data import too
