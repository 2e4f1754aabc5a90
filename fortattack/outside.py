"""A game from outside this package, with its options: the `Venue` of any PettingZoo game."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from fortattack.envs.arena import MAX_STEPS, Arena, Venue, describe_options
from fortattack.envs.joined_state import with_state
from fortattack.envs.pettingzoo.arena import PettingZooArena
from fortattack.envs.pettingzoo.factory import Recipe, name_of
from fortattack.envs.pettingzoo.observations import CHANNELS
from fortattack.envs.pettingzoo.teams import checked_patterns
from fortattack.envs.pettingzoo.winner import Winner
from fortattack.envs.pettingzoo.worker import Job
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count
from fortattack.utils.threads import num_threads


@dataclass(frozen=True)
class PettingZooVenue(Venue):
    """`factory(**arguments)` makes one game. It is a function, "package.module[:name]" or "file.py[:name]".

    `teams` lists each team's agents by name or pattern; without it, teams follow from the agents' names.
    `winner` is "return" (the highest mean return), "auto" (the game's `info["score"]`, or else the same), "TEAM>X" or
    "TEAM<X". Agents are truncated at `max_steps`. `workers` of 0 is one for each thread. A game has hung when one of
    its steps takes more than `timeout` seconds. `channels` says where maps have theirs: "first", "last", or "auto"
    to go by their shapes.
    """

    factory: str | Callable[..., Any]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    teams: Mapping[str, Sequence[str]] = field(default_factory=dict)
    winner: str = "auto"
    max_steps: int = MAX_STEPS
    workers: int = 0
    timeout: float = 60.0
    channels: str = "auto"

    @property
    def name(self) -> str:
        return name_of(self.factory)

    def settings(self) -> dict[str, Any]:
        own = {"env_args": dict(self.arguments), "winner": self.winner, "num_env_steps": self.max_steps}
        own |= {"channels": self.channels} if self.channels != "auto" else {}
        tables = {team: {"agents": agents} for team, agents in checked_patterns(self.teams).items()}
        return super().settings() | own | ({"teams": tables} if tables else {})

    def conditions(self) -> list[str]:
        sentences = describe_options(self.arguments, self.max_steps)
        if self.winner != "auto":
            sentences.append(f"Winner: {self.winner}.")
        if self.channels != "auto":
            sentences.append(f"Maps have their channels {self.channels}.")
        return sentences

    def for_judging(self) -> "PettingZooVenue":
        if self.name.partition(":")[0] != "fortattack.adapters.economist":
            return self
        from fortattack.adapters.economist import without_warm_ups  # no other game waits for this import

        return replace(self, arguments=without_warm_ups(self.arguments))

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> Arena:
        """Games that are ready to play. `state` adds `env.state()` to observations, and `frames` allows `frame`."""
        num_games = check_count("num_games", num_games)
        workers = min(check_count("workers", self.workers, least=0) or num_threads(), num_games)
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise InputError(f"timeout cannot be {self.timeout!r}: expected a number of seconds above 0")
        if self.channels not in CHANNELS:
            raise InputError(f"channels cannot be {self.channels!r}: choose from {', '.join(CHANNELS)}")
        winner = Winner.parse(self.winner)
        job = Job(
            Recipe.of(self.factory, self.arguments, frames),
            teams=checked_patterns(self.teams),
            num_games=num_games,
            seed=int(np.random.default_rng(seed).integers(2**63)),
            max_steps=check_count("max_steps", self.max_steps),
            state=state,
            scores=winner.asks_game,
            channels=self.channels,
        )
        arena = PettingZooArena(job, winner, workers, self.timeout)
        return with_state(arena) if state else arena
