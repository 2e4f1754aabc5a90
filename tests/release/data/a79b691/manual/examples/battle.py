"""MAgent2's battle, with a verdict: the team with more survivors wins. By returns, standing still would beat most."""

from typing import Any

from magent2.environments import battle_v4
from pettingzoo.utils import BaseParallelWrapper


class ScoredBattle(BaseParallelWrapper):
    def step(self, actions: dict[str, Any]) -> Any:
        *result, infos = self.env.step(actions)
        if not self.env.agents:
            world = self.env.unwrapped
            red, blue = (world.env.get_num(team) for team in world.handles)
            scores = {"red": (red > blue) + (red == blue) / 2, "blue": (blue > red) + (red == blue) / 2}
            infos = {agent: {"score": scores[agent.partition("_")[0]]} for agent in infos}
        return *result, infos


def parallel_env(**arguments: Any) -> ScoredBattle:
    return ScoredBattle(battle_v4.parallel_env(**arguments))
