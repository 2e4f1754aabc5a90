"""Any PettingZoo parallel game behind the `Arena` seam, played in worker processes over shared memory.

The caller's process runs `venue`, `arena`, `winner` and `crew`. A worker runs `worker`, `batch`, `game` and `seat`,
and only there is the game imported. `layout` is what the two sides agree on.
"""

from fortattack.outside.venue import PettingZooVenue

__all__ = ["PettingZooVenue"]
