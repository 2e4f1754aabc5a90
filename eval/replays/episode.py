"""One recorded episode of any game, with all that lay behind each move."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as imageio
import numpy as np

from eval.page import inline
from eval.page.content import PageEpisode, PageTeam, Rows
from eval.replays.attention import Attention, attention_arrays, check_attends, save_arrays
from eval.replays.maps import Map, lay_out
from fortattack.envs.arena import Observation, movers
from fortattack.envs.entities import SIDES, visible
from fortattack.envs.spaces import TeamSpace
from fortattack.game.drawing.sidebar import beside


@dataclass(frozen=True, eq=False)
class Episode:
    """The dicts are by team, for its N agents. Whatever has a row for each step was chosen in `seen` at that step.

    Where one number names an agent, agents are counted team by team.
    """

    players: dict[str, str]
    stand_ins: dict[str, dict[int, str]]  # by slot, who played in place of the team's player
    spaces: dict[str, TeamSpace]
    scores: dict[str, float]
    returns: dict[str, float]  # an agent's, on average
    seen: dict[str, Observation]  # arrays [steps + 1, ...]; maps are left out, as they would fill the memory
    actions: dict[str, np.ndarray]  # [steps, N, *the shape of an action]
    probs: dict[str, np.ndarray]  # [steps, N, options], as in `Insight`; NaN for a bot that the game itself runs
    values: dict[str, np.ndarray]  # [steps, N, 2]: own return, team's score; NaN where a player estimates none
    attention: dict[str, Attention]  # a team that a script or an MLP plays has none
    pictures: list[bytes]  # the game's own steps + 1 frames as PNG files, if it drew them
    snapshots: list[np.ndarray]  # steps + 1 of them, if its arena has `snapshot`

    palette = None  # each frame of a GIF gets its own

    @property
    def length(self) -> int:
        return len(next(iter(self.actions.values())))

    @property
    def alive(self) -> dict[str, np.ndarray]:
        """bool [steps, N]: who was alive, and so acted unless `seen` has it waiting for its turn."""
        return {team: seen["alive"][:-1] for team, seen in self.seen.items()}

    @property
    def ending(self) -> str:
        winners = "".join(f"{team} won; " for team, score in self.scores.items() if score > 0.5)
        return f"{winners}returns after {self.length} steps: {self._returns()}"

    def frames(self, agent: int | None = None) -> Iterator[np.ndarray]:
        """The game's own pictures (uint8 [H, W, 3]), with `agent`'s attention beside them if one is named."""
        frames = (imageio.imread(picture, extension=".png") for picture in self.pictures)
        if agent is None:
            return frames
        slots = [(team, slot) for team in self.players for slot in range(self.actions[team].shape[1])]
        agent = check_attends(agent, [team in self.attention and self.attention[team].attends(i) for team, i in slots])
        return (self._with_attention(frame, step, *slots[agent]) for step, frame in enumerate(frames))

    def save_attention(self, path: Path) -> Path:
        """Write the weights, and each team's `<team>_actions` and `<team>_alive`, to a .npz file."""
        moves = {f"{team}_{name}": getattr(self, name)[team] for team in self.players for name in ("actions", "alive")}
        return save_arrays(path, moves | attention_arrays(self.attention))

    def for_page(self) -> PageEpisode:
        winners = [team for team, score in self.scores.items() if score > 0.5]
        winner = winners[0] if len(winners) == 1 else None
        headline = "Draw" if len(self.scores) > 1 and set(self.scores.values()) == {0.5} else "The end"
        field = lay_out(self.spaces, self.seen)
        return PageEpisode(
            teams=[self._page_team(team, field) for team in self.players],
            winner=winner,
            headline=headline if winner is None else f"{winner} won",
            cause=f"returns {self._returns()}",
            tells_survivors=any(seen["alive"][-1].any() for seen in self.seen.values()),
            pictures=self.pictures,
            map_note=field.note,
        )

    def _repr_html_(self) -> str:
        return inline([self])

    def _returns(self) -> str:
        return ", ".join(f"{team} {value:.4g}" for team, value in self.returns.items())

    def _names(self, team: str) -> list[str]:
        named = [agent for kind in self.spaces[team].kinds for agent in kind.agents]
        return named or [f"{team} {slot}" for slot in range(self.actions[team].shape[1])]

    def _with_attention(self, frame: np.ndarray, step: int, team: str, slot: int) -> np.ndarray:
        attention, names = self.attention[team], self._names(team)
        acts = step < self.length and movers(self.seen[team])[step, slot]
        weights = {side: np.where(acts, row, 0) for side, row in attention.drawn(step, slot).items()}
        status = "attends to" if acts else "does not act"
        return beside(frame, names[slot], status, weights, attention.by_row)

    def _page_team(self, team: str, field: Map) -> PageTeam:
        space, seen, attention = self.spaces[team], self.seen[team], self.attention.get(team)
        by_row = attention.by_row if attention else ()
        has_rows = not space.kinds or any(side in space.shapes for side in SIDES)
        return PageTeam(
            name=team,
            title=team,
            player=self.players[team],
            stand_ins=self.stand_ins[team],
            agents=self._names(team),
            options=[kind.actions for kind in space.kinds for _ in kind.agents]
            or [space.actions] * seen["alive"].shape[1],
            alive=seen["alive"],
            actions=self.actions[team],
            probs=self.probs[team],
            values=self.values[team],
            attention=attention.sides if attention else {},
            rows={s: Rows(visible(space, seen, s), field.rows.get((team, s))) for s in SIDES if s in by_row},
            has_rows=has_rows,
            waiting=seen.get("waiting"),
            poses=field.agents.get(team),
        )
