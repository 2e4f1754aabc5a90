"""Small games with known answers. The recipe was tuned on none but `Hover`. Shapes: B games, N agents."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

import fortattack


class Timed(fortattack.Arena):
    """One team, whose episodes last `length` steps. A subclass writes `start`, `view` and `move`."""

    agents, length = 1, 1

    def __init__(self, num_games: int, rng: np.random.Generator) -> None:
        self.team_sizes = {"crew": self.agents}
        self.steps = np.zeros(num_games, np.int64)
        self.numbers = np.zeros((3, num_games, self.agents))  # whatever the game keeps of each agent

    def reset(self, mask: np.ndarray) -> None:
        self.steps[mask], self.numbers[:, mask] = 0, self.start((int(mask.sum()), self.agents))

    def observe(self, team: str) -> dict[str, np.ndarray]:
        own = np.stack(np.broadcast_arrays(*self.view()), axis=-1)
        return {"alive": np.ones(own.shape[:2], bool), "own": own}

    def step(self, actions: dict[str, np.ndarray]) -> fortattack.Transition:
        self.steps += 1
        reward, done = self.move(actions["crew"]), self.steps == self.length
        return fortattack.Transition(
            {"crew": fortattack.TeamStep(reward, done, np.zeros_like(done), np.full(len(done), 0.5))}, done
        )

    def start(self, shape: tuple[int, int]) -> Any:
        raise NotImplementedError

    def view(self) -> Any:
        raise NotImplementedError

    def move(self, actions: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Hover(Timed):
    """A 1,000 kg craft, in metres and newtons, is paid if it ends within 5 m of its height and under 2 m/s. Best: 1."""

    action_space, length = Box(0, 30_000, (1,)), 40

    def start(self, shape: tuple[int, int]) -> Any:
        goal = self.rng.uniform(2000, 2100, shape)
        return goal + self.rng.uniform(-50, 50, shape), np.zeros(shape), goal

    def view(self) -> Any:
        height, speed, goal = self.numbers
        return height, speed, goal - height

    def move(self, actions: np.ndarray) -> np.ndarray:
        height, speed, goal = self.numbers
        before = abs(goal - height)
        speed += 0.5 * (actions[..., 0] / 1000 - 9.8)
        height += 0.5 * speed
        has_arrived = (abs(goal - height) < 5) & (abs(speed) < 2) & (self.steps == self.length)[:, None]
        return has_arrived + (before - abs(goal - height)) / 10_000


class Relay(Timed):
    """Each of four agents must press the button that its cue names. The team is paid 0.001 if all do. Best: 0.001."""

    action_space, agents = Discrete(4), 4

    def start(self, shape: tuple[int, int]) -> Any:
        return self.rng.integers(4, size=(3, *shape))

    def view(self) -> Any:
        return self.numbers  # the cue, and two numbers that mean nothing

    def move(self, actions: np.ndarray) -> np.ndarray:
        return 0.001 * (actions == self.numbers[0]).all(axis=1)


class Corridor(Timed):
    """Of three moves, one goes on, one goes back and one stays. Ending 10 cells along pays 5,000. Best: 5,000."""

    action_space, length = Discrete(3), 30

    def start(self, shape: tuple[int, int]) -> Any:
        return np.zeros((3, *shape))

    def view(self) -> Any:
        return self.numbers[0], self.numbers[0] % 2, self.steps[:, None]

    def move(self, actions: np.ndarray) -> np.ndarray:
        cell = self.numbers[0]
        cell[:] = (cell + (actions - 1) * np.where(cell % 2, 1, -1) * (cell < 10)).clip(0, 10)
        return 5000.0 * (cell == 10) * (self.steps == self.length)[:, None]


class Password(Timed):
    """The last of 40 moves must repeat one of three cues, which showed only at the first. Best: 1; chance: 1/3."""

    action_space, length = Discrete(3), 40

    def start(self, shape: tuple[int, int]) -> Any:
        return self.rng.integers(3, size=(3, *shape))

    def view(self) -> Any:
        is_first = (self.steps == 0)[:, None]
        return *(is_first & (self.numbers[0] == cue) for cue in range(3)), self.steps[:, None]

    def move(self, actions: np.ndarray) -> np.ndarray:
        return 1.0 * (actions == self.numbers[0]) * (self.steps == self.length)[:, None]


class Dock(Timed):
    """Two tugs, each seeing only its own berth's offset, are paid as one for the metres that both gain. Each that ends
    within 20 m earns them 1,000 more. Best: 4,000.
    """

    action_space, agents, length = Box(-100, 100, (2,)), 2, 20

    def start(self, shape: tuple[int, int]) -> Any:
        bearing = self.rng.uniform(0, 2 * np.pi, shape)
        return 1000 * np.cos(bearing), 1000 * np.sin(bearing), np.zeros(shape)

    def view(self) -> Any:
        return self.numbers[0], self.numbers[1], self.steps[:, None]

    def move(self, actions: np.ndarray) -> np.ndarray:
        before = np.hypot(*self.numbers[:2])
        self.numbers[:2] -= np.moveaxis(actions, -1, 0)
        after = np.hypot(*self.numbers[:2])
        return (before - after + 1000 * (after < 20) * (self.steps == self.length)[:, None]).sum(axis=1)


class Muster(Timed):
    """In each of five rounds, of four agents only the tallest must step forward. The team then gets 100. Best: 500."""

    action_space, agents, length = Discrete(2), 4, 5

    def start(self, shape: tuple[int, int]) -> Any:
        return self.rng.normal(170, 10, (3, *shape))

    def view(self) -> Any:
        return self.numbers[:1]

    def observe(self, team: str) -> dict[str, np.ndarray]:
        others = np.stack([np.roll(self.numbers[0], shift, axis=1) for shift in range(1, self.agents)], axis=-1)
        return super().observe(team) | {"teammates": others[..., None]}

    def move(self, actions: np.ndarray) -> np.ndarray:
        heights = self.numbers[0]
        is_right = (actions == (heights == heights.max(axis=1, keepdims=True))).all(axis=1)
        self.numbers[:] = self.start(heights.shape)
        return 100.0 * is_right


class Standoff(fortattack.Arena):
    """A game of many draws: nine rounds in ten are called off. In the rest, each of five moves beats the next one."""

    action_space = Discrete(5)
    # [a player's move, the other's]. The wins differ in size, so uniform play is no equilibrium.
    chips = np.roll(np.diag([1.0, 2, 1, 3, 1]), 1, axis=1)
    chips = chips - chips.T

    def __init__(self, num_games: int, rng: np.random.Generator) -> None:
        self.team_sizes = {"first": 1, "second": 1}

    def reset(self, mask: np.ndarray) -> None:
        """An episode is one step, so there is no state."""

    def observe(self, team: str) -> dict[str, np.ndarray]:
        return {"alive": np.ones((self.num_games, 1), bool), "own": np.ones((self.num_games, 1, 1))}

    def step(self, actions: dict[str, np.ndarray]) -> fortattack.Transition:
        won = self.chips[actions["first"][:, 0], actions["second"][:, 0]] * (self.rng.random(self.num_games) < 0.1)
        done = np.ones(self.num_games, bool)
        teams = {
            team: fortattack.TeamStep(sign * won, done, ~done, (1 + np.sign(sign * won)) / 2)
            for team, sign in zip(self.team_sizes, (1, -1), strict=True)
        }
        return fortattack.Transition(teams, done)
