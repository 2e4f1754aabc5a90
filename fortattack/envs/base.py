from fortattack.envs.arena import Arena, is_arena

__all__ = ["Arena", "is_arena"]
