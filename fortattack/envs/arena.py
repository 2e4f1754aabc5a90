"""What a game is to everything that plays it: an `Arena` of B games, which a `Venue` opens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from fortattack.envs.scenes import Scene
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError

MAX_STEPS = 10_000  # where the episodes of a game other than FortAttack are cut, by default

# What one team sees: arrays whose first axis is the game. Every game gives "alive", bool [games, agents].
# It may give "action_mask", bool [games, agents, mask size]. entities.py describes the other keys.
# A turn-based game gives "waiting", bool [games, agents]: alive but out of turn, so that its action is ignored.
Observation = dict[str, np.ndarray]
# For some teams, and each game that is being reset: the game's own bot that is to play, or "" for none.
Bots = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class TeamStep:
    """What one step did to one team."""

    reward: np.ndarray  # [games, agents]
    terminated: np.ndarray  # bool [games, agents]: nothing more will come
    truncated: np.ndarray  # bool [games, agents]: cut short, so the next observation still has a value
    score: Any = 0.5  # [games], where done: 1 for a win, 0.5 for a draw or no winner, 0 for a loss


@dataclass(frozen=True)
class Transition:
    """What one step did to B games."""

    teams: dict[str, TeamStep]
    done: np.ndarray  # bool [games]: over for every agent, and waiting to be reset
    # bool [games]: played with no handicap, so the result says how strong the players are. By default, all are.
    fair: np.ndarray = None  # type: ignore[assignment]
    facts: dict[str, np.ndarray] = field(default_factory=dict)  # [games] each, where done: numbers worth averaging

    def __post_init__(self) -> None:
        if self.fair is None:
            object.__setattr__(self, "fair", np.ones_like(self.done, bool))


class Script(Protocol):
    """A player that follows fixed rules."""

    def play(self, obs: Observation, rng: np.random.Generator) -> np.ndarray:
        """The whole team's actions [games, agents]."""

    def action_probs(self, obs: Observation) -> np.ndarray:
        """[games, agents, options]"""


class Arena:
    """B games between named teams, which step together. Nothing resets by itself, so no final observation is lost.

    A user's game is made as `Game(num_games, rng, **env_args)`, and has those two attributes without calling
    `super().__init__`. It sets `team_sizes` and `action_space`, and writes `reset`, `observe` and `step`. Everything
    else has a default. It is played through `BatchedArena`, which checks all that it gives.
    """

    num_games: int
    rng: np.random.Generator  # the source of all its random numbers
    team_sizes: dict[str, int]

    # What a user's game declares. `BatchedArena` reads these into `spaces` and `mirrors`.
    action_space: Any = None  # one agent's Gymnasium space, or a dict of them by team
    positions: ClassVar[Any] = None  # the columns of x and y in its rows, for a replay's map
    mirror: ClassVar[Any] = None  # the image of each of its "actions", and by part the columns that change sign
    points_at: Any = None  # "opponents" or "teammates", if its last actions each choose one of those rows
    bots: Any = None  # by team, the names of players that the game runs itself
    action_names: Any = None  # a name for each of an agent's actions, or a dict of them by team
    render_fps: Any = None  # steps a second, when a person plays

    # What training and judging read.
    spaces: dict[str, TeamSpace]
    mirrors: Mapping[str, Any] = {}  # by team, a `Mirror` under which the game is the same
    roles = ""  # in words, why its teams cannot swap players even though their spaces are the same
    notes: Sequence[str] = ()  # how the game was read, its teams first. Training warns of any added during play

    # From a team to its scripts by name, each a `Script` or a function `(obs, rng)`: the PLAYER bot:NAME.
    # A user's game may give one dict for all teams instead.
    scripts: ClassVar[Any] = staticmethod(lambda team: {})

    _built_in = False  # our own arenas take other arguments, so only their venues can make them

    def __new__(cls, /, num_games: Any = 1, rng: Any = None, *_: Any, **__: Any) -> Self:
        arena = super().__new__(cls)
        if not cls._built_in:
            vars(arena).update(num_games=num_games, rng=np.random.default_rng(rng))
        return arena

    def __init__(self, num_games: int = 1, rng: Any = None) -> None:
        """`__new__` has set both."""

    def reset(self, mask: np.ndarray, *args: Any, **kwargs: Any) -> None:
        """Start anew the games where `mask` (bool [B]) is true. A game that has `bots` also takes `bots: Bots`."""
        raise NotImplementedError

    def observe(self, team: str) -> Observation:
        """What each of a team's N agents sees: "alive" bool [B, N] and "own" [B, N, F].

        It may add rows under "teammates" and "opponents" [B, N, K, G], where a row of zeros is nobody, an
        "action_mask" [B, N, options], and maps [B, N, height, width, channels] under any other keys. An agent that the
        last step ended is not alive, but has its final view.
        """
        raise NotImplementedError

    def step(self, actions: dict[str, Any]) -> Transition:
        """Play each team's actions [B, N, ...]. A game that ends waits for `reset`."""
        raise NotImplementedError

    @cached_property
    def most_playing(self) -> dict[str, int]:
        """By team, the most agents that are in a game at once."""
        return self.team_sizes

    @cached_property
    def handicaps(self) -> dict[str, float]:
        """By team, the share of new games that it starts short of agents. Training changes these in place."""
        return {}

    def state(self) -> np.ndarray:
        """[B, size]: all that a central critic may know."""
        raise NotImplementedError

    def measure_state(self) -> int:
        """The size of `state()`, if that is known before the game is opened with one. Or 0."""
        return 0

    def scene(self, game: int) -> Scene | None:
        """What there is to see in one game, and what has just happened there."""
        return None

    def frame(self, game: int) -> np.ndarray:
        """A picture of one game: uint8 [height, width, 3]."""
        raise InputError(f"{type(self).__name__} cannot draw: give it frame(game), which returns [height, width, 3]")

    def preview(self, actions: dict[str, np.ndarray]) -> np.ndarray | None:
        """A picture of the first game as it is about to play `actions`, if it can draw one while it trains."""
        return None

    def snapshot(self, game: int) -> np.ndarray | None:
        """One game's whole state, if a replay should keep it for each step."""
        return None

    def reseed(self, seed: Any) -> None:
        """Make the games that start after this depend on `seed` alone."""
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def warm_up(self) -> None:
        """Compile whatever `step` needs, and change nothing."""

    def state_dict(self) -> dict[str, Any]:
        """The games in progress, as arrays and plain values. Without any, a resumed run starts new episodes."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from what `state_dict` gave."""

    def close(self) -> None:
        """End any processes. It may be called twice."""


class ArenaWrapper(Arena):
    """Passes everything on to the `inner` arena. A subclass overrides what it changes."""

    _built_in = True

    def __init__(self, inner: Arena) -> None:
        self.inner, self.num_games, self.team_sizes = inner, inner.num_games, inner.team_sizes
        self.spaces, self.mirrors, self.roles, self.notes = inner.spaces, inner.mirrors, inner.roles, inner.notes
        self.most_playing, self.handicaps = inner.most_playing, inner.handicaps
        self.action_names, self.render_fps = inner.action_names, inner.render_fps

    def __getattr__(self, name: str) -> Any:
        """What only some arenas have, such as the `game` that a user's callback reads."""
        if name == "inner":  # while a copy is being made
            raise AttributeError(name)
        return getattr(self.inner, name)

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        self.inner.reset(mask, bots)

    def observe(self, team: str) -> Observation:
        return self.inner.observe(team)

    def step(self, actions: dict[str, Any]) -> Transition:
        return self.inner.step(actions)

    def scripts(self, team: str) -> Mapping[str, Any]:
        return self.inner.scripts(team)

    def measure_state(self) -> int:
        return self.inner.measure_state()

    def scene(self, game: int) -> Scene | None:
        return self.inner.scene(game)

    def frame(self, game: int) -> np.ndarray:
        return self.inner.frame(game)

    def preview(self, actions: dict[str, np.ndarray]) -> np.ndarray | None:
        return self.inner.preview(actions)

    def snapshot(self, game: int) -> np.ndarray | None:
        return self.inner.snapshot(game)

    def reseed(self, seed: Any) -> None:
        self.inner.reseed(seed)

    def warm_up(self) -> None:
        self.inner.warm_up()

    def state_dict(self) -> dict[str, Any]:
        return self.inner.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.inner.load_state_dict(state)

    def close(self) -> None:
        self.inner.close()


class Venue:
    """A game with its options, not yet opened. It holds no game in progress, so it can open any number of arenas."""

    # Whether its arenas run in this process, cost nothing to open, and play the same games again from the same seed.
    in_process = False

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def label(self) -> str:
        """For the name of a run's folder."""
        return self.name

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False, frames: bool = False) -> Arena:
        """`seed` is for `numpy.random.default_rng`. With `state`, observations hold what a central critic needs.

        With `frames`, the arena can draw its games.
        """
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The settings that say what is played, as `fortattack train` names them."""
        return {"env_name": self.name}

    def conditions(self) -> list[str]:
        """Sentences on how this differs from the game's default, for the heading of a result."""
        return []

    def for_judging(self) -> "Venue":
        """The same game, without the rewards that only serve training."""
        return self


def is_arena(thing: object) -> bool:
    """Whether it is the class of a batched game, which `env_name` can name."""
    return isinstance(thing, type) and issubclass(thing, Arena) and not thing._built_in


def describe_options(arguments: Mapping[str, Any], max_steps: int) -> list[str]:
    """`Venue.conditions` for the options that any user's game has."""
    sentences = []
    if arguments:
        sentences.append(f"Arguments: {', '.join(f'{name}={value!r}' for name, value in arguments.items())}.")
    if max_steps != MAX_STEPS:
        sentences.append(f"Episodes are cut at {max_steps:,} steps.")
    return sentences


def movers(obs: Mapping[str, Any]) -> Any:
    """bool [..., agents], from arrays or tensors: the living, less those who are waiting for their turn."""
    return obs["alive"] & ~obs["waiting"] if "waiting" in obs else obs["alive"]


def random_actions(arena: Arena, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each team, any actions that are allowed."""
    seen = {team: arena.observe(team) for team in arena.team_sizes}
    return {t: arena.spaces[t].actions.sample(obs["alive"], obs.get("action_mask"), rng) for t, obs in seen.items()}


def select_games(observation: Observation, games: np.ndarray | slice) -> Observation:
    return {key: array[games] for key, array in observation.items()}
