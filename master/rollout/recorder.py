"""Fills the teams' rollouts, a step at a time."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from fortattack.envs.arena import Transition, select_games
from fortattack.envs.remote import RemoteArena
from master.rollout.buffer import Rollout
from master.rollout.collector import Collector, Move
from master.rollout.episodes import Episodes

Actions = dict[str, np.ndarray]  # [B, N, ...] by team
# Starts new episodes in a collector's games where a mask [B] is true, with newly drawn players.
Restart = Callable[[Collector, np.ndarray], None]
# Counts the time spent within it towards "acting" or "game".
Timer = Callable[[str], AbstractContextManager[None]]


class Recorder:
    """Call `act` and `store` in turn, with the arena's step between them."""

    def __init__(self, collector: Collector, rollouts: dict[str, Rollout], restart: Restart) -> None:
        self.collector, self.rollouts, self.restart = collector, rollouts, restart
        self.moves: dict[str, Move] = {}  # between `act` and `store`
        self.episodes: list[Episodes] = []  # those that each step so far has ended

    def act(self) -> Actions:
        self.moves = self.collector.with_openings(self.collector.decide())
        return {team: move.actions for team, move in self.moves.items()}

    def store(self, transition: Transition) -> None:
        """Keep the step, and restart the games that it ended."""
        step, played, self.moves = len(self.episodes), self.moves, {}
        for team, rollout in self.rollouts.items():
            if step == 0:
                rollout.begin(self.collector.memory[team])
            rollout.store(step, played[team], transition.teams[team], transition.done)
        self.episodes.append(self.collector.advance(played, transition))
        if any(result.truncated.any() for result in transition.teams.values()):
            for team, move in self.collector.decide(learners_only=True, after=(played, transition)).items():
                self.rollouts[team].store_final(step, move)
        if transition.done.any():
            self.restart(self.collector, transition.done)


def record_in_halves(
    whole: Recorder, arena: RemoteArena, num_steps: int, on_step: Callable[[Actions], None] | None, timer: Timer
) -> None:
    """A whole rollout, in which the players act for one half of the games while the workers step the other.

    `on_step` is shown all the actions before any is played, so with it the halves keep in step. Each half has a
    generator of its own, and so plays the same games either way.
    """
    for team, rollout in whole.rollouts.items():
        rollout.begin(whole.collector.memory[team])
    middle = arena.num_games // 2
    halves = [_Half(whole, arena, games) for games in (slice(0, middle), slice(middle, arena.num_games))]

    def begin_step(group: list[_Half]) -> None:
        with timer("acting"):
            chosen = [half.act() for half in group]
        if on_step:
            on_step({team: np.concatenate([actions[team] for actions in chosen]) for team in whole.rollouts})
        with timer("game"):
            for half, actions in zip(group, chosen, strict=True):
                half.arena.send(actions)

    groups = [halves] if on_step else [[half] for half in halves]
    for group in groups:
        begin_step(group)
    for step in range(num_steps):
        for group in groups:
            with timer("game"):
                for half in group:
                    half.store(half.arena.receive())
            if step + 1 < num_steps:
                begin_step(group)
    _join(whole, halves)


class _Half(Recorder):
    """It writes into the whole's arrays. `_join` hands over the rest."""

    def __init__(self, whole: Recorder, arena: RemoteArena, games: slice) -> None:
        self.games, self.arena = games, arena.part(games)
        rollouts = {team: rollout.part(games) for team, rollout in whole.rollouts.items()}
        super().__init__(whole.collector.part(games, self.arena), rollouts, whole.restart)


def _join(whole: Recorder, halves: list[_Half]) -> None:
    """Give the whole its halves' episodes, memory and final observations."""
    for ended in zip(*(half.episodes for half in halves), strict=True):
        parts = [episodes.shifted(half.games.start) for half, episodes in zip(halves, ended, strict=True)]
        whole.episodes.append(Episodes.joined(parts))
    for team, rollout in whole.rollouts.items():
        whole.collector.memory[team] = np.concatenate([half.collector.memory[team] for half in halves])
        for step in sorted({step for half in halves for step in half.rollouts[team].final_obs}):
            # In a half that had no truncation there, the step led to what the next one shows.
            if step + 1 < len(whole.episodes):
                shown = {key: array[step + 1] for key, array in rollout.observations.items()}
            else:
                shown = whole.collector.observe(team)
            finals = [half.rollouts[team].final_obs.get(step) or select_games(shown, half.games) for half in halves]
            rollout.final_obs[step] = {key: np.concatenate([final[key] for final in finals]) for key in shown}
