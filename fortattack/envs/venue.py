from fortattack.envs.arena import MAX_STEPS
from fortattack.envs.arena import Venue as BaseVenue

__all__ = ["MAX_STEPS", "BaseVenue"]
