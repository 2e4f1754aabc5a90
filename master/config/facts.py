"""What the defaults may know of a game."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["fortattack", "batched", "pettingzoo"]


@dataclass(frozen=True)
class Sample:
    """What a few episodes of random play showed. Nothing in it depends on the game's units."""

    episode_steps: float  # their mean length. One that outlasted the sample counts as long as the sample
    ends_by_time: bool  # whether most were truncated
    has_winners: bool  # whether any was won
    pays_early: bool = False  # whether any reward came before an episode's last step
    choices: dict[str, float] = field(default_factory=dict)  # by team: parts of actions that an agent chose in one
    continuous: frozenset[str] = frozenset()  # the teams whose actions are mostly numbers, and not choices
    unpaid: frozenset[str] = frozenset()  # the teams that never got a reward
    paid_as_one: frozenset[str] = frozenset()  # the teams whose living agents nearly always got the same reward
    paid_apart: frozenset[str] = frozenset()  # the teams in which they did not


@dataclass(frozen=True)
class GameFacts:
    """All but `kind` come from the open game, and may be left out."""

    kind: Kind = "fortattack"
    agents: int = 0  # in all teams together
    teammate_rows: bool = False  # whether every team is given rows of teammates
    scripts: int = 0  # how many the game has, for all teams together
    state_size: int = 0  # of a batched game's own `state()`
    sample: Sample | None = None  # only a new run of an outside game takes one
