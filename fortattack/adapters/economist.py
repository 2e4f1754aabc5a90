"""The AI Economist's `foundation` as a PettingZoo game between workers and a planner. See docs/economist.md."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import msgspec
import numpy as np
from gymnasium import spaces
from numpy.random.mtrand import get_bit_generator, set_bit_generator
from pettingzoo import ParallelEnv

from fortattack.adapters.extras import cause_of
from fortattack.utils.errors import InputError, did_you_mean
from fortattack.utils.files import atomic_write, expanded
from fortattack.utils.settings import check_count

__all__ = ["parallel_env"]

INSTALL = "pip install lz4 pycryptodome GPUtil setuptools && pip install --no-deps ai-economist==1.7.1"
SMALL_WORLD: dict[str, Any] = {
    "scenario_name": "uniform/simple_wood_and_stone",
    "n_agents": 4,
    "world_size": [15, 15],
    "episode_length": 1000,
    "starting_agent_coin": 10,
    "starting_wood_coverage": 0.1,
    "starting_stone_coverage": 0.1,
    "components": [
        {"Build": {"skill_dist": "pareto", "payment_max_skill_multiplier": 3}},
        {"ContinuousDoubleAuction": {"max_num_orders": 5}},
        {"Gather": {}},
        {"PeriodicBracketTax": {"period": 100}},
    ],
}
_FORMAT = {"flatten_masks": True, "collate_agent_step_and_reset_data": False}  # these change nothing in the game
_WARM_UPS = "energy_warmup_constant", "tax_annealing_schedule"
_LOCKED_SCENARIO = "covidandeconomysimulation"


def parallel_env(dense_log: str | Path | None = None, seed: int | None = None, **config: Any) -> "Economy":
    """`config` is for `foundation.make_env_instance`. If it has no `scenario_name`, it amends `SMALL_WORLD`.

    With `dense_log`, each episode that ends replaces that file with its log, as JSON.
    """
    if not isinstance(dense_log, str | Path | None):
        raise InputError(f"dense_log cannot be {dense_log!r}: expected the name of a file")
    return Economy(config if "scenario_name" in config else SMALL_WORLD | config, dense_log, seed)


def without_warm_ups(config: Mapping[str, Any]) -> dict[str, Any]:
    """The game that a warm-up leads to. A new copy would start it again, with free labour and taxes that are capped."""

    def strip(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {key: strip(value) for key, value in part.items() if key not in _WARM_UPS}
        return type(part)(map(strip, part)) if isinstance(part, list | tuple) else part

    return strip(config)


class Economy(ParallelEnv):
    """The agents are worker_0, worker_1, ... and planner. A reward is the change in utility, or in social welfare."""

    metadata = {"name": "economist", "render_modes": []}  # noqa: RUF012

    def __init__(self, config: Mapping[str, Any], dense_log: str | Path | None, seed: int | None) -> None:
        self._log_file, self._bits = expanded(dense_log) if dense_log else None, _bits(seed)
        with _drawing_from(self._bits):
            self.engine, first = _started(config)
        agents = {f"worker_{a.idx}": a for a in self.engine.world.agents} | {"planner": self.engine.world.planner}
        self.possible_agents = list(agents)
        self.agents: list[str] = []
        self._keys = {name: str(agent.idx) for name, agent in agents.items()}
        self.action_spaces = {
            name: (spaces.MultiDiscrete if agent.multi_action_mode else spaces.Discrete)(agent.action_spaces)
            for name, agent in agents.items()
        }
        self.observation_spaces = {name: _space_of(seen) for name, seen in self._observations(first).items()}

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._bits = _bits(seed)
        with _drawing_from(self._bits):
            seen = self.engine.reset(force_dense_logging=bool(self._log_file))
        self.agents = list(self.possible_agents)
        return self._observations(seen), {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """Agents see the clock, and what they own at the end is what counts: so that end is no truncation."""
        if not self.agents:
            raise InputError("no episode is under way: call reset")
        with _drawing_from(self._bits):
            seen, paid, done, _ = self.engine.step({self._keys[name]: action for name, action in actions.items()})
        names, over = self.possible_agents, bool(done["__all__"])
        if over:
            self.agents = []
            self._save_log()
        rewards = {name: float(paid[key]) for name, key in self._keys.items()}
        infos = {name: {"score": 0.5} if over else {} for name in names}  # utility and welfare make no contest
        return self._observations(seen), rewards, dict.fromkeys(names, over), dict.fromkeys(names, False), infos

    def _observations(self, seen: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        return {name: _observation(seen[key], self.action_spaces[name]) for name, key in self._keys.items()}

    def _save_log(self) -> None:
        if self._log_file:
            log = self.engine.previous_episode_dense_log | {"metrics": self.engine.previous_episode_metrics}
            with atomic_write(self._log_file) as draft:
                draft.write_bytes(msgspec.json.encode(log, enc_hook=lambda array: array.tolist()))


def _started(config: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The engine, and first observations, which are all that it tells of their shapes."""
    try:
        with redirect_stdout(io.StringIO()):  # it reports on GPUs, and standard output is for results
            from ai_economist import foundation
    except ImportError as error:
        raise InputError(f"the AI Economist is not installed ({error}): {INSTALL}") from None
    name = str(config["scenario_name"])
    known = [entry for entry in foundation.scenarios.entries if entry.lower() != _LOCKED_SCENARIO]
    if name.lower() == _LOCKED_SCENARIO:
        raise InputError(f"{name} prompts for an activation code, so it is not supported: choose another scenario")
    if not foundation.scenarios.has(name):
        raise InputError(f"there is no scenario {name}{did_you_mean(name, known) or ': choose ' + ', '.join(known)}")
    try:
        with mock.patch.object(np, "int", int, create=True):  # fixed_four_skill_and_loc needs this old alias
            engine = foundation.make_env_instance(**{**config, **_FORMAT})
        return engine, engine.reset()
    except (AssertionError, LookupError, NotImplementedError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{name} refuses its config ({cause_of(error)}): mend env_args") from None


def _bits(seed: int | None) -> np.random.BitGenerator:
    return np.random.MT19937(None if seed is None else check_count("seed", seed, least=0))


@contextmanager
def _drawing_from(bits: np.random.BitGenerator) -> Iterator[None]:
    """The engine draws from NumPy's global generator, so each copy puts its own there while it runs."""
    outer = get_bit_generator()
    set_bit_generator(bits)
    try:
        yield
    finally:
        set_bit_generator(outer)


def _observation(seen: Mapping[str, Any], actions: spaces.Space) -> dict[str, Any]:
    """Both maps cover the same ground, so they are stacked for one encoder. A mask is as `actions.sample` takes it."""
    parts = dict(seen)
    mask = parts.pop("action_mask").astype(np.int8)
    if isinstance(actions, spaces.MultiDiscrete):
        mask = tuple(np.split(mask, actions.nvec.cumsum()[:-1]))
    if "world-idx_map" in parts:
        parts["world-map"] = np.concatenate([parts["world-map"], parts.pop("world-idx_map")])
    return _floats(parts) | {"action_mask": mask}


def _floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _floats(part) for key, part in value.items()}
    return np.array(value, np.float32, ndmin=1)


def _space_of(value: Any) -> spaces.Space:
    if isinstance(value, dict):
        return spaces.Dict({key: _space_of(part) for key, part in value.items()})
    if isinstance(value, tuple):
        return spaces.Tuple(map(_space_of, value))
    return spaces.MultiBinary(len(value)) if value.dtype == np.int8 else spaces.Box(-np.inf, np.inf, value.shape)
