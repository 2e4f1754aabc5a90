"""What a team sees and does, as plain values that networks can be built from."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

Shapes = dict[str, tuple[int, ...]]  # of what one agent sees: "own", "teammates", "opponents" and maps
CHOICES, NUMBERS = "choices", "numbers"  # where the parts of an action go


@dataclass(frozen=True)
class Actions:
    """An agent's action: some discrete choices, then some numbers from -1 to 1, which the arena clips and rescales.

    A lone discrete choice has no axis of its own. A mask has an entry for each option of each choice, then one for
    each number. Where it allows nothing, the action is 0.
    """

    choices: tuple[int, ...] = ()  # how many options each has
    continuous: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return () if len(self.choices) == 1 and not self.continuous else (len(self.choices) + self.continuous,)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.continuous else np.int64)

    @property
    def mask_size(self) -> int:
        return sum(self.choices) + self.continuous

    def allowed(self, alive: np.ndarray, mask: np.ndarray | None) -> list[np.ndarray]:
        """The mask [..., options] of each choice, and then that of all the numbers. `alive` is bool [...]."""
        mask = np.ones((*alive.shape, self.mask_size), bool) if mask is None else mask.copy()
        parts = np.split(mask, np.cumsum(self.choices, dtype=int), axis=-1)
        for allowed in parts[:-1]:
            allowed[..., 0] |= ~allowed.any(-1)
        return parts

    def sample(
        self, alive: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator, chance: float = 1.0
    ) -> np.ndarray:
        """Any actions that are allowed. With no `chance`, the first of each choice and the middle of each range."""
        likings = [chance * rng.random((*alive.shape, options)) for options in self.choices]
        return self.choose(alive, mask, likings, chance * rng.uniform(-1, 1, (*alive.shape, self.continuous)))

    def choose(
        self, alive: np.ndarray, mask: np.ndarray | None, likings: list[np.ndarray], numbers: np.ndarray
    ) -> np.ndarray:
        """Of each choice, the allowed option with the most liking [..., options], from 0 to 1. Then the `numbers`."""
        *choices, used = self.allowed(alive, mask)
        pairs = zip(choices, likings, strict=True)
        best = [np.where(allowed, liking, -1).argmax(-1, keepdims=True) for allowed, liking in pairs]
        actions = np.concatenate([*best, used * numbers], axis=-1)
        return actions.astype(self.dtype).reshape(*alive.shape, *self.shape)

    def fault(self, actions: np.ndarray, alive: np.ndarray, mask: np.ndarray | None) -> str:
        """In words, what is wrong with a choice among `actions` [..., *shape], or nothing. `alive` is bool [...]."""
        first = 0
        for part, options in enumerate(self.choices):
            chosen = actions.reshape(*alive.shape, -1)[..., part]
            if ((chosen < 0) | (chosen >= options) | (chosen % 1 != 0)).any():
                return f"a choice that is not one of 0 to {options - 1}"
            if mask is not None:
                allowed = mask[..., first : first + options]
                was_allowed = np.take_along_axis(allowed, chosen.astype(int)[..., None], axis=-1)[..., 0]
                if (alive & ~np.where(allowed.any(-1), was_allowed, chosen == 0)).any():
                    return "a choice that the mask forbade"
            first += options
        return ""


@dataclass(frozen=True)
class Part:
    """One leaf of a game's observation space or action space. A player is matched to a game by their names."""

    name: str  # its key in a `Dict` space, such as "ship/fuel". It is empty where the game gives no name
    goes_in: str  # "own", "teammates", "opponents" or a map's key. For an action, CHOICES or NUMBERS
    size: int  # how many numbers it has, or how many options if it is a choice


@dataclass(frozen=True)
class Kind:
    """Agents of one team that have the same spaces, in adjacent slots."""

    agents: tuple[str, ...]
    shapes: Shapes  # "own" is always there, and the others if the game has them
    actions: Actions
    parts: tuple[Part, ...] = ()  # of an observation, in the order of its space
    action_parts: tuple[Part, ...] = ()
    # For a replay's map: the columns of x and y in "own", and in a row of "teammates" or "opponents".
    positions: dict[str, tuple[int, int]] = field(default_factory=dict, compare=False)
    offsets: bool = field(default=True, compare=False)  # whether those in rows are measured from the agent


@dataclass(frozen=True)
class TeamSpace:
    """What a team sees and does. `entities.py` describes its observation.

    Where kinds differ, `shapes` and `actions` have room for the largest. What an agent lacks is zeros in its
    observation, and is hidden by its action mask.
    """

    actions: Actions
    kinds: tuple[Kind, ...] = ()  # of a game that gives rows by observer
    state_size: int = 0  # of "state" [games, size], the global state, in an arena that was opened with it
    bots: tuple[str, ...] = ()  # players that the game itself can run for this team
    features: str = "fortattack"  # the name of the `Features` that read its rows, if it has no `kinds`
    points_at: str = ""  # "opponents" or "teammates", if the last options of its action each choose one of those rows

    @property
    def shapes(self) -> Shapes:
        return largest_shapes(kind.shapes for kind in self.kinds)

    @property
    def slots(self) -> list[slice]:
        """Where each kind's agents are in the team."""
        return split_slots(len(kind.agents) for kind in self.kinds)


def largest_shapes(kinds: Iterable[Mapping[str, tuple[int, ...]]]) -> Shapes:
    """For each part that any of the kinds has, the smallest shape with room for them all."""
    largest: Shapes = {}
    for shapes in kinds:
        for name, shape in shapes.items():
            largest[name] = tuple(map(max, shape, largest.get(name, shape)))
    return largest


def split_slots(sizes: Iterable[int]) -> list[slice]:
    """Adjacent slices of these sizes, from 0 on."""
    return [slice(*edges) for edges in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
