"""A game that speaks the Godot RL protocol, or B-ACE's dialect of it, as a PettingZoo game. See docs/godot.md."""

from fortattack.adapters.godot.env import parallel_env

__all__ = ["parallel_env"]
