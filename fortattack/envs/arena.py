"""The seam between games and everything that plays them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from fortattack.envs.spaces import TeamSpace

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
    score: np.ndarray  # [games], where done: 1 for a win, 0.5 for a draw, 0 for a loss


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


class Arena(Protocol):
    """A batch of games between named teams. Nothing resets by itself, so final observations are never lost.

    An arena may have any of these too:
    - `frame(game)`: a picture, uint8 [height, width, 3].
    - `preview(actions)`: a picture of its first game as it is about to play these, even without `frames=True`.
    - `snapshot(game)`: an array of the game's whole state, which a recorded episode keeps for each step.
    - `reseed(seed)`: the games that start from now on depend on `seed` alone. It saves opening another arena.
    - `scripts(team)`: a `Script`, or a function `(obs, rng)`, by name, for the PLAYER bot:NAME.
    - `handicaps`: by team, the share of new games that it starts short of agents, which training may change.
    - `mirrors`: by team, a `Mirror` under which the game is the same.
    - `roles`: in words, why its teams cannot swap players even though their spaces are the same.
    - `notes`: sentences on how the game was read, its teams first. Training warns of any that are added during play.
    - `warm_up()`: compiles whatever `step` needs, and changes nothing.
    """

    @property
    def num_games(self) -> int: ...

    @property
    def team_sizes(self) -> dict[str, int]: ...

    @property
    def spaces(self) -> dict[str, TeamSpace]: ...

    def observe(self, team: str) -> Observation:
        """Arrays that the caller may keep. An agent that the last step ended is not alive, but has its final view."""

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        """Play `actions`: [games, agents, *shape] for each team. What a finished game gives means nothing."""

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        """Start anew the games where `mask` (bool [games]) is true."""

    def state_dict(self) -> dict[str, Any]:
        """The games in progress, as arrays and plain values, or nothing if they cannot be kept."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...

    def close(self) -> None:
        """End any processes. It may be called twice."""


class Venue(Protocol):
    """A game with its options, from which arenas are opened. `BaseVenue` has all that one may add to this."""

    @property
    def name(self) -> str: ...

    def open(self, num_games: int, seed: Any = 0, *, state: bool = False) -> Arena:
        """`seed` is for `numpy.random.default_rng`. With `state`, observations hold what a central critic needs.

        A game that draws itself also takes `frames=True`, and its arena then has `frame(game)`.
        """


def movers(obs: Mapping[str, Any]) -> Any:
    """bool [..., agents], from arrays or tensors: the living, less those who are waiting for their turn."""
    return obs["alive"] & ~obs["waiting"] if "waiting" in obs else obs["alive"]


def random_actions(arena: Arena, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each team, any actions that are allowed."""
    seen = {team: arena.observe(team) for team in arena.team_sizes}
    return {t: arena.spaces[t].actions.sample(obs["alive"], obs.get("action_mask"), rng) for t, obs in seen.items()}


def select_games(observation: Observation, games: np.ndarray | slice) -> Observation:
    return {key: array[games] for key, array in observation.items()}
