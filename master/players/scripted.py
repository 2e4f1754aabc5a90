"""Scripted players behind the `Policy` seam."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fortattack.envs.arena import Arena, Observation, Script, movers
from fortattack.envs.entities import standard_obs
from fortattack.envs.spaces import Actions, TeamSpace
from fortattack.utils.arrays import checked
from fortattack.utils.plugins import PluginError, check_takes
from master.players.policy import Decision, Insight, Policy

TRIVIAL = "random", "idle"
_DRAWS = 8


def scripts_of(arena: Arena, team: str) -> dict[str, Policy]:
    """Every bot:NAME that can play for a team: the game's own, and then the two that play any game."""
    space, own = arena.spaces[team], arena.scripts(team)
    scripts: dict[str, Policy] = {
        name: ScriptedPolicy(name, script) if hasattr(script, "play") else FunctionPolicy(name, script, space)
        for name, script in own.items()
    }
    scripts |= {name: BlindPolicy(name, space.actions) for name in (*space.bots, *TRIVIAL) if name not in own}
    return {f"bot:{name}": policy for name, policy in scripts.items()}


def strategies_of(arena: Arena, team: str) -> list[str]:
    """The game's own scripts for a team, or else bot:random."""
    return [bot for bot in scripts_of(arena, team) if bot.removeprefix("bot:") not in TRIVIAL] or ["bot:random"]


class ScriptedPolicy(Policy):
    """One of an arena's scripts."""

    def __init__(self, name: str, script: Script) -> None:
        self.script, self._script = name, script

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return Insight(self._script.action_probs(seen))

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        return Decision(self._script.play(seen, rng), memory)


class FunctionPolicy(Policy):
    """A user's script: `function(obs, rng)` gives the team's actions [B, N, ...] from a `standard_obs`."""

    def __init__(self, name: str, function: Callable[..., Any], space: TeamSpace) -> None:
        check_takes(function, name, {}, np.random.default_rng(0))
        self.script, self._function, self._space = name, function, space

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        """A function does not tell its probabilities, so these are its shares in a few draws."""
        rng = np.random.default_rng(0)
        return Insight(np.mean([self._one_hot(self.act(seen, memory, rng).actions) for _ in range(_DRAWS)], axis=0))

    def count_in(self, probs: np.ndarray, taken: np.ndarray) -> np.ndarray:
        """The shares that `explain` gave, with the move that was really made as one more draw."""
        return (_DRAWS * probs + self._one_hot(taken)) / (_DRAWS + 1)

    def _one_hot(self, actions: np.ndarray) -> np.ndarray:
        """[B, N, ...] -> [B, N, options + numbers]"""
        choices, parts = self._space.actions.choices, actions.reshape(*actions.shape[:2], -1)
        chosen = [parts[..., part, None] == np.arange(options) for part, options in enumerate(choices)]
        return np.concatenate([*chosen, parts[..., len(choices) :]], axis=-1, dtype=np.float32)

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        space, what = self._space.actions, f"the actions of bot:{self.script}"
        alive = movers(seen)
        given = self._function(standard_obs(self._space, seen), rng)
        actions = checked(given, (*alive.shape, *space.shape), "f" if space.continuous else "i", what)
        actions = (actions.T * alive.T).T.astype(space.dtype)
        if fault := space.fault(actions, alive, seen.get("action_mask")):
            raise PluginError(f"{what} hold {fault}")
        return Decision(actions, memory)


class BlindPolicy(Policy):
    """For any game. "random" takes any action that is allowed. Every other script takes the first, and the middle of
    each range: that is "idle", or a bot that is built into the game, which then ignores these actions.
    """

    def __init__(self, name: str, actions: Actions) -> None:
        self.script, self._actions = name, actions
        self.built_in = name not in TRIVIAL

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        *choices, numbers = self._actions.allowed(seen["alive"], seen.get("action_mask"))
        if self.script != "random":
            choices = [allowed & (allowed.cumsum(-1) == 1) for allowed in choices]
        probs = [allowed / allowed.sum(-1, keepdims=True) for allowed in choices]
        return Insight(np.concatenate([*probs, 0 * numbers], axis=-1, dtype=np.float32))

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        chance = float(self.script == "random")
        return Decision(self._actions.sample(seen["alive"], seen.get("action_mask"), rng, chance), memory)
