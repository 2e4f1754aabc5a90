"""What the page can show of an episode, in any game. Shapes: N agents in a team, K teammates, opponents or rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from eval.wording import listed
from fortattack.envs.entities import TEAMMATES
from fortattack.envs.spaces import Actions
from fortattack.game.drawing.figures import Glance
from fortattack.game.drawing.stage import Stage


class Rows(NamedTuple):
    """The rows that a team's agents have for one side, at each step."""

    filled: np.ndarray  # bool [steps + 1, N, K]; an empty row is nobody
    positions: np.ndarray | None  # [steps + 1, N, K, 2]
    agents: np.ndarray | None = None  # [steps + 1, N, K]: who each is, among all the agents, or -1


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
    action_names: Sequence[Sequence[str]] = ()  # each agent's, if the game gives them

    @cached_property
    def acting(self) -> np.ndarray:
        """bool [steps, N]"""
        return (self.alive if self.waiting is None else self.alive & ~self.waiting)[:-1]

    def attends(self, slot: int) -> bool:
        return any(bool(weights[..., slot, :].any()) for weights in self.attention.values())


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
    stage: Stage | None = None  # the game's scenes

    @cached_property
    def places(self) -> list[tuple[PageTeam, int]]:
        """Each agent's team and slot."""
        return [(team, slot) for team in self.teams for slot in range(len(team.agents))]

    @cached_property
    def alive(self) -> np.ndarray:
        """bool [steps + 1, agents]. Where the game does not tell who survived, nobody dies in the last step."""
        alive = np.hstack([team.alive for team in self.teams])
        if not self.tells_survivors:
            alive[-1] = alive[-2]
        return alive

    def acts(self, step: int, agent: int) -> bool:
        team, slot = self.places[agent]
        return step < len(team.acting) and bool(team.acting[step, slot])

    def glances(self, step: int, agent: int) -> list[Glance]:
        """An agent's attention in the last round, averaged over heads. Places are in the game's coordinates."""
        (team, slot), glances = self.places[agent], []
        for side, table in team.attention.items():
            weights = table[step, -1, :, slot].mean(axis=0) if self.acts(step, agent) else np.zeros(table.shape[-1])
            whom, places = np.full(len(weights), -1), np.full((len(weights), 2), np.nan)
            if (rows := team.rows.get(side)) is None:
                whom = np.flatnonzero([(other is team) == (side == TEAMMATES) for other, _ in self.places])
            else:
                whom = whom if rows.agents is None else rows.agents[step, slot]
                places = places if rows.positions is None else rows.positions[step, slot]
            for row, (weight, other, place) in enumerate(zip(weights.tolist(), whom.tolist(), places, strict=False)):
                at = complex(*place) if np.isfinite(place).all() else None
                glances.append(Glance(side == TEAMMATES, weight, other if other >= 0 else None, row, at))
        return glances

    @property
    def lacks(self) -> str:
        """Sentences on what the game does not give, if there is any such thing."""
        missing = []
        if not (self.stage or self.pictures or self.fort):
            missing.append("no frames")
        if all(team.poses is None for team in self.teams) and not self.map_note:
            missing.append("no scene")
        if not any(team.has_rows for team in self.teams):
            missing.append("no rows of teammates or opponents")
        return f"The game gave {listed(missing)}. {self.map_note}".strip() if missing else self.map_note


class Showable(Protocol):
    """FortAttack's `Replay`, or any game's `Episode`."""

    def for_page(self) -> PageEpisode: ...
