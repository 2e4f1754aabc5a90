"""A batched game with its options."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fortattack.envs.arena import MAX_STEPS, Venue, describe_options, is_arena, random_actions
from fortattack.envs.batched.arena import BatchedArena
from fortattack.envs.joined_state import with_state
from fortattack.utils import plugins
from fortattack.utils.arrays import plain_copy
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count

_TRIAL_GAMES = 7  # unlike most other sizes, so that axes that were mixed up show
_TRIAL_STEPS = 500


@dataclass(frozen=True)
class BatchedVenue(Venue):
    """`env_name` is that of a `fortattack.Arena`, which is imported once it is opened, and given the `arguments`."""

    env_name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    max_steps: int = MAX_STEPS

    in_process = True

    @property
    def name(self) -> str:
        return self.env_name

    @property
    def label(self) -> str:
        return self.env_name.rpartition(":")[2].rpartition(".")[2].partition("#")[0]

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"env_args": dict(self.arguments), "num_env_steps": self.max_steps}

    def conditions(self) -> list[str]:
        return describe_options(self.arguments, self.max_steps)

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> Any:
        """A `BatchedArena`, which is wrapped if a `state` has to be made for it."""
        arena = self._open(self._game, check_count("num_games", num_games), seed, state)
        if frames:
            arena.frame(0)  # which refuses a game that cannot draw
        return with_state(arena) if state else arena

    def _open(self, game: type, num_games: int, seed: Any, state: bool = False) -> BatchedArena:
        rng = np.random.default_rng(seed)
        made = plugins.make(game, self.name, num_games, rng, **plain_copy(self.arguments, "env_args"))
        return BatchedArena(made, self.name, num_games, rng, self.max_steps, state)

    @cached_property
    def _game(self) -> type:
        """The class, once a scratch copy has played to an episode's end: mistakes show before anything is written."""
        game, rng = plugins.load(self.name), np.random.default_rng(0)
        if not is_arena(game):
            raise InputError(f"{self.name} is not a batched game: expected a subclass of fortattack.Arena")
        with closing(self._open(game, _TRIAL_GAMES, rng.spawn(1)[0])) as arena:
            for _ in range(_TRIAL_STEPS):
                if (done := arena.step(random_actions(arena, rng)).done).any():
                    random_actions(arena, rng)  # which reads what the episode's end looks like
                    arena.reset(done)
                    break
            arena.load_state_dict(arena.state_dict())
            arena.step(random_actions(arena, rng))
        return game
