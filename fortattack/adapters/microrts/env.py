"""The PettingZoo face: which unit each agent is, what it may do, and what it is paid."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from fortattack.adapters.microrts.board import (
    ACTIONS,
    ATTACK,
    IDLE,
    MOVE,
    PRODUCE,
    TAKES_CELL,
    WAIT,
    WORKER,
    Board,
    Unit,
)
from fortattack.adapters.microrts.engine import BOTS, Engine
from fortattack.adapters.microrts.views import AS_SEEN, OPPONENT_SIZE, VECTOR_SIZE, views
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count

TEAMS = "blue", "red"
_HIT_REWARD, _WORK_REWARD, _DEATH_COST = 0.1, 0.04, 0.1
_LONGEST_STEP = 20  # ticks; or a game between two slow bots would be one step, and look hung
_ORDER, _, _, _PRODUCT = np.array(ACTIONS).T
_ONLY_WAIT = _ORDER == WAIT


class MicroRTS(ParallelEnv):
    """A team has `max_units` slots, and a unit sees its `max_opponents` nearest enemies. A win pays each survivor 1,
    and `shaping` scales the rewards for hits, work and deaths. At `max_ticks` the game is truncated and drawn.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "microrts", "render_modes": ["rgb_array"]}
    bots: ClassVar = dict.fromkeys(TEAMS, tuple(BOTS))

    def __init__(
        self,
        map_name: str = "8x8/basesWorkers8x8",
        max_units: int = 16,
        max_opponents: int = 8,
        max_ticks: int = 2000,
        shaping: float = 1.0,
        render_mode: str | None = None,
    ) -> None:
        self._slots, self._rows = check_count("max_units", max_units), check_count("max_opponents", max_opponents)
        self._max_ticks, self._shaping, self.render_mode = check_count("max_ticks", max_ticks), shaping, render_mode
        if not (isinstance(shaping, int | float) and 0 <= shaping < math.inf):
            raise InputError(f"shaping cannot be {shaping!r}: expected a number of 0 or more")
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode cannot be {render_mode!r}: choose None or 'rgb_array'")
        self._engine, self._rng = Engine(str(map_name)), np.random.default_rng()
        self._board = self._engine.board()
        fewest, needed = sorted(len(self._board.units_of(player)) for player in (0, 1))
        if not fewest:
            raise InputError(f"{map_name} has units for only one team: choose another map")
        if needed > max_units:
            raise InputError(f"{map_name} starts a team with {needed} units: raise max_units from {max_units}")
        self._player = {f"{team}_{slot}": player for player, team in enumerate(TEAMS) for slot in range(max_units)}
        self.possible_agents = list(self._player)
        self.agents: list[str] = []
        self._bots: dict[int, str] = {}  # by player
        self._seated: dict[str, int] = {}  # each agent's unit
        self._masks: dict[int, np.ndarray] = {}  # by unit, for those that have a choice
        shapes = {"vector": (VECTOR_SIZE,), "opponents": (max_opponents, OPPONENT_SIZE)}
        seen: dict[str, spaces.Space] = {name: spaces.Box(-1, 1, shape) for name, shape in shapes.items()}
        self._blank = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        self._blank["action_mask"], seen["action_mask"] = _ONLY_WAIT.astype(np.int8), spaces.MultiBinary(len(ACTIONS))
        self.observation_spaces = dict.fromkeys(self._player, spaces.Dict(seen))
        self.action_spaces = {agent: spaces.Discrete(len(ACTIONS)) for agent in self._player}

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[dict, dict]:
        """`options["bots"]` names, by team, the bots that play this episode."""
        bots = (options or {}).get("bots", {})
        for team, name in bots.items():
            if name not in self.bots.get(team, ()):
                hint = did_you_mean(str(name), BOTS) if team in TEAMS else ": the teams are blue and red"
                raise InputError(f"microRTS has no bot {name} for {team}{hint}")
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self._bots = {TEAMS.index(team): name for team, name in bots.items()}
        self._engine.restart(int(self._rng.integers(2**63)), self._bots)
        self._look()
        self._seated = {}
        self._seat_newborns()
        self.agents = list(self._seated)
        return self._observations(), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        if not self.agents:
            raise InputError("no episode is under way: call reset")
        earned, over = self._play(self._orders(actions))
        time_up = not over and self._board.tick >= self._max_ticks
        if not (over or time_up):
            self._seat_newborns()  # while the dead still hold their slots, so that no agent dies and is born at once
        dead = {agent: unit not in self._board.units for agent, unit in self._seated.items()}
        rewards = {a: self._shaping * (earned.get(u, 0.0) - _DEATH_COST * dead[a]) for a, u in self._seated.items()}
        infos: dict[str, dict[str, Any]] = {agent: {} for agent in dead}
        for agent in dead if over or time_up else ():
            ours, theirs = (
                bool(self._board.units_of(player)) for player in (self._player[agent], 1 - self._player[agent])
            )
            infos[agent]["score"] = (1 + ours - theirs) / 2
            rewards[agent] += over and not dead[agent]
        observations, terminated = self._observations(), {agent: over or died for agent, died in dead.items()}
        self._seated = {agent: unit for agent, unit in self._seated.items() if not (terminated[agent] or time_up)}
        self.agents = list(self._seated)
        return observations, rewards, terminated, {agent: time_up and not dead[agent] for agent in dead}, infos

    def render(self) -> np.ndarray | None:
        return self._engine.picture() if self.render_mode else None

    def _orders(self, actions: Mapping[str, Any]) -> dict[Unit, int]:
        """A unit waits if its action is masked, or if a teammate has just taken the last free slot."""
        orders, room = {}, [self._room(player) for player in (0, 1)]
        for agent, key in self._seated.items():
            if key in self._masks:
                unit = self._board.units[key]
                chosen = check_count(f"the action of {agent}", actions.get(agent), least=0, most=len(ACTIONS) - 1)
                index = AS_SEEN[unit.player][chosen]
                produces = ACTIONS[index].order == PRODUCE
                if self._masks[key][index] and room[unit.player] >= produces:
                    orders[unit] = index
                    room[unit.player] -= produces
        return orders

    def _play(self, orders: dict[Unit, int]) -> tuple[dict[int, float], bool]:
        """Run until an agent has a choice. Returns what each unit earned, and whether a side has been wiped out."""
        earned: dict[int, float] = {}
        last_tick = min(self._board.tick + _LONGEST_STEP, self._max_ticks)
        while True:
            self._engine.issue(orders)
            before, over, orders = self._engine.board(), self._engine.run(last_tick), {}
            self._look()
            for unit in before.units.values():
                if unit.order > MOVE and unit.due <= self._board.tick:
                    earned[unit.id] = earned.get(unit.id, 0.0) + _wage(unit, before, self._board)
            if over or self._masks or self._board.tick >= last_tick:
                return earned, over

    def _look(self) -> None:
        """Read the board, and the masks of the units that have a choice, less what orders under way have claimed."""
        board = self._board = self._engine.board()
        self._masks = {}
        claimed = {unit.target for unit in board.units.values() if unit.order in TAKES_CELL}
        for player in {0, 1}.difference(self._bots):
            budget = board.stocks[player] if self._room(player) else 0
            affordable = (_ORDER != PRODUCE) | (self._engine.costs[_PRODUCT] <= budget)
            for unit in (unit for unit in self._board.units_of(player) if unit.order == IDLE):
                mask = self._engine.legal(unit) & affordable
                for index in np.flatnonzero(mask).tolist():
                    order, dx, dy, _ = ACTIONS[index]
                    mask[index] = not (order in TAKES_CELL and (unit.x + dx, unit.y + dy) in claimed)
                if mask[1:].any():
                    self._masks[unit.id] = mask

    def _seat_newborns(self) -> None:
        """Only a bot can outgrow its slots. Its extra units play on, and are seen, without being agents."""
        for player in (0, 1):
            if newborns := [unit.id for unit in self._board.units_of(player) if unit.id not in self._seated.values()]:
                free = [agent for agent, side in self._player.items() if side == player and agent not in self._seated]
                self._seated.update(zip(free, newborns, strict=False))

    def _observations(self) -> dict[str, dict[str, np.ndarray]]:
        """The dead see nothing. Nor do a bot's units, as nobody would read it."""
        seen = {}
        for player in filter(self._board.units_of, {0, 1}.difference(self._bots)):
            own = views(self._board, self._engine.walls, player, self._rows, self._max_ticks)
            for unit, vector, opponents in zip(self._board.units_of(player), *own, strict=True):
                mask = self._masks.get(unit.id, _ONLY_WAIT)[AS_SEEN[player]].astype(np.int8)
                seen[unit.id] = {"vector": vector, "opponents": opponents, "action_mask": mask}
        return {agent: seen.get(unit, self._blank) for agent, unit in self._seated.items()}

    def _room(self, player: int) -> int:
        return self._slots - sum(1 + (unit.order == PRODUCE) for unit in self._board.units_of(player))


def _wage(unit: Unit, before: Board, after: Board) -> float:
    """For an order that took effect between the boards. An attack misses a target that has moved on."""
    if unit.order == ATTACK:
        victims = (u for u in before.units.values() if (u.x, u.y) == unit.target and u.player == 1 - unit.player)
        return _HIT_REWARD * any(u.id not in after.units or after.units[u.id].health < u.health for u in victims)
    if unit.order == PRODUCE:
        return _WORK_REWARD * (unit.product >= WORKER)
    return _WORK_REWARD * (after.units.get(unit.id, unit).load != unit.load)
