"""JaxMARL's SMAX as a batched game between the teams ally and enemy. See docs/benchmark-games.md."""

import functools
import importlib.util
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from fortattack.adapters.extras import imported
from fortattack.envs.arena import Arena, Bots, Observation, TeamStep, Transition
from fortattack.envs.scenes import Scene
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.settings import check_count
from fortattack.utils.threads import parallel_map

__all__ = ["Smax"]

_TEAMS = "ally", "enemy"
_MOVE_NAMES = "up", "right", "down", "left", "stop"  # the other actions each shoot at a row of the opponents
_MOVES = len(_MOVE_NAMES)
_ENLARGED = 1.4  # in a scene, or the smallest units would have no room for their numbers
_CHUNK = 128  # games in a compiled call, as each new number of them would be compiled anew
# XLA's library of sums is slow over axes of two numbers, and our threads take whole chunks, so it need not split them.
_COMPILER_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
_OF_THE_MAP = "scenario", "num_allies", "num_enemies", "smacv2_position_generation", "smacv2_unit_type_generation"


class Smax(Arena):
    """`options` are for JaxMARL's `SMAX`, and `attack_mode` is for its script, which is bot:heuristic."""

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
        self._games, self._seen = engine.fresh(np.zeros(num_games, np.uint32))
        self._starts = _Starts(engine)
        allies, enemies = engine.names.values()
        # In the order of a team's rows: the enemy counts backwards.
        self._rows = {"ally": (allies, enemies), "enemy": (enemies[::-1], allies[::-1])}
        self.action_names = {
            team: [*_MOVE_NAMES, *(f"shoot {name}" for name in rivals)] for team, (_, rivals) in self._rows.items()
        }
        self._were_alive = self._games["world"].unit_alive  # before the last step

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        if not mask.any():
            return
        for side, team in enumerate(_TEAMS):
            self._scripted[mask, side] = [bool(name) for name in bots[team]] if bots and team in bots else False
        games = np.flatnonzero(mask)
        while len(games):
            count, fresh = self._starts.take(len(games), self.rng)
            for old, new in zip(self._engine.tree.leaves((self._games, self._seen)), fresh, strict=True):
                old[games[:count]] = new
            games = games[count:]

    def reseed(self, seed: Any) -> None:
        super().reseed(seed)
        self._starts = _Starts(self._engine)

    def observe(self, team: str) -> Observation:
        seen, own, agents = self._seen[team], len(self._engine.env.own_features), self.team_sizes[team]
        rows = seen["flat"][..., :-own].reshape(self.num_games, agents, -1, len(self._engine.env.unit_features))
        return {
            "alive": self._alive()[team],
            "own": seen["flat"][..., -own:],
            "teammates": rows[:, :, : agents - 1],
            "opponents": rows[:, :, agents - 1 :],
            "action_mask": seen["mask"],
        }

    def state(self) -> np.ndarray:
        return self._seen["state"]

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        flat, seeds = {team: self._seen[team]["flat"] for team in _TEAMS}, _seeds(self.rng, self.num_games)
        self._were_alive = self._games["world"].unit_alive
        self._games, self._seen, rewards = self._engine.step(self._games, seeds, actions, flat, self._scripted)
        alive, done = self._alive(), self._games["world"].done
        standing = np.stack([units.any(axis=1) for units in alive.values()])
        is_late, teams = done & standing[0] & standing[1], {}
        for side, team in enumerate(_TEAMS):
            score = (1.0 + standing[side] - standing[1 - side]) / 2
            teams[team] = TeamStep(rewards[team], ~alive[team], is_late, score)
        return Transition(teams, done)

    def scene(self, game: int) -> Scene:
        """Each unit with its health, its kind's letter if there are several, and a line to whom it last shot at."""
        env, world = self._engine.env, self._games["world"]
        scene, kinds, alive = (
            Scene((0, 0), (env.map_width, env.map_height)),
            world.unit_types[game],
            world.unit_alive[game],
        )
        places = dict(zip(env.agents, world.unit_positions[game] @ [1, 1j], strict=True))
        radii = _ENLARGED * np.asarray(env.unit_type_radiuses)[kinds]
        health = world.unit_health[game] / np.asarray(env.unit_type_health)[kinds]
        shooters: dict[str, list[str]] = {name: [] for name in env.agents}  # by their target
        for unit, (name, at) in enumerate(places.items()):
            team, row = name.partition("_")[0], world.prev_attack_actions[game, unit] - _MOVES
            own, rivals = self._rows[team]
            scene.agent(name, at, radii[unit], teammates=[each for each in own if each != name], opponents=rivals)
            if row >= 0 and self._were_alive[game, unit]:
                shooters[rivals[row]].append(name)
                scene.line(at, places[rivals[row]], team, opacity=0.6, label=f"{team}'s shot")
            if alive[unit]:
                left = at + complex(-0.7, radii[unit] + 0.35)
                scene.box(left, left + 1.4 + 0.2j, opacity=0.3)
                scene.box(left, left + 1.4 * health[unit] + 0.2j, "black", label="health")
                if len(set(kinds)) > 1:
                    kind, below = kinds[unit], at - 1j * (radii[unit] + 0.5)
                    scene.text(below, env.unit_type_shorthands[kind], "grey", label=env.unit_type_names[kind])
        for victim in np.array(env.agents)[self._were_alive[game] & ~alive]:
            if names := shooters[victim]:
                scene.event(f"{', '.join(names)} {'kill' if len(names) > 1 else 'kills'} {victim}")
        gone = [team for team, units in self._alive().items() if not units[game].any()]
        scene.ending = f"no {' or '.join(gone)} is left" if gone else "time ran out"
        return scene

    def state_dict(self) -> dict[str, Any]:
        starts = self._starts.seed, self._starts.used
        return {"games": self._engine.tree.leaves(self._games), "bots": self._scripted, "starts": starts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._games = self._engine.tree.unflatten(self._engine.tree.structure(self._games), state["games"])
        self._scripted, self._seen = state["bots"], self._engine.observe(self._games["world"])
        self._starts = _Starts(self._engine, *state.get("starts", ()))
        self._were_alive = self._games["world"].unit_alive

    def _alive(self) -> dict[str, np.ndarray]:
        return dict(zip(_TEAMS, np.hsplit(self._games["world"].unit_alive, [self.team_sizes["ally"]]), strict=True))


class _Starts:
    """A stock of new games. Only a few end at each step, and a compiled call for those alone would be mostly waste."""

    def __init__(self, engine: "_Engine", seed: int = 0, used: int = _CHUNK) -> None:
        self._engine, self.seed, self.used = engine, seed, used
        self._arrays: list[np.ndarray] = []

    def take(self, most: int, rng: np.random.Generator) -> tuple[int, list[np.ndarray]]:
        """How many games it gives, which is at least one; and the arrays of those games and of what they show."""
        if self.used == _CHUNK:
            self.seed, self.used, self._arrays = int(rng.integers(2**63)), 0, []
        if not self._arrays:
            self._arrays = self._engine.tree.leaves(
                self._engine.fresh(_seeds(np.random.default_rng(self.seed), _CHUNK))
            )
        first, self.used = self.used, min(self.used + most, _CHUNK)
        return self.used - first, [array[first : self.used] for array in self._arrays]


class _Engine:
    """Functions of one game, each compiled for a batch. A game is its "world", and each team's script's memory."""

    def __init__(self, map_name: str, attack_mode: str, **options: Any) -> None:
        if importlib.util.find_spec("jax"):
            _configure(imported("jax", "SMAX", "smax"))
        smax = imported("jaxmarl", "SMAX", "smax").environments.smax
        self._jax = jax = imported("jax", "SMAX", "smax")
        self._options = _known_options(jax)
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

    def fresh(self, seeds: np.ndarray) -> tuple[Any, Any]:
        """New games, and their observations."""
        games = self.start(seeds)
        return games, self.observe(games["world"])

    def _batched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """From and to NumPy. The threads take `_CHUNK` games at a time, and the last game fills up the last chunk."""
        jax, tree = self._jax, self.tree
        compiled = jax.jit(jax.vmap(function, axis_name="games"), compiler_options=self._options)

        def call(*arguments: Any) -> Any:
            count = len(tree.leaves(arguments)[0])

            def play(first: int) -> Any:
                last = first + _CHUNK
                games = slice(first, last) if last <= count else np.minimum(np.arange(first, last), count - 1)
                return tree.map(np.asarray, compiled(*tree.map(operator.itemgetter(games), arguments)))

            return tree.map(lambda *parts: np.concatenate(parts)[:count], *parallel_map(play, range(0, count, _CHUNK)))

        return call

    def _key(self, seed: Any) -> Any:
        """On a CPU, JAX's default generator is a loop that XLA cannot fuse with the game's arithmetic."""
        return self._jax.random.key(seed, impl="philox4x32")

    def _start(self, seed: Any) -> dict[str, Any]:
        def memory(agents: int) -> Any:
            return self.tree.map(lambda leaf: np.stack([leaf] * agents), self._blank)

        _, world = self.env.reset(self._key(seed))
        return {"world": world} | {team: memory(len(names)) for team, names in self.names.items()}

    def _observations(self, world: Any) -> dict[str, Any]:
        obs, masks, stack = self.env.get_obs(world), self.env.get_avail_actions(world), self._jax.numpy.stack
        return {"state": self.env.get_world_state(world)} | {
            team: {"flat": stack([obs[name] for name in names]), "mask": stack([masks[name] for name in names])}
            for team, names in self.names.items()
        }

    def _step(self, game: dict[str, Any], seed: Any, actions: Any, flat: Any, scripted: Any) -> tuple[Any, ...]:
        """The game after a step, its observations, and the rewards."""
        jax, moves, memory = self._jax, dict[str, Any](), {}
        *keys, key = jax.random.split(self._key(seed), 3)
        for side, (team, names) in enumerate(self.names.items()):
            draws = jax.random.split(keys[side], len(names))
            is_needed = jax.lax.pmax(scripted[side], "games")  # by any game of the chunk
            script = jax.vmap(self._scripts[side])
            chosen, memory[team] = jax.lax.cond(is_needed, script, self._skip_script, draws, game[team], flat[team])
            moves |= dict(zip(names, jax.numpy.where(scripted[side], chosen, actions[team]), strict=True))
        _, world, rewards, _, _ = self.env.step_env(key, game["world"], moves)
        # The barrier has this compiled as `observe` is, so that a resumed game shows the same numbers to the last bit.
        seen = self._observations(jax.lax.optimization_barrier(world))
        return {"world": world} | memory, seen, {team: rewards[names[0]] for team, names in self.names.items()}

    def _skip_script(self, draws: Any, memory: Any, flat: Any) -> tuple[Any, Any]:
        return self._jax.numpy.zeros(len(flat), int), memory


def _seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(2**32, size=count, dtype=np.uint32)


def _configure(jax: Any) -> None:
    """It must come before JaxMARL is imported, which starts JAX."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # or our threads' calls would wait in one queue
    # JAX would claim three quarters of a GPU's memory, which leaves none for a second run.
    jax.config.update("jax_platforms", jax.config.jax_platforms or "cpu")


def _known_options(jax: Any) -> dict[str, str]:
    """`_COMPILER_OPTIONS`, unless this version of XLA has dropped one of them. They change only the speed."""
    try:
        jax.jit(operator.neg, compiler_options=_COMPILER_OPTIONS)(0)
    except jax.errors.JaxRuntimeError:
        return {}
    return _COMPILER_OPTIONS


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
