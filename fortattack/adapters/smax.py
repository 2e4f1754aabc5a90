"""JaxMARL's SMAX as a batched game between the teams ally and enemy. See docs/benchmark-games.md."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from fortattack.adapters.extras import imported
from fortattack.adapters.sketch import sketch
from fortattack.envs.arena import Arena, Bots, Observation, TeamStep, Transition
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count

__all__ = ["Smax"]

_TEAMS = "ally", "enemy"
_COLOURS = (40, 100, 200), (210, 60, 50)
_MOVES = 5  # the other actions each shoot at a row of the opponents
_CHUNK = 128
_OF_THE_MAP = "scenario", "num_allies", "num_enemies", "smacv2_position_generation", "smacv2_unit_type_generation"


class Smax(Arena):
    """`options` are for JaxMARL's `SMAX`, and `attack_mode` is for its script, which is bot:heuristic."""

    positions = 1, 2
    points_at = "opponents"
    scripts = {"idle": lambda obs, rng: np.full(obs["alive"].shape, _MOVES - 1)}  # the first action walks  # noqa: RUF012

    def __init__(
        self, num_games: int, rng: np.random.Generator, map: str = "2s3z", attack_mode: str = "closest", **options: Any
    ) -> None:
        if fixed := options.keys() & _OF_THE_MAP:
            raise InputError(f"SMAX's map sets {min(fixed)}: remove it, and name one as in map=5m_vs_6m")
        if wrong := [name for name, value in options.items() if not isinstance(value, int | float)]:
            raise InputError(f"{wrong[0]} cannot be {options[wrong[0]]!r}: only SMAX's numbers and switches can be set")
        self._engine = engine = _engine(str(map), str(attack_mode), **options)
        self.team_sizes = {team: len(names) for team, names in engine.names.items()}
        self.action_space = {team: Discrete(engine.env.action_spaces[f"{team}_0"].n) for team in _TEAMS}
        self.bots = {team: ["heuristic"] for team in _TEAMS}
        self._scripted = np.zeros((num_games, len(_TEAMS)), bool)
        self._games, self._seen = engine.start(np.zeros(num_games, np.uint32)), None

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        if not mask.any():
            return
        for side, team in enumerate(_TEAMS):
            self._scripted[mask, side] = [bool(name) for name in bots[team]] if bots and team in bots else False
        fresh, self._seen = self._engine.start(self._seeds(mask.sum())), None
        self._engine.tree.map(lambda old, new: operator.setitem(old, mask, new), self._games, fresh)

    def observe(self, team: str) -> Observation:
        seen, own, agents = self._observations()[team], len(self._engine.env.own_features), self.team_sizes[team]
        rows = seen["flat"][..., :-own].reshape(self.num_games, agents, -1, len(self._engine.env.unit_features))
        return {
            "alive": self._alive()[team],
            "own": seen["flat"][..., -own:],
            "teammates": rows[:, :, : agents - 1],
            "opponents": rows[:, :, agents - 1 :],
            "action_mask": seen["mask"],
        }

    def state(self) -> np.ndarray:
        return self._observations()["state"]

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        flat, self._seen = {team: self._observations()[team]["flat"] for team in _TEAMS}, None
        seeds = self._seeds(self.num_games)
        self._games, rewards = self._engine.step(self._games, seeds, actions, flat, self._scripted)
        alive, done = self._alive(), self._games["world"].done
        standing = np.stack([units.any(axis=1) for units in alive.values()])
        is_late, teams = done & standing[0] & standing[1], {}
        for side, team in enumerate(_TEAMS):
            score = (1.0 + standing[side] - standing[1 - side]) / 2
            teams[team] = TeamStep(rewards[team], ~alive[team], is_late, score)
        return Transition(teams, done)

    def frame(self, game: int) -> np.ndarray:
        """A unit pales as it is hurt, and a line shows whom it last aimed at."""
        env, world = self._engine.env, self._games["world"]
        places, types = world.unit_positions[game] @ [1, 1j], world.unit_types[game]
        health, aims = world.unit_health[game], world.prev_attack_actions[game]
        radii, full = np.asarray(env.unit_type_radiuses)[types], np.asarray(env.unit_type_health)[types]
        discs, lines = [], []
        for unit in np.flatnonzero(health > 0):
            side, row = int(unit >= env.num_allies), aims[unit] - _MOVES
            colour = tuple(round(255 - (255 - c) * (0.3 + 0.7 * health[unit] / full[unit])) for c in _COLOURS[side])
            discs.append((places[unit], radii[unit], colour))
            if row >= 0:  # the enemy counts its opponents backwards
                lines.append((places[unit], places[env.num_allies + (-1 - row if side else row)], _COLOURS[side]))
        return sketch(0, complex(env.map_width, env.map_height), discs, lines)

    def state_dict(self) -> dict[str, Any]:
        return {"games": self._engine.tree.leaves(self._games), "bots": self._scripted}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._games = self._engine.tree.unflatten(self._engine.tree.structure(self._games), state["games"])
        self._scripted, self._seen = state["bots"], None

    def _alive(self) -> dict[str, np.ndarray]:
        return dict(zip(_TEAMS, np.hsplit(self._games["world"].unit_alive, [self.team_sizes["ally"]]), strict=True))

    def _observations(self) -> Any:
        self._seen = self._seen or self._engine.observe(self._games["world"])
        return self._seen

    def _seeds(self, count: int) -> np.ndarray:
        return self.rng.integers(2**32, size=count, dtype=np.uint32)


class _Engine:
    """Functions of one game, each compiled for a batch. A game is its "world", and each team's script's memory."""

    def __init__(self, map_name: str, attack_mode: str, **options: Any) -> None:
        smax = imported("jaxmarl", "SMAX", "smax").environments.smax
        self._jax = jax = imported("jax", "SMAX", "smax")
        maps, parameters = smax.smax_env.MAP_NAME_TO_SCENARIO, inspect.signature(smax.SMAX).parameters.values()
        defaults = {each.name: each.default for each in parameters if isinstance(each.default, int | float)}
        known = defaults.keys() - _OF_THE_MAP
        if map_name not in maps:
            raise InputError(f"SMAX has no map {map_name}: choose from {', '.join(maps)}")
        if attack_mode not in ("closest", "random"):
            raise InputError(f"attack_mode cannot be {attack_mode}: choose closest or random")
        if name := min(options.keys() - known, default=""):
            raise InputError(f"SMAX has no number or switch {name}{did_you_mean(name, known) or ': remove it'}")
        options = {name: _as_type_of(defaults[name], name, value) for name, value in options.items()}
        self.env, self.tree = smax.SMAX(scenario=maps[map_name], **options), jax.tree
        self.names = {team: [name for name in self.env.agents if name.startswith(team)] for team in _TEAMS}
        self._blank = smax.heuristic_enemy.get_heuristic_policy_initial_state()
        self._scripts = [smax.heuristic_enemy.create_heuristic_policy(self.env, s, True, attack_mode) for s in (0, 1)]
        self.start, self.observe = self._batched(self._start), self._batched(self._observations)
        self.step = self._batched(self._step)

    def _batched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """From and to NumPy. It always plays `_CHUNK` games at a time, as each new size would be compiled anew."""
        compiled, tree = self._jax.jit(self._jax.vmap(function)), self.tree

        def call(*arguments: Any) -> Any:
            count = len(tree.leaves(arguments)[0])
            chunks = np.minimum(np.arange(count + -count % _CHUNK), count - 1).reshape(-1, _CHUNK)
            results = [compiled(*tree.map(operator.itemgetter(games), arguments)) for games in chunks]
            return tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

        return call

    def _start(self, seed: Any) -> dict[str, Any]:
        def memory(agents: int) -> Any:
            return self.tree.map(lambda leaf: np.stack([leaf] * agents), self._blank)

        _, world = self.env.reset(self._jax.random.PRNGKey(seed))
        return {"world": world} | {team: memory(len(names)) for team, names in self.names.items()}

    def _observations(self, world: Any) -> dict[str, Any]:
        obs, masks, stack = self.env.get_obs(world), self.env.get_avail_actions(world), self._jax.numpy.stack
        return {"state": self.env.get_world_state(world)} | {
            team: {"flat": stack([obs[name] for name in names]), "mask": stack([masks[name] for name in names])}
            for team, names in self.names.items()
        }

    def _step(self, game: dict[str, Any], seed: Any, actions: Any, flat: Any, scripted: Any) -> tuple[Any, Any]:
        jax, moves, memory = self._jax, dict[str, Any](), {}
        *keys, key = jax.random.split(jax.random.PRNGKey(seed), 3)
        for side, (team, names) in enumerate(self.names.items()):
            draws = jax.random.split(keys[side], len(names))
            chosen, memory[team] = jax.vmap(self._scripts[side])(draws, game[team], flat[team])
            moves |= dict(zip(names, jax.numpy.where(scripted[side], chosen, actions[team]), strict=True))
        _, world, rewards, _, _ = self.env.step_env(key, game["world"], moves)
        return {"world": world} | memory, {team: rewards[names[0]] for team, names in self.names.items()}


def _as_type_of(default: float, name: str, value: float) -> float:
    """JAX is strict about types: a branch that gives 2 cannot stand beside one that gives 0.0."""
    if isinstance(default, bool):
        if value not in (True, False):
            raise InputError(f"{name} cannot be {value!r}: expected true or false")
        return bool(value)
    if isinstance(default, float) or name in ("map_width", "map_height"):
        return float(value)
    return check_count(name, int(value) if float(value).is_integer() else value)


_engine = functools.cache(_Engine)  # so that arenas share what is compiled
