"""These tests pin commit 7ddac02. They use only its public names, so no later change should need to edit them."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # for released_runs and released_surface
