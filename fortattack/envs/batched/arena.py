"""Plays a user's batched game, and checks all that it gives."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space

from fortattack.envs.arena import Arena, Bots, Observation, Transition
from fortattack.envs.batched.mirror import read_mirror
from fortattack.envs.batched.observations import MASK, Reader
from fortattack.envs.batched.results import read_transition
from fortattack.envs.pettingzoo.actions import BatchDecoder
from fortattack.envs.pettingzoo.teams import declared_bots
from fortattack.envs.pettingzoo.views import as_picture
from fortattack.envs.pointing import pointing
from fortattack.envs.scenes import Scene, checked_scene
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.arrays import checked, described, plain_copy
from fortattack.utils.plugins import PluginError, check_takes


class BatchedArena(Arena):
    """`game`, which was made with `num_games` and `rng`, with its episodes cut at `max_steps`.

    The game is observed once between two changes, and is never stepped past an episode's end.
    """

    _built_in = True

    def __init__(
        self, game: Any, name: str, num_games: int, rng: np.random.Generator, max_steps: int, state: bool = False
    ) -> None:
        self.game, self.num_games, self.team_sizes = game, num_games, _team_sizes(game, name)
        self._name, self.rng, self._max_steps = name, rng, max_steps
        _check_methods(game, name)
        self._decoders = {team: _decoder(game, name, team) for team in self.team_sizes}
        takes_bots = "bots" in inspect.signature(game.reset).parameters
        self._bots = declared_bots(game, self.team_sizes) if takes_bots else {}
        self._no_bots = {"bots": None} if takes_bots else {}
        check_takes(game.reset, f"{name}.reset", np.ones(num_games, bool), **self._no_bots)
        self._steps, self._finished = np.zeros(num_games, np.int64), np.zeros(num_games, bool)
        self._seen: dict[str, Observation] = {}
        self._rng_before_seen: Mapping[str, Any] = {}
        self._facts: list[str] | None = None
        self.reset(np.ones(num_games, bool))

        self._state_size = np.size(game.state()) // num_games if state and _defines(game, "state") else 0
        self._readers, self.spaces, mirrors = {}, {}, {}
        for team, size in self.team_sizes.items():
            actions = self._decoders[team].actions
            self._readers[team] = Reader(game.observe(team), num_games, size, actions, f'{name}.observe("{team}")')
            kind = self._readers[team].kind(
                team, self._decoders[team].parts, _declared_positions(game), f"{name}.positions"
            )
            space = TeamSpace(actions, (kind,), self._state_size, self._bots.get(team, ()))
            self.spaces[team] = pointing(space, game.points_at, team, f"{name}.points_at")
            if mirror := _declared_mirror(game, team):
                mirrors[team] = read_mirror(mirror, kind, f"{name}.mirror")
        self.mirrors, self.action_names, self.render_fps = mirrors, game.action_names, game.render_fps

    def observe(self, team: str) -> Observation:
        return dict(self._observed()[team])  # the arrays are new at each step, so a caller may keep them

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        if (waiting := self._finished.copy()).any():
            actions = self._with_spare_moves(actions, waiting)
        acted = {team: obs["alive"] for team, obs in self._observed().items()}
        self._seen, self._steps = {}, self._steps + 1
        given = self.game.step({team: decoder.batch(actions[team]) for team, decoder in self._decoders.items()})
        transition = read_transition(given, acted, self._steps >= self._max_steps, f"{self._name}.step")
        self._facts = sorted(transition.facts) if self._facts is None else self._facts
        if sorted(transition.facts) != self._facts:
            raise PluginError(f"{self._name}.step gave the facts {[*transition.facts]}: expected {self._facts} always")
        self._finished = transition.done | waiting
        return transition

    def reset(self, mask: np.ndarray, bots: Bots | None = None) -> None:
        self._seen, self._steps[mask], self._finished[mask] = {}, 0, False
        self.game.reset(np.array(mask, bool), **({"bots": bots} if bots and self._bots else self._no_bots))

    def scripts(self, team: str) -> dict[str, Callable[..., Any]]:
        scripts = self.game.scripts
        scripts = scripts(team) if callable(scripts) else scripts
        if not isinstance(scripts, Mapping):
            raise PluginError(f"{self._name}.scripts is {described(scripts)}: expected functions (obs, rng) by name")
        for name, function in scripts.items():
            check_takes(function, f"{name} in {self._name}.scripts", {}, self.rng)
        return dict(scripts)

    def measure_state(self) -> int:
        """The size of the game's own `state()`. It is 0 if it has none, or a method of that name for another use."""
        if _defines(self.game, "state"):
            with suppress(PluginError, NotImplementedError):
                check_takes(self.game.state, "state")
                size = getattr(state := self.game.state(), "size", 0) // self.num_games
                return checked(state, (self.num_games, size), "f", "state").shape[1]
        return 0

    def scene(self, game: int) -> Scene | None:
        if not _defines(self.game, "scene"):
            return None
        check_takes(self.game.scene, f"{self._name}.scene", game)
        return checked_scene(self.game.scene(game), f"{self._name}.scene")

    def frame(self, game: int) -> np.ndarray:
        if not _defines(self.game, "frame"):
            raise PluginError(f"{self._name} cannot draw: give it frame(game), which returns [height, width, 3]")
        return as_picture(self.game.frame(game), f"{self._name}.frame must return an array [height, width, 3]")

    def reseed(self, seed: Any) -> None:
        super().reseed(seed)
        if _defines(self.game, "reseed"):  # it may hold luck that it drew ahead
            self.game.reseed(seed)

    def state_dict(self) -> dict[str, Any]:
        """The generator is kept as it was before the games were observed, since they will be again."""
        if not _defines(self.game, "state_dict"):
            return {}
        if not isinstance(state := self.game.state_dict(), Mapping):
            raise PluginError(f"{self._name}.state_dict gave {described(state)}: expected a dict")
        state = {key: value for key, value in state.items() if value is not self.rng}
        return {
            "game": [plain_copy(state, f"{self._name}.state_dict")],  # in a list, whose shapes a resume lets change
            "rng": self._rng_before_seen if self._seen else self.rng.bit_generator.state,
            "steps": self._steps.copy(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:
            self.game.load_state_dict(plain_copy(state["game"][0], "a saved game"))
            self.rng.bit_generator.state = state["rng"]
            self._seen, self._steps[:], self._finished[:] = {}, state["steps"], False

    def close(self) -> None:
        self.game.close()

    def _observed(self) -> dict[str, Observation]:
        if not self._seen:
            self._rng_before_seen, shared = self.rng.bit_generator.state, {}
            if self._state_size:
                state = checked(self.game.state(), (self.num_games, self._state_size), "f", f"{self._name}.state()")
                shared["state"] = state.astype(np.float32)
            self._seen = {team: reader.read(self.game.observe(team)) | shared for team, reader in self._readers.items()}
        return self._seen

    def _with_spare_moves(self, actions: dict[str, np.ndarray], waiting: np.ndarray) -> dict[str, np.ndarray]:
        """An evaluation steps on games that are over. They start anew, leaving the others' luck as it would have been,
        and take the first actions that are allowed.
        """
        luck = self.rng.bit_generator.state
        self.reset(waiting)
        self.rng.bit_generator.state = luck
        actions, unused = {team: np.array(moves) for team, moves in actions.items()}, np.random.default_rng(0)
        for team, obs in self._observed().items():
            if MASK in obs:
                first = self.spaces[team].actions.sample(obs["alive"][waiting], obs[MASK][waiting], unused, chance=0)
                actions[team][waiting] = first
        return actions


def _defines(game: Arena, method: str) -> bool:
    """Whether the game has such a method of its own. It may well keep an array under that name instead."""
    found = getattr(game, method)
    return callable(found) and found != getattr(Arena, method).__get__(game)


def _team_sizes(game: Any, name: str) -> dict[str, int]:
    sizes = getattr(game, "team_sizes", None)
    entries = sizes.items() if isinstance(sizes, Mapping) else ()
    if not (
        entries and all(isinstance(t, str) and t and isinstance(n, int | np.integer) and n > 0 for t, n in entries)
    ):
        raise PluginError(f'{name}.team_sizes is {sizes!r}: expected agents by team, such as {{"red": 3, "blue": 3}}')
    return {team: int(size) for team, size in entries}


def _check_methods(game: Any, name: str) -> None:
    for method, argument in (("reset", "mask"), ("observe", "team"), ("step", "actions")):
        if not _defines(game, method):
            raise PluginError(f"{name} has no {method}({argument}): a batched game needs reset, observe and step")
    check_takes(game.observe, f"{name}.observe", "team")
    check_takes(game.step, f"{name}.step", {})
    if _defines(game, "state_dict") != _defines(game, "load_state_dict"):
        raise PluginError(f"{name} has only one of state_dict() and load_state_dict(state): give it both, or neither")


def _decoder(game: Any, name: str, team: str) -> BatchDecoder:
    space = game.action_space
    space = space.get(team) if isinstance(space, dict) else space
    if not isinstance(space, Space):
        cure = "expected a Gymnasium space such as Discrete(5), or a dict of them by team"
        raise PluginError(f"{name}.action_space has {described(space)} for {team}: {cure}")
    return BatchDecoder(space, f"{team} in {name}")


def _declared_mirror(game: Any, team: str) -> Any:
    """One for all the teams, or one for each. A game may well have a method of that name."""
    mirror = game.mirror
    is_by_team = isinstance(mirror, Mapping) and mirror.keys() <= game.team_sizes.keys()
    mirror = mirror.get(team) if is_by_team else mirror
    return mirror if isinstance(mirror, Mapping) else None


def _declared_positions(game: Any) -> Any:
    """A game may well keep where its agents are in an array of that name."""
    positions: Any = game.positions
    is_declared = isinstance(positions, tuple | list) or (isinstance(positions, Mapping) and "own" in positions)
    arrays = positions.values() if isinstance(positions, Mapping) else positions
    return positions if is_declared and not any(isinstance(each, np.ndarray) for each in arrays) else None
