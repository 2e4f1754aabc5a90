"""A scripted player behind the `Policy` seam."""

import numpy as np

from fortattack.arena import Observation
from fortattack.bots import Bot
from fortattack.rules import Rules
from master.policy import Decision, Insight, Policy


class ScriptedPolicy(Policy):
    def __init__(self, bot: Bot, rules: Rules) -> None:
        self.bot, self._rules = bot, rules

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return Insight(self.bot.action_probs(seen, self._rules))

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        return Decision(self.bot.play(seen, self._rules, rng), memory)
