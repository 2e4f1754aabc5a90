"""microRTS as a PettingZoo game whose agents are its units. Start reading at `env.py`, or see docs/microrts.md."""

from fortattack.adapters.microrts.env import MicroRTS as parallel_env

__all__ = ["parallel_env"]
