"""What training and judging ask of a game with its options, and the answers for one that says nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fortattack.envs.arena import Arena, Venue

MAX_STEPS = 10_000  # where the episodes of a game other than FortAttack are cut, by default


class BaseVenue:
    """A `Venue`, with a default for everything but `name` and `open`."""

    # Whether its arenas run in this process, cost nothing to open, and play the same games again from the same seed.
    in_process = False

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def label(self) -> str:
        """For the name of a run's folder."""
        return self.name

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> Arena:
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The settings that say what is played, as `fortattack train` names them."""
        return {"env_name": self.name}

    def conditions(self) -> list[str]:
        """Sentences on how this differs from the game's default, for the heading of a result."""
        return []

    def for_judging(self) -> "BaseVenue":
        """The same game, without the rewards that only serve training."""
        return self


def outside_conditions(arguments: Mapping[str, Any], max_steps: int, winner: str = "auto") -> list[str]:
    """`BaseVenue.conditions` for a game that a user has brought."""
    lines = {
        f"Arguments: {', '.join(f'{name}={value!r}' for name, value in arguments.items())}.": arguments,
        f"Winner: {winner}.": winner != "auto",
        f"Episodes are cut at {max_steps:,} steps.": max_steps != MAX_STEPS,
    }
    return [line for line, applies in lines.items() if applies]


def complete(venue: Venue) -> BaseVenue:
    """Any venue, with the defaults for whatever it lacks."""
    return venue if isinstance(venue, BaseVenue) else _Bare(venue)


@dataclass(frozen=True)
class _Bare(BaseVenue):
    venue: Any

    @property
    def name(self) -> str:
        return self.venue.name

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> Arena:
        asked = {name: True for name, wanted in (("state", state), ("frames", frames)) if wanted}
        return self.venue.open(num_games, seed, **asked)
