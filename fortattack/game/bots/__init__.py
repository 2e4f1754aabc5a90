"""Scripted players: batched, stateless, and fit for any team sizes and `Rules`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.game.bots import attackers, guards
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS, Action, Rules

__all__ = ["BOTS", "Bot"]


@dataclass(frozen=True)
class Bot:
    """`script` takes what `game.arena.observation` returns and gives the whole team's actions, int [games, agents].

    A caller may use only some of the columns: no bot relies on its teammates to follow the same script.
    """

    teams: tuple[str, ...]
    script: Callable[[Observation, Rules], np.ndarray]
    noise: float = 0.0  # the chance of a random action instead of the script's

    def action_probs(self, observation: Observation, rules: Rules) -> np.ndarray:
        """[games, agents, 8]"""
        choices = np.eye(len(Action), dtype=np.float32) * (1 - self.noise) + self.noise / len(Action)
        return choices[self.script(observation, rules)]

    def play(self, observation: Observation, rules: Rules, rng: np.random.Generator) -> np.ndarray:
        """int64 [games, agents]"""
        actions = self.script(observation, rules)
        return np.where(rng.random(actions.shape) < self.noise, rng.integers(len(Action), size=actions.shape), actions)


@dataclass(frozen=True)
class BotUnderRules:
    """A bot as a `Script`, which is asked without the rules."""

    bot: Bot
    rules: Rules

    def action_probs(self, obs: Observation) -> np.ndarray:
        return self.bot.action_probs(obs, self.rules)

    def play(self, obs: Observation, rng: np.random.Generator) -> np.ndarray:
        return self.bot.play(obs, self.rules, rng)


def _idle(observation: Observation, rules: Rules) -> np.ndarray:
    return np.full(observation["alive"].shape, Action.WAIT, np.int64)


BOTS: dict[str, Bot] = {
    "rush": Bot((ATTACKERS,), attackers.rush),
    "flank": Bot((ATTACKERS,), attackers.flank),
    "decoy": Bot((ATTACKERS,), attackers.decoy),
    "snipe": Bot((ATTACKERS,), attackers.snipe),
    "hold": Bot((GUARDS,), guards.hold),
    "patrol": Bot((GUARDS,), guards.patrol),
    "hunt": Bot((GUARDS,), guards.hunt),
    "random": Bot(TEAMS, _idle, noise=1.0),
    "idle": Bot(TEAMS, _idle),
}
