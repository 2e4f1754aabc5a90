"""One recorded episode of FortAttack, which is drawn from its states: as pictures, a page or files."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from eval.page import inline
from eval.page.content import PageEpisode, PageTeam
from eval.replays.attention import Attention, attention_arrays, check_attends, save_arrays
from eval.replays.episode import Episode
from eval.replays.kills import hitters
from fortattack.envs.entities import OPPONENTS, SEES, TEAMMATES
from fortattack.game.arena import SPACE, FortArena
from fortattack.game.drawing import Focus, draw_frame
from fortattack.game.drawing.frame import VERDICTS
from fortattack.game.drawing.palette import GIF_COLOURS
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, HEADING, TEAMS, Outcome, Rules, X, Y
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write


@dataclass(frozen=True, eq=False)
class Replay:
    """Agents are numbered as in the game, guards first. Whatever has a row for each step belongs to `states[t]`."""

    states: np.ndarray  # float64 [steps + 1, agents, 6]
    actions: np.ndarray  # int [steps, agents]
    outcome: int
    num_guards: int
    rules: Rules = field(default_factory=Rules)
    players: dict[str, str] = field(default_factory=dict)  # a name for each team
    attention: dict[str, Attention] = field(default_factory=dict)  # by team; a script or an MLP has none
    probs: np.ndarray | None = None  # [steps, agents, 8]
    values: np.ndarray | None = None  # [steps, agents, 2]: own return, team's score; NaN where a player estimates none
    stand_ins: dict[int, str] = field(default_factory=dict)  # names, by agent
    sight: Sight = field(default_factory=Sight)
    visible: np.ndarray | None = None  # bool [steps, agents, agents], under limited sight: row i is whom agent i sees
    episode: Episode | None = None  # the same by team, as for any game, with observations, scores and returns

    palette = GIF_COLOURS

    @classmethod
    def of(cls, episode: Episode, arena: FortArena, facts: Mapping[str, np.ndarray]) -> "Replay":
        """From what the recorder kept, and the `Transition.facts` of the last step."""
        first, by_team = {GUARDS: 0, ATTACKERS: arena.game.num_guards}, (episode.actions, episode.probs, episode.values)
        actions, probs, values = (np.hstack([each[team] for team in TEAMS]) for each in by_team)
        is_script = np.isnan(values[..., :1])  # which no limit of sight binds
        return cls(
            np.stack(episode.snapshots),
            actions,
            next((end for end in VERDICTS if facts.get(end.name.lower())), Outcome.PLAYING),
            arena.game.num_guards,
            arena.game.rules,
            episode.players,
            episode.attention,
            probs,
            values,
            {first[team] + slot: name for team in TEAMS for slot, name in episode.stand_ins[team].items()},
            arena.sight,
            None if arena.sight == Sight() else _visible(episode) | is_script,
            episode,
        )

    @property
    def length(self) -> int:
        return len(self.actions)

    @property
    def ending(self) -> str:
        return f"{Outcome(self.outcome).name.lower().replace('_', ' ')} at step {len(self.actions)}"

    def frames(self, agent: int | None = None) -> Iterator[np.ndarray]:
        """A picture (uint8 [H, W, 3]) of each state, with `agent`'s attention: the last round's, averaged over heads.

        By default that is the longest-lived agent with attention. If there is none, the pictures show the game alone.
        """
        lifetimes = np.count_nonzero(self.states[..., ALIVE], axis=0)
        attends = list(map(self.attends, range(len(lifetimes))))
        if agent is None:
            agent = max(np.flatnonzero(attends).tolist(), key=lifetimes.__getitem__, default=None)
        else:
            agent = check_attends(agent, attends)
        return (self._frame(step, agent) for step in range(len(self.states)))

    def save_states(self, path: Path) -> Path:
        """Write `states` as the original's `--out-file` did. Returns the file: `path`, with .npy added if need be."""
        path = _with_suffix(path, ".npy")
        with atomic_write(path) as draft:
            np.save(draft, np.asarray(self.states, np.float64), allow_pickle=False)
        return path

    def save_attention(self, path: Path) -> Path:
        """Write `<team>_teammates` and `<team>_opponents`, and the episode that they belong to, to a .npz file."""
        if not self.attention:
            raise InputError("neither team has attention to save: let a trained network play one of them")
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ("states", "actions", "outcome", "num_guards")}
        return save_arrays(_with_suffix(path, ".npz"), arrays | attention_arrays(self.attention))

    def attends(self, agent: int) -> bool:
        team, slot = self._place(agent)
        return team in self.attention and self.attention[team].attends(slot)

    def for_page(self) -> PageEpisode:
        winner, cause = VERDICTS.get(Outcome(self.outcome), (None, ""))
        deaths = np.argwhere(np.diff((self.states[..., ALIVE] != 0).astype(int), axis=0) < 0).tolist()
        return PageEpisode(
            teams=list(map(self._page_team, TEAMS)),
            winner=winner,
            headline=f"{winner.capitalize()} win" if winner else "",
            cause=cause,
            killers={
                (step, victim): hitters(self.states[step], self.actions[step], self.num_guards, self.rules, victim)
                for step, victim in deaths
            },
            visible=self.visible,
            fort=msgspec.to_builtins({"rules": self.rules, "sight": self.sight}),
        )

    def _repr_html_(self) -> str:
        return inline([self])

    def _agents(self, team: str) -> range:
        return range(self.num_guards) if team == GUARDS else range(self.num_guards, self.states.shape[1])

    def _place(self, agent: int) -> tuple[str, int]:
        """The agent's team, and its slot in that."""
        return (GUARDS, agent) if agent < self.num_guards else (ATTACKERS, agent - self.num_guards)

    def _page_team(self, team: str) -> PageTeam:
        agents = self._agents(team)
        rows = self.states[:, agents]
        return PageTeam(
            name=team,
            title=team.capitalize(),
            player=self.players.get(team, ""),
            stand_ins={agents.index(agent): name for agent, name in self.stand_ins.items() if agent in agents},
            agents=[f"{team[:-1].capitalize()} {agent}" for agent in agents],
            options=[SPACE.actions] * len(agents),
            action_names=[FortArena.action_names] * len(agents),
            alive=rows[..., ALIVE] != 0,
            actions=self.actions[:, agents],
            probs=None if self.probs is None else self.probs[:, agents],
            values=None if self.values is None else self.values[:, agents],
            attention=self.attention[team].sides if team in self.attention else {},
            poses=np.stack([rows[..., X], rows[..., Y], rows[..., HEADING] % math.tau], axis=-1),
        )

    def _frame(self, step: int, agent: int | None) -> np.ndarray:
        last = step == len(self.actions)
        return draw_frame(
            self.states[step],
            self.num_guards,
            rules=self.rules,
            actions=None if last else self.actions[step],
            step=step,
            outcome=self.outcome if last else Outcome.PLAYING,
            focus=None if agent is None else self._focus(step, agent),
            players=self.players,
        )

    def _focus(self, step: int, agent: int) -> Focus:
        team, slot = self._place(agent)
        own, drawn = len(self._agents(team)), self.attention[team].drawn(step, slot)
        others = self.states.shape[1] - own
        return Focus(agent, drawn.get(TEAMMATES, np.zeros(own)), drawn.get(OPPONENTS, np.zeros(others)))


def _visible(episode: Episode) -> np.ndarray:
    """bool [steps, agents, agents], from each team's masks."""

    def block(team: str, other: str) -> np.ndarray:
        everyone = np.ones((*episode.seen[team]["alive"].shape, episode.alive[other].shape[1]), bool)
        return episode.seen[team].get(SEES[TEAMMATES if team == other else OPPONENTS], everyone)[:-1]

    return np.block([[block(team, other) for other in TEAMS] for team in TEAMS])


def _with_suffix(path: Path, suffix: str) -> Path:
    return Path(path if str(path).endswith(suffix) else f"{path}{suffix}")
