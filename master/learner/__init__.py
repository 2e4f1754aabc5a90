"""Learning algorithms, which improve a policy from rollouts. Start reading at `ppo.py`."""

from master.learner.base import Learner

__all__ = ["Learner"]
