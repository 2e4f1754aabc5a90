"""Learning algorithms, which improve a policy from rollouts. Start reading at `ppo.py`, or at `vdn.py` for values."""

from master.learner.base import Learner
from master.learner.optimiser import as_steps

__all__ = ["Learner", "as_steps"]
