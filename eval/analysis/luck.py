"""Plays a wave again with other policies and the same luck, so that two results differ only by the policies.

A seed alone would not do. Players draw only for the games that still run, so once one game ended at another step,
every other game would get other numbers. Here the arena deals them, by game, step and agent.
"""

from dataclasses import replace

import numpy as np

from eval.play.matchup import Matchup
from eval.play.waves import start_games
from fortattack.envs.arena import Observation, Transition
from fortattack.game.arena import FortArena
from master.players.policy import Decision, Insight, Policy
from master.players.roster import Player, Roster
from master.rollout.collector import Collector


class DealingArena(FortArena):
    """Its observations add uniform numbers: "luck" [B, N] anew each step, and "lots" [B, N, N + M], one for each
    teammate and then each opponent, that last the episode.
    """

    def __init__(self, arena: FortArena, rng: np.random.Generator) -> None:
        super().__init__(arena.game, arena.sight)
        self._rng, (games, agents, _) = rng, arena.game.state.shape
        self._lots = {team: rng.random((games, size, agents), np.float32) for team, size in self.team_sizes.items()}
        self._deal()

    def observe(self, team: str) -> Observation:
        return super().observe(team) | {"luck": self._luck[team], "lots": self._lots[team]}

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        self._deal()
        return super().step(actions)

    def _deal(self) -> None:
        self._luck = {team: self._rng.random((self.num_games, size)) for team, size in self.team_sizes.items()}


class Dealt(Policy):
    """Draws from another policy's probabilities, by the luck that it is dealt."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self.memory_size = policy, policy.memory_size

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return self._policy.explain(seen, memory)

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        cumulative = self.explain(seen, memory).probs.cumsum(axis=-1)
        actions = (cumulative[..., :-1] <= seen["luck"][..., None] * cumulative[..., -1:]).sum(axis=-1)
        return Decision(actions, self._policy.act(seen, memory, rng).memory if self.memory_size else memory)


def start_paired(matchup: Matchup, pairings: np.ndarray, wave: int) -> Collector:
    """As `start_games`. Whoever plays, a `wave` has the same starts, the same dropped links and the same luck."""

    def dealt(player: Player) -> Player:
        return Player(player.name, Dealt(player.policy))

    rosters = {
        team: Roster(list(map(dealt, roster.players)), {slot: dealt(one) for slot, one in roster.stand_ins.items()})
        for team, roster in matchup.rosters.items()
    }
    collector = start_games(replace(matchup, rosters=rosters), pairings, wave)
    assert isinstance(collector.arena, FortArena)
    collector.arena = DealingArena(collector.arena, collector.rng.spawn(1)[0])
    return collector
