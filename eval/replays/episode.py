"""One recorded episode of any game, with all that lay behind each move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eval.page import inline
from eval.page.content import PageEpisode, PageTeam, Rows
from eval.replays.attention import Attention, attention_arrays, save_arrays
from eval.replays.maps import Map, lay_out
from eval.replays.pictures import draw_frames, scene_palette
from fortattack.envs.arena import Observation
from fortattack.envs.entities import SIDES, visible
from fortattack.envs.scenes import Scene
from fortattack.envs.spaces import TeamSpace
from fortattack.game.drawing.stage import Stage
from fortattack.utils.gifs import Palette


@dataclass(frozen=True, eq=False)
class Episode:
    """The dicts are by team, for its N agents. Whatever has a row for each step was chosen in `seen` at that step.

    Where one number names an agent, agents are counted team by team.
    """

    players: dict[str, str]
    stand_ins: dict[str, dict[int, str]]  # by slot, who played in place of the team's player
    spaces: dict[str, TeamSpace]
    scores: dict[str, float]  # empty while it goes on
    returns: dict[str, float]  # an agent's, on average
    seen: dict[str, Observation]  # arrays [steps + 1, ...]; maps are left out, as they would fill the memory
    actions: dict[str, np.ndarray]  # [steps, N, *the shape of an action]
    probs: dict[str, np.ndarray]  # [steps, N, options], as in `Insight`; NaN for a bot that the game itself runs
    values: dict[str, np.ndarray]  # [steps, N, 2]: own return, team's score; NaN where a player estimates none
    attention: dict[str, Attention]  # a team that a script or an MLP plays has none
    pictures: list[bytes]  # the game's own steps + 1 frames as PNG files, if it drew them
    snapshots: list[np.ndarray]  # steps + 1 of them, if its arena has `snapshot`
    scenes: Sequence[Scene] = ()  # steps + 1 of them, if the game describes itself
    action_names: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)  # by slot

    @property
    def palette(self) -> Palette:
        """For a GIF. Each of a game's own frames gets its own."""
        return scene_palette(self.for_page()) if self.scenes else None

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
        cause = f"{self._told_ending}; " if self._told_ending else ""
        return f"{winners}{cause}returns after {self.length} steps: {self._returns()}"

    def frames(self, agent: int | None = None) -> Iterator[np.ndarray]:
        """uint8 [H, W, 3] for each state: the game's scenes or else its own pictures, with `agent`'s attention."""
        return draw_frames(self.for_page(), agent)

    def save_attention(self, path: Path) -> Path:
        """Write the weights, and each team's `<team>_actions` and `<team>_alive`, to a .npz file."""
        moves = {f"{team}_{name}": getattr(self, name)[team] for team in self.players for name in ("actions", "alive")}
        return save_arrays(path, moves | attention_arrays(self.attention))

    def for_page(self) -> PageEpisode:
        winners = [team for team, score in self.scores.items() if score > 0.5]
        winner = winners[0] if len(winners) == 1 else None
        headline = "Draw" if len(self.scores) > 1 and set(self.scores.values()) == {0.5} else "The end"
        stage = Stage(self.scenes, {team: self._names(team) for team in self.players}) if self.scenes else None
        layout = self._staged(stage) if stage else lay_out(self.spaces, self.seen)
        return PageEpisode(
            teams=[self._page_team(team, layout) for team in self.players],
            winner=winner,
            headline="" if not self.scores else headline if winner is None else f"{winner} won",
            cause=self._told_ending or f"returns {self._returns()}",
            tells_survivors=any(seen["alive"][-1].any() for seen in self.seen.values()),
            pictures=self.pictures,
            map_note=layout.note,
            stage=stage,
        )

    def _repr_html_(self) -> str:
        return inline([self])

    @property
    def _told_ending(self) -> str:
        return " ".join(str(self.scenes[-1].ending or "").split()) if self.scenes else ""

    def _returns(self) -> str:
        return ", ".join(f"{team} {value:.4g}" for team, value in self.returns.items())

    def _names(self, team: str) -> list[str]:
        named = [agent for kind in self.spaces[team].kinds for agent in kind.agents]
        return named or [f"{team} {slot}" for slot in range(self.actions[team].shape[1])]

    def _staged(self, stage: Stage) -> Map:
        """The map that the game's scenes give."""
        layout, first = Map(), 0
        for team, names in stage.agents.items():
            layout.agents[team] = stage.bodies[:, first : first + len(names), :3]
            first += len(names)
            for side in SIDES:
                if shape := self.spaces[team].shapes.get(side):
                    layout.whom[team, side], layout.rows[team, side] = stage.rows(team, side, shape[0])
        return layout

    def _page_team(self, team: str, layout: Map) -> PageTeam:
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
            rows={
                side: Rows(visible(space, seen, side), layout.rows.get((team, side)), layout.whom.get((team, side)))
                for side in SIDES
                if side in by_row
            },
            has_rows=has_rows,
            waiting=seen.get("waiting"),
            poses=layout.agents.get(team),
            action_names=self.action_names.get(team, ()),
        )
