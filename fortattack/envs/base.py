"""The class from which a user's batched game descends."""

from typing import Any, Self

import numpy as np

from fortattack.envs.arena import Observation, Transition


class Arena:
    """B games that step together, in NumPy. It is made as `Game(num_games, rng, **env_args)`, and has those two
    attributes without calling `super().__init__`. Draw every random number from `rng`.

    A game sets `team_sizes` and `action_space`, and writes the three methods below. It may also have:
    - `state_dict()` and `load_state_dict(state)`: its arrays, but not `rng`, so that a run resumes exactly.
    - `state()`: [B, size], all that a central critic may know.
    - `frame(game)`: a picture of one game, [height, width, 3].
    - `positions`: the columns of x and y in its rows, for a replay's map.
    - `mirror`: a symmetry, as the image of each of its `actions`, and by part the columns that change sign.
    - `points_at`: "opponents" or "teammates", if its last actions each choose one of those rows.
    - `bots`: by team, names of players that it runs itself. It gets `reset(mask, bots)`, with a name or "" a game.
    - `scripts`: functions `(obs, rng)` by name, each the PLAYER bot:NAME, or a method that gives those of a team.
    """

    team_sizes: dict[str, int]
    action_space: Any  # one agent's Gymnasium space, or a dict of them by team
    num_games: int
    rng: np.random.Generator

    def __new__(cls, num_games: int = 1, rng: Any = None, *_: Any, **__: Any) -> Self:
        game = super().__new__(cls)
        vars(game).update(num_games=num_games, rng=np.random.default_rng(rng))
        return game

    def __init__(self, num_games: int = 1, rng: Any = None) -> None:
        """There is nothing left to do."""

    def reset(self, mask: np.ndarray) -> None:
        """Start anew the games where `mask` (bool [B]) is true, and leave the others as they are."""
        raise NotImplementedError

    def observe(self, team: str) -> Observation:
        """What each of a team's N agents sees: "alive" bool [B, N] and "own" [B, N, F].

        It may add rows under "teammates" and "opponents" [B, N, K, G], where a row of zeros is nobody, an
        "action_mask" [B, N, options], and maps [B, N, height, width, channels] under any other keys.
        """
        raise NotImplementedError

    def step(self, actions: dict[str, Any]) -> Transition:
        """Play each team's actions [B, N, ...], which are in its space. Games that end wait for `reset`."""
        raise NotImplementedError


def is_arena(thing: object) -> bool:
    return isinstance(thing, type) and issubclass(thing, Arena)
