"""Plays the same episodes again with other policies and the same luck, so that results differ only by the policies.

A seed alone would not do. Players draw only for the games that still run, so once one game ended at another step,
every other game would get other numbers. Here the arena deals them, by game, step and agent.
"""

from dataclasses import replace

import numpy as np

from eval.analysis.pairings import start_afresh
from eval.play.matchup import Matchup
from fortattack.envs.arena import Arena, ArenaWrapper, Observation, Transition
from fortattack.envs.entities import SIDES, visible
from fortattack.envs.spaces import Actions
from master.players.policy import Decision, Insight, NetworkPolicy, Policy
from master.players.roster import Place, Player, Roster
from master.players.scripted import FunctionPolicy
from master.rollout.collector import Collector


class DealingArena(ArenaWrapper):
    """Any arena, with uniform numbers added to its observations.

    "noise" [B, N, *the shape of an action] is new each step, and decides the action. "lots" [B, N, K + M], one for each
    teammate and then each opponent, last the episode.
    """

    def __init__(self, arena: Arena, rng: np.random.Generator) -> None:
        super().__init__(arena)
        self._rng, self._lots = rng, {}
        for team, space in arena.spaces.items():
            opponents, teammates = (visible(space, arena.observe(team), side).shape[-1] for side in SIDES)
            size = arena.team_sizes[team]  # attention on teammates may go by slot, even where they have rows
            self._lots[team] = rng.random((arena.num_games, size, max(teammates, size) + opponents), np.float32)
        self._deal()

    def observe(self, team: str) -> Observation:
        return self.inner.observe(team) | {"noise": self._noise[team], "lots": self._lots[team]}

    def step(self, actions: dict[str, np.ndarray]) -> Transition:
        self._deal()
        return self.inner.step(actions)

    def _deal(self) -> None:
        shapes = {team: (*lots.shape[:2], *self.spaces[team].actions.shape) for team, lots in self._lots.items()}
        self._noise = {team: self._rng.random(shape, np.float32) for team, shape in shapes.items()}


class NoiseDrivenScript(Policy):
    """A script that draws from its probabilities by the "noise" that it is dealt, as a network does by itself."""

    def __init__(self, policy: Policy, actions: Actions) -> None:
        self._policy, self._actions = policy, actions
        self.memory_size, self.script, self.built_in = policy.memory_size, policy.script, policy.built_in

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return self._policy.explain(seen, memory)

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        *choices, numbers = by_part(self.explain(seen, memory).probs, self._actions)
        noise, totals = np.atleast_3d(seen["noise"]), [probs.cumsum(axis=-1) for probs in choices]
        chosen = [(total[..., :-1] <= noise[..., [i]] * total[..., -1:]).sum(axis=-1) for i, total in enumerate(totals)]
        if self.script == "random":  # its means do not show that it takes any number in the range
            numbers = 2 * noise[..., len(choices) :] - 1
        actions = np.dstack([*chosen, numbers]).astype(self._actions.dtype).reshape(seen["noise"].shape)
        return Decision(actions, self._policy.act(seen, memory, rng).memory if self.memory_size else memory)


def by_part(probs: np.ndarray, actions: Actions) -> list[np.ndarray]:
    """Split `Insight.probs` into each choice's probabilities, and last the means of all the continuous numbers."""
    return np.split(probs, np.cumsum(actions.choices, dtype=int), axis=-1)


def with_dealt_luck(matchup: Matchup) -> Matchup:
    """Make every script draw its actions from the dealt noise, for `start_paired`.

    A user's function gives no probabilities, so it goes on drawing for itself.
    """

    def dealt(player: Player, team: str) -> Player:
        policy, actions = player.policy, matchup.envs.arena.spaces[team].actions
        policy = policy if isinstance(policy, NetworkPolicy | FunctionPolicy) else NoiseDrivenScript(policy, actions)
        return Player(player.name, policy, teammates=by_slot(player.teammates, team))

    def by_slot(players: dict[Place, Player], team: str) -> dict[Place, Player]:
        return {slot: dealt(player, team) for slot, player in players.items()}

    rosters = {
        team: Roster([dealt(player, team) for player in roster.players], by_slot(roster.stand_ins, team))
        for team, roster in matchup.rosters.items()
    }
    return replace(matchup, rosters=rosters)


def start_paired(matchup: Matchup, pairings: np.ndarray, wave: int) -> Collector:
    """Start games as `seat` does. Whoever plays, a `wave` has the same starts, chance events and noise."""
    collector = start_afresh(matchup, pairings, wave)
    collector.arena = DealingArena(collector.arena, collector.rng.spawn(1)[0])
    return collector
