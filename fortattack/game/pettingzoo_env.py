"""One game of FortAttack behind PettingZoo's parallel API."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from fortattack.game.batch import Game
from fortattack.game.rules import ALIVE, Action, Outcome, Rules
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count

Observations = dict[str, np.ndarray]
Infos = dict[str, dict[str, Any]]


class FortAttackParallelEnv(ParallelEnv[str, np.ndarray, int]):
    """Agents `guard_0`, ... and `attacker_0`, ..., each with the eight actions of `Action`.

    An observation is float32 [8 * agents + 1]: the agent's own row, its teammates', its opponents', and the share
    of the game's time that is left. A row is `alive, x, y, cos heading, sin heading, vx, vy, is guard`, or zeros for
    the dead. An agent terminates when it dies or the game ends, time up included; nothing is ever truncated.
    Every info holds the game's `"outcome"`, coded as `Outcome`, and the last one a `"score"`: 1 for a win, else 0.
    """

    metadata = {"name": "fortattack_v1", "render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        num_guards: int = 5,
        num_attackers: int = 5,
        max_steps: int = 100,
        rules: Rules | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode cannot be {render_mode!r}: choose None or 'rgb_array'")
        self.render_mode = render_mode
        self.game = Game(1, num_guards, num_attackers, max_steps, rules=rules)
        self.possible_agents = [f"guard_{i}" for i in range(num_guards)]
        self.possible_agents += [f"attacker_{i}" for i in range(num_attackers)]
        self.agents: list[str] = []
        self._slots = {agent: slot for slot, agent in enumerate(self.possible_agents)}
        self._is_guard = np.arange(len(self._slots)) < num_guards
        self._row_orders = {agent: _row_order(slot, self._is_guard) for agent, slot in self._slots.items()}
        self._last_move: tuple[np.ndarray, np.ndarray] | None = None  # a state, and the actions played from it
        self._outcome = Outcome.PLAYING

        self._row_low, self._row_high = _row_bounds(self.game.rules)
        low = _flat(np.tile(self._row_low, len(self._slots)), time_left=0)
        high = _flat(np.tile(self._row_high, len(self._slots)), time_left=1)
        self.state_space = Box(low, high)
        self.observation_spaces = {agent: Box(low, high) for agent in self.possible_agents}
        self.action_spaces = {agent: Discrete(len(Action)) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observations, Infos]:
        """Start a game: with a seed, the one that `Game(seed=seed)` starts. No option is read."""
        if seed is not None:
            self.game.rng = np.random.default_rng(check_count("seed", seed, least=0))
        self.game.reset()
        self.agents = list(self.possible_agents)
        self._last_move, self._outcome = None, Outcome.PLAYING
        return self._observations(), self._infos()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Play an action for each of `agents`. Actions for the dead are ignored."""
        if not self.agents:
            raise InputError("no episode is under way: call reset")
        joint = self._joint_action(actions)
        self._last_move = self.game.state[0].copy(), joint
        result = self.game.step(joint[None])
        self._outcome = Outcome(result.outcome[0])
        ended = (self.game.state[0, :, ALIVE] == 0) | (self._outcome != Outcome.PLAYING)

        observations, infos = self._observations(), self._infos()
        rewards = {agent: float(result.reward[0, self._slots[agent]]) for agent in self.agents}
        terminations = {agent: bool(ended[self._slots[agent]]) for agent in self.agents}
        truncations = dict.fromkeys(self.agents, False)  # time up is a rule of the game, not a cut
        self.agents = [agent for agent in self.agents if not terminations[agent]]
        return observations, rewards, terminations, truncations, infos

    def state(self) -> np.ndarray:
        """Laid out like an observation, with the rows in the order of `possible_agents`."""
        return _flat(self._rows(), self._time_left())

    def render(self) -> np.ndarray | None:
        """The field as uint8 [height, width, 3], or None without a `render_mode`.

        Lasers fire before anyone moves. So a game in progress shows its latest step at that moment, and a game that
        has just started or has ended shows its present state.
        """
        if self.render_mode is None:
            return None
        from fortattack.game.drawing import draw_frame  # training never pays for the drawing libraries

        state, actions = self._last_move if self._last_move and self.agents else (self.game.state[0], None)
        return draw_frame(
            state,
            self.game.num_guards,
            rules=self.game.rules,
            actions=actions,
            step=int(self.game.steps[0]),
            outcome=self._outcome,
        )

    def _joint_action(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict from agent to action, not {type(actions).__name__}")
        for agent in actions:
            check_agent(agent, self._slots)
        joint = np.full(len(self._slots), Action.WAIT)
        for agent in self.agents:
            if agent not in actions:
                raise InputError(f"{agent} has no action: give one to every agent in env.agents")
            joint[self._slots[agent]] = check_action(agent, actions[agent])
        return joint

    def _rows(self) -> np.ndarray:
        """float32 [agents, 8]."""
        alive, x, y, heading, vx, vy = self.game.state[0].T
        rows = np.column_stack([alive, x, y, np.cos(heading), np.sin(heading), vx, vy, self._is_guard])
        rows[alive == 0] = 0
        return rows.astype(np.float32).clip(self._row_low, self._row_high)

    def _time_left(self) -> float:
        return max(1 - self.game.steps[0] / self.game.max_steps, 0)

    def _observations(self) -> Observations:
        rows, time_left = self._rows(), self._time_left()
        return {agent: _flat(rows[self._row_orders[agent]], time_left) for agent in self.agents}

    def _infos(self) -> Infos:
        infos: Infos = {agent: {"outcome": int(self._outcome)} for agent in self.agents}
        for agent, info in infos.items() if self._outcome != Outcome.PLAYING else ():
            info["score"] = float(self._is_guard[self._slots[agent]] != (self._outcome == Outcome.FORT_REACHED))
        return infos


parallel_env = FortAttackParallelEnv


def check_agent(agent: Any, known: Mapping[str, Any]) -> str:
    if agent not in known:
        raise InputError(f"this game has no agent {agent!r}{did_you_mean(str(agent), known)}")
    return agent


def check_action(agent: str, action: Any) -> int:
    """`action` as an int. Libraries also send NumPy scalars, and arrays or tensors of one element."""
    array = np.asarray(action)
    if array.size != 1 or array.dtype.kind not in "iu" or not 0 <= array.item() < len(Action):
        shown = repr(array.item()) if array.size == 1 else f"an array of shape {array.shape}"
        raise InputError(f"the action of {agent} cannot be {shown}: expected a whole number from 0 to 7")
    return array.item()


def _row_order(slot: int, is_guard: np.ndarray) -> np.ndarray:
    """The agent in `slot`, its teammates, then its opponents."""
    same_team = is_guard == is_guard[slot]
    team = np.flatnonzero(same_team)
    return np.concatenate([[slot], team[team != slot], np.flatnonzero(~same_team)])


def _row_bounds(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    # Walls are springs, so no position is impossible. Observed ones are clipped at twice the field's size.
    x, y, speed = 2 * rules.half_width, 2 * rules.half_height, rules.max_speed
    low = np.array([0, -x, -y, -1, -1, -speed, -speed, 0], np.float32)
    high = np.array([1, x, y, 1, 1, speed, speed, 1], np.float32)
    return low, high


def _flat(rows: np.ndarray, time_left: float) -> np.ndarray:
    return np.append(rows, np.float32(time_left))
