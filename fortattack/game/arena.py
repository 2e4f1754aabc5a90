"""FortAttack as an `Arena`, and the `Venue` that opens it."""

from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

import numpy as np
from msgspec.structs import asdict

from fortattack.envs.arena import Arena, Bots, Observation, Script, TeamStep, Transition, Venue
from fortattack.envs.signals import Mirror
from fortattack.envs.spaces import Actions, TeamSpace
from fortattack.game.batch import Game
from fortattack.game.bots import BOTS, BotUnderRules
from fortattack.game.features import FEATURES
from fortattack.game.open_batch import OpenGame
from fortattack.game.openness import Openness
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, NAME, PHYSICS, TEAMS, Action, Outcome, Rules
from fortattack.game.sight import Sight
from fortattack.utils.arrays import team_sum

SPACE = TeamSpace(Actions((len(Action),)), features=FEATURES.name)
# Left for right. In a row, x and vx change sign, and the heading h becomes π - h.
_MIRROR = Mirror(
    actions=(0, 2, 1, 3, 4, 6, 5, 7),
    signs=dict.fromkeys(("own", "opponents"), (1, -1, 1, -1, -1, 1)),
    shifts=dict.fromkeys(("own", "opponents"), (0, 0, 0, np.pi, 0, 0)),
)
_ENDINGS = {end.name.lower(): end.value for end in (Outcome.ATTACKERS_DEAD, Outcome.TIME_UP, Outcome.FORT_REACHED)}


def observation(own: np.ndarray, opponents: np.ndarray, steps: np.ndarray, max_steps: int) -> Observation:
    """What a team sees, from rows [games, N, 6] and [games, M, 6] and the steps played so far [games]."""
    return {
        "alive": own[..., ALIVE] != 0,
        "own": own.astype(np.float32, order="C"),
        "opponents": opponents.astype(np.float32, order="C"),
        "time_left": (1 - steps / max_steps).astype(np.float32),
    }


class FortArena(Arena):
    """A `Game` as two teams, which see everything unless `sight` limits them.

    `handicaps` holds, for each team, the share of new games that it starts short of agents. Open teams have none.
    """

    _built_in = True
    roles = "guards and attackers have opposite goals, and nothing that an agent sees says which it is"
    mirrors = MappingProxyType(dict.fromkeys(TEAMS, _MIRROR))
    action_names = tuple(action.name.lower().replace("_", " ") for action in Action)

    def __init__(self, game: Game, sight: Sight | None = None) -> None:
        self.game, self.sight, self.spaces = game, sight or Sight(), dict.fromkeys(TEAMS, SPACE)
        self.num_games, self.rng = game.num_games, game.rng
        self.team_sizes = {GUARDS: game.num_guards, ATTACKERS: game.num_attackers}
        self.handicaps = {} if isinstance(game, OpenGame) else {GUARDS: 0.0, ATTACKERS: 0.0}
        openness = game.openness if isinstance(game, OpenGame) else Openness()
        self.most_playing = {team: openness.sizes(team, size)[1] for team, size in self.team_sizes.items()}
        self._agents = {GUARDS: slice(game.num_guards), ATTACKERS: slice(game.num_guards, None)}
        self._fair = np.ones(game.num_games, bool)
        self._links = self._drawn_links()

    def observe(self, team: str) -> Observation:
        game, rival = self.game, ATTACKERS if team == GUARDS else GUARDS
        rows = game.state[:, self._agents[team]], game.state[:, self._agents[rival]]
        return observation(*rows, game.steps, game.max_steps) | self.sight.masks(*rows, self._links.get(team))

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        result = self.game.step(np.concatenate([actions[GUARDS], actions[ATTACKERS]], axis=1))
        self._links = self._drawn_links()
        ended = {name: result.outcome == code for name, code in _ENDINGS.items()}
        if isinstance(game := self.game, OpenGame) and game.openness.ad_hoc:
            ended["first_guard_dead"] = result.outcome == Outcome.FIRST_GUARD_DEAD.value
            ended["first_guard_return"] = game.first_return.copy()
        done = result.outcome != Outcome.PLAYING.value
        taken = (ended["fort_reached"] | ended.get("first_guard_dead", False)).astype(float)
        alive = self.game.state[..., ALIVE] != 0
        terminated = ~alive | done[:, None]
        truncated = np.zeros(alive.shape, bool)  # time up is a rule of the game, not a cut
        scores = {GUARDS: 1 - taken, ATTACKERS: taken}
        teams = {
            team: TeamStep(result.reward[:, agents], terminated[:, agents], truncated[:, agents], scores[team])
            for team, agents in self._agents.items()
        }
        living = alive.astype(np.int64)
        facts = ended | {f"{team}_alive": team_sum(living[:, agents]) for team, agents in self._agents.items()}
        return Transition(teams, done, self._fair.copy(), facts)

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        self.game.reset(mask)
        self._fair[mask] = True
        for team, share in self.handicaps.items():
            if share and self.team_sizes[team] > 1:
                self._bench(team, np.flatnonzero(mask)[self.game.rng.random(np.count_nonzero(mask)) < share])

    def scripts(self, team: str) -> dict[str, Script]:
        return {name: BotUnderRules(bot, self.game.rules) for name, bot in BOTS.items() if team in bot.teams}

    def snapshot(self, game: int) -> np.ndarray:
        return self.game.state[game].copy()

    def preview(self, actions: dict[str, np.ndarray]) -> np.ndarray:
        from fortattack.game.drawing import draw_frame  # training never pays for the drawing libraries

        game, moves = self.game, np.concatenate([actions[team][0] for team in TEAMS])
        return draw_frame(game.state[0], game.num_guards, rules=game.rules, actions=moves, step=int(game.steps[0]))

    def warm_up(self) -> None:
        Game(seed=0).step(np.zeros((1, 10), np.int64))

    def _drawn_links(self) -> dict[str, np.ndarray]:
        """bool [games, N, N] by team, under dropout. They are drawn once a step, so that looking changes nothing."""
        sizes = self.team_sizes if self.sight.dropout_masking else {}
        return {t: self.game.rng.random((self.num_games, n, n)) >= self.sight.dropout_rate for t, n in sizes.items()}

    def _bench(self, team: str, games: np.ndarray) -> None:
        """Take from one to all but one of a team's agents out of `games`, before their first step."""
        size = self.team_sizes[team]
        remaining = self.game.rng.integers(1, size, (len(games), 1))
        order = self.game.rng.random((len(games), size)).argsort(axis=1)
        self.game.state[games, self._agents[team], ALIVE] = order < remaining
        self._fair[games] = False

    def state_dict(self) -> dict[str, Any]:
        return {
            "state": self.game.state.copy(),
            "steps": self.game.steps.copy(),
            "rng": self.game.rng.bit_generator.state,
            "fair": self._fair.copy(),
            "handicaps": dict(self.handicaps),
            "links": dict(self._links),
        } | (self.game.state_dict() if isinstance(self.game, OpenGame) else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.game.state, self.game.steps = state["state"], state["steps"]
        self.game.rng.bit_generator.state = state["rng"]
        self._fair[:] = state["fair"]
        self.handicaps.update(state["handicaps"])
        self._links = dict(state["links"])
        if isinstance(self.game, OpenGame):
            self.game.load_state_dict(state)


@dataclass(frozen=True)
class FortVenue(Venue):
    """FortAttack with its team sizes and options."""

    num_guards: int = 5
    num_attackers: int = 5
    max_steps: int = 100
    rules: Rules = field(default_factory=Rules)
    sight: Sight = field(default_factory=Sight)
    openness: Openness = field(default_factory=Openness)

    name = NAME
    in_process = True

    @property
    def label(self) -> str:
        return f"{self.num_guards}v{self.num_attackers}"

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> FortArena:
        """The rows are the whole state, and it can always be drawn, so `state` and `frames` add nothing."""
        rng = np.random.default_rng(seed)
        game = num_games, self.num_guards, self.num_attackers, self.max_steps, rng, self.rules
        return FortArena(Game(*game) if self.openness == Openness() else OpenGame(self.openness, *game), self.sight)

    def settings(self) -> dict[str, Any]:
        sizes = {"num_guards": self.num_guards, "num_attackers": self.num_attackers, "num_env_steps": self.max_steps}
        return super().settings() | sizes | asdict(self.sight) | asdict(self.openness) | asdict(self.rules)

    def conditions(self) -> list[str]:
        paper = asdict(Rules())
        changes = [f"{name} {value:g}" for name, value in asdict(self.rules).items() if value != paper[name]]
        if self.max_steps != FortVenue.max_steps:
            changes.append(f"{self.max_steps:,} steps at most")
        changes += self.sight.in_words() + self.openness.in_words((self.num_guards, self.num_attackers))
        return [f"Not the paper's game: {', '.join(changes)}."] if changes else []

    def for_judging(self) -> "FortVenue":
        """With the paper's rewards."""
        physics = {name: getattr(self.rules, name) for name in PHYSICS}
        return replace(self, rules=Rules(**physics | ({"post_reward": 0.0} if self.openness.ad_hoc else {})))
