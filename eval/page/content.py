"""What the page can show of an episode, in any game. Shapes: N agents in a team, K teammates, opponents or rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from eval.wording import listed
from fortattack.envs.spaces import Actions


class Rows(NamedTuple):
    """The rows that a team's agents have for one side, at each step."""

    filled: np.ndarray  # bool [steps + 1, N, K]; an empty row is nobody
    positions: np.ndarray | None  # [steps + 1, N, K, 2]


@dataclass(frozen=True)
class PageTeam:
    name: str
    title: str
    player: str
    stand_ins: Mapping[int, str]  # by slot
    agents: Sequence[str]
    options: Sequence[Actions]  # each agent's
    alive: np.ndarray  # bool [steps + 1, N]
    actions: np.ndarray  # [steps, N, *the shape of an action]
    probs: np.ndarray | None  # [steps, N, options]
    values: np.ndarray | None  # [steps, N, 2]
    attention: Mapping[str, np.ndarray]  # [steps, rounds, heads, N, K] by side
    poses: np.ndarray | None  # [steps + 1, N, 2 or 3]: x, y and perhaps a heading; NaN where the game does not say
    rows: Mapping[str, Rows] = field(default_factory=dict)  # the sides whose K are rows, and not agents
    has_rows: bool = True  # whether the game shows its agents anyone else as a row
    waiting: np.ndarray | None = None  # bool [steps + 1, N], in a turn-based game: alive, but out of turn

    @property
    def acting(self) -> np.ndarray:
        """bool [steps, N]"""
        return (self.alive if self.waiting is None else self.alive & ~self.waiting)[:-1]


@dataclass(frozen=True)
class PageEpisode:
    """Agents are counted team by team."""

    teams: Sequence[PageTeam]
    winner: str | None
    headline: str  # the result in two words, or "" if the episode is not over
    cause: str
    tells_survivors: bool = True  # a PettingZoo game ends every agent, so its last `alive` says nothing
    pictures: Sequence[bytes] = ()  # the game's own frames as PNG files
    killers: Mapping[tuple[int, int], list[int]] = field(default_factory=dict)  # by step and victim
    visible: np.ndarray | None = None  # bool [steps, agents, agents], under limited sight
    fort: dict[str, Any] | None = None  # the "rules" and "sight" from which FortAttack's field is drawn
    map_note: str = ""  # why the game's positions give no map, or what the map assumes

    @property
    def lacks(self) -> str:
        """Sentences on what the game does not give, if there is any such thing."""
        missing = []
        if not (self.pictures or self.fort):
            missing.append("no frames")
        if all(team.poses is None for team in self.teams) and not self.map_note:
            missing.append("no positions")
        if not any(team.has_rows for team in self.teams):
            missing.append("no rows of teammates or opponents")
        return f"The game gave {listed(missing)}. {self.map_note}".strip() if missing else self.map_note


class Showable(Protocol):
    """FortAttack's `Replay`, or any game's `Episode`."""

    def for_page(self) -> PageEpisode: ...
