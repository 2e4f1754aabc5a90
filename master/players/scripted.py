"""Scripted players behind the `Policy` seam."""

import numpy as np

from fortattack.envs.arena import Arena, Observation, Script
from fortattack.envs.spaces import Actions
from master.players.policy import Decision, Insight, Policy

TRIVIAL = "random", "idle"


def scripts_of(arena: Arena, team: str) -> dict[str, Policy]:
    """Every bot:NAME that can play for a team: the game's own, and then the two that play any game."""
    space, own = arena.spaces[team], arena.scripts(team) if hasattr(arena, "scripts") else {}
    scripts: dict[str, Policy] = {name: ScriptedPolicy(name, script) for name, script in own.items()}
    scripts |= {name: BlindPolicy(name, space.actions) for name in (*space.bots, *TRIVIAL) if name not in own}
    return {f"bot:{name}": policy for name, policy in scripts.items()}


class ScriptedPolicy(Policy):
    """One of an arena's scripts."""

    def __init__(self, name: str, script: Script) -> None:
        self.script, self._script = name, script

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return Insight(self._script.action_probs(seen))

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        return Decision(self._script.play(seen, rng), memory)


class BlindPolicy(Policy):
    """For any game. "random" takes any action that is allowed. Every other script takes the first, and the middle of
    each range: that is "idle", or a bot that is built into the game, which then ignores these actions.
    """

    def __init__(self, name: str, actions: Actions) -> None:
        self.script, self._actions = name, actions
        self.built_in = name not in TRIVIAL

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        *choices, numbers = self._allowed(seen)
        if self.script != "random":
            choices = [allowed & (allowed.cumsum(-1) == 1) for allowed in choices]
        probs = [allowed / allowed.sum(-1, keepdims=True) for allowed in choices]
        return Insight(np.concatenate([*probs, 0 * numbers], axis=-1, dtype=np.float32))

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        *choices, numbers = self._allowed(seen)
        chance = float(self.script == "random")
        parts = [(allowed * (1 + chance * rng.random(allowed.shape))).argmax(-1, keepdims=True) for allowed in choices]
        actions = np.concatenate([*parts, numbers * chance * rng.uniform(-1, 1, numbers.shape)], axis=-1)
        return Decision(actions.astype(self._actions.dtype).reshape(*seen["alive"].shape, *self._actions.shape), memory)

    def _allowed(self, seen: Observation) -> list[np.ndarray]:
        """The mask of each choice, and then that of all the numbers."""
        mask = seen.get("action_mask", np.ones((*seen["alive"].shape, self._actions.mask_size), bool)).copy()
        parts = np.split(mask, np.cumsum(self._actions.choices, dtype=int), axis=-1)
        for allowed in parts[:-1]:
            allowed[..., 0] |= ~allowed.any(-1)
        return parts
