from fortattack.outside import PettingZooVenue

__all__ = ["PettingZooVenue"]
