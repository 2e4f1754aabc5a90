"""The training loop."""

import functools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from fortattack.envs.arena import Arena, Transition
from fortattack.envs.remote import RemoteArena
from fortattack.utils.errors import GameError, InputError
from fortattack.utils.settings import check_count
from fortattack.utils.threads import num_threads, parallel_map
from master.cluster import Cluster
from master.league.matchmaker import Matchmaker
from master.learner.backlog import Backlog
from master.learner.moments import update_normalisers
from master.learner.needs import with_needs
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.rollout.buffer import Rollout
from master.rollout.collector import Collector
from master.rollout.episodes import Episodes
from master.rollout.joining import check_joinable, joined, joined_rollout
from master.rollout.metrics import Metrics, episode_metrics, reward_metrics
from master.rollout.recorder import Recorder, record_in_halves
from models.layers.basic import Normaliser

# Agents' steps in a rollout. With fewer, working out returns is all Python, and threads would only queue for the GIL.
_WORTH_THREADS = 150_000


class Callback:
    """Whatever goes on beside the loop: logs, checkpoints, progress, evaluation. Callbacks run in their given order."""

    def on_start(self, master: "Master") -> None:
        """Before the first rollout."""

    def on_step(self, master: "Master", actions: dict[str, np.ndarray]) -> None:
        """When the actions are chosen, and the arena has yet to play them."""

    def on_update(self, master: "Master", metrics: Metrics) -> None:
        """After an update. What it adds to `metrics`, the callbacks after it see."""

    def on_end(self, master: "Master") -> None:
        """When the budget is spent or `stop` was called, but not after an error."""

    def on_failure(self, master: "Master") -> None:
        """When a game has failed. The players are as the last update left them."""

    def close(self) -> None:
        """However training ended."""


@dataclass
class Clock:
    """How far training has come, over all ranks."""

    update: int = 0
    env_steps: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Budget:
    """Totals for a run. `seconds`, if above zero, is used instead of `steps`."""

    steps: int = 0
    seconds: float = 0.0

    def spent(self, clock: Clock) -> float:
        return clock.seconds / self.seconds if self.seconds else clock.env_steps / max(self.steps, 1)


@dataclass
class _Trainee:
    """A learner, with the places in which it plays."""

    player: Player
    seats: dict[str, list[int]]  # by team: indices into its roster's `everyone`
    prefixes: list[str]  # of its metrics


@dataclass
class _Handover:
    """What a learner was given to learn from."""

    trainee: _Trainee
    rollout: Rollout
    played: np.ndarray  # bool [T, B, N]


class Master:
    """Trains every player that has a learner. One that plays for several teams learns from all their steps at once.

    Call `train`, or write its loop by hand::

        for _ in range(master.num_steps):
            master.update_rollout(master.arena.step(master.act()))
        master.wrap_horizon()
        metrics = master.update()
    """

    def __init__(
        self,
        arena: Arena,
        rosters: dict[str, Roster],
        num_steps: int = 8,
        matchmaker: Matchmaker | None = None,
        seed: int = 0,
    ) -> None:
        self.rosters, self.num_steps = rosters, check_count("num_steps", num_steps)
        self.matchmaker = matchmaker or Matchmaker()
        self.cluster, self.clock = Cluster.current(), Clock()
        self.timings = dict.fromkeys(("acting", "game", "updating"), 0.0)  # seconds that `train` spent on each
        self._stopping = False
        self._start_games(arena, np.random.default_rng([seed, self.cluster.rank]))

    def change_arena(self, arena: Arena) -> None:
        """Between two updates: drop the games in progress, and play on in `arena`, which the players must fit."""
        self._start_games(arena, self.collector.rng)

    def _start_games(self, arena: Arena, rng: np.random.Generator) -> None:
        self.arena, self.collector = arena, Collector(arena, self.rosters, rng)
        self._restart(self.collector, np.ones(arena.num_games, bool))
        self._set_exploration()
        for trainee in self._trainees():
            if isinstance(backlog := getattr(trainee.player.learner, "backlog", None), Backlog):
                backlog.rows = {}  # of other games
            check_joinable(trainee.player.policy, arena, list(trainee.seats))
        self.rollouts = {team: self._new_rollout(team) for team in self.rosters}
        self._recorder = Recorder(self.collector, self.rollouts, self._restart)
        self._handed: list[_Handover] | None = None  # between `wrap_horizon` and `update`

    def train(self, budget: Budget, callbacks: Sequence[Callback] = ()) -> None:
        """Run until `budget` is spent or `stop` is called. The clock stands still while callbacks report."""
        self._stopping = False
        try:
            for callback in callbacks:
                callback.on_start(self)
            while budget.spent(self.clock) < 1 and not any(self.cluster.gather(self._stopping)):
                started = time.perf_counter()
                self._collect(callbacks)
                with self._timer("updating"):
                    self.wrap_horizon(budget.spent(self.clock))
                    metrics = self.update(budget.spent(self.clock))
                self.clock.seconds += max(self.cluster.gather(time.perf_counter() - started))
                metrics |= {"seconds": self.clock.seconds, "progress": min(budget.spent(self.clock), 1)}
                for callback in callbacks:
                    callback.on_update(self, metrics)
            for callback in callbacks:
                callback.on_end(self)
        except (GameError, InputError):
            for callback in callbacks:
                callback.on_failure(self)
            raise
        finally:
            with ExitStack() as stack:  # all are closed, even if one fails
                for callback in reversed(callbacks):
                    stack.callback(callback.close)

    def stop(self) -> None:
        """End `train` after the update in progress, on every rank."""
        self._stopping = True

    def act(self) -> dict[str, np.ndarray]:
        """Each team's actions [B, N, ...] for the arena's next step."""
        if not self._recorder.episodes:
            self._set_exploration()  # a learner may have been restored since the last update
        return self._recorder.act()

    def update_rollout(self, transition: Transition) -> None:
        """Store the step that `act` led to, and restart the games that it ended, with newly drawn players."""
        if not self._recorder.moves or len(self._recorder.episodes) == self.num_steps:
            raise InputError(f"call act and update_rollout in turn {self.num_steps} times, then wrap_horizon, update")
        self._recorder.store(transition)

    def wrap_horizon(self, progress: float = 0.0) -> None:
        """Close the rollout: value the states that it ends in, and let each learner work out its returns.

        `progress` is as for `update`. The pay of a league's exploiters follows it.
        """
        if (filled := len(self._recorder.episodes)) < self.num_steps:
            raise InputError(f"the rollout holds {filled} of its {self.num_steps} steps: fill it first")
        for team, move in self.collector.decide(learners_only=True).items():
            self.rollouts[team].close(move)

        @functools.cache
        def rollout_of(*teams: str) -> Rollout:
            return joined_rollout([self.rollouts[team] for team in teams])

        def hand_over(trainee: _Trainee) -> _Handover:
            teams = list(trainee.seats)
            rollout = with_needs(rollout_of(*teams), trainee.player, teams, self.rollouts, self.rosters)
            played = joined([self.rollouts[team].played_by(own) for team, own in trainee.seats.items()], axis=1)
            if trainee.player.pay:
                rollout.reward = trainee.player.pay(rollout.reward, rollout.acting & played, rollout.done, progress)
            trainee.player.learner.wrap_horizon(rollout, played)
            return _Handover(trainee, rollout, played)

        is_large = self.num_steps * self.arena.num_games * sum(self.arena.team_sizes.values()) >= _WORTH_THREADS
        self._handed = list((parallel_map if is_large else map)(hand_over, self._trainees()))

    def update(self, progress: float = 0.0) -> Metrics:
        """Update every learner, and report. `progress`, from 0 to 1, drives their schedules."""
        if self._handed is None:
            raise InputError("there is no new rollout to learn from: fill one and call wrap_horizon first")

        def learn(handed: _Handover) -> Metrics:
            trainee = handed.trainee
            if not self.clock.update:  # a fresh network plays at random in any units, but cannot learn in them
                self._update_normalisers(handed)
            length = trainee.player.round_updates
            report = trainee.player.learner.update(self.clock.update % length / length if length else progress)
            self._update_normalisers(handed)  # last, as it changes what the policy does
            return {f"{prefix}/{key}": value for prefix in trainee.prefixes for key, value in report.items()}

        # Ranks must meet in the same order, and learners that share a policy must not race. Others go side by side.
        policies = {id(handed.trainee.player.policy) for handed in self._handed}
        apart = self.cluster.size == 1 and len(policies) == len(self._handed)
        reports = (parallel_map if apart else map)(learn, self._handed)
        learned = {key: value for report in reports for key, value in report.items()}
        episodes = Episodes.joined(self.cluster.gather(Episodes.joined(self._recorder.episodes)))
        self._recorder.episodes, self._handed = [], None
        self.clock.update += 1
        self.clock.env_steps += self.num_steps * self.arena.num_games * self.cluster.size
        counts: Metrics = {"update": self.clock.update, "env_steps": self.clock.env_steps}
        played = episode_metrics(episodes, self.rosters) | reward_metrics(self.rollouts, self.cluster)
        ratings = self._record(episodes)
        self._set_exploration()
        return counts | played | learned | ratings

    def _record(self, episodes: Episodes) -> Metrics:
        """Tell the matchmaker how the episodes went, and the collector whom it then replaced."""
        before = {team: list(roster.players) for team, roster in self.rosters.items()}
        metrics = self.matchmaker.record(self, episodes)
        for team, roster in self.rosters.items():
            pairs = enumerate(zip(before[team], roster.players, strict=False))
            if replaced := [index for index, (old, new) in pairs if old is not new]:
                self.collector.mark_swapped(team, replaced)
        return metrics

    def _set_exploration(self) -> None:
        """Have each policy sample its actions or be greedy, if its learner says which."""
        for trainee in self._trainees():
            policy, learner = trainee.player.policy, trainee.player.learner
            if isinstance(policy, NetworkPolicy) and hasattr(learner, "greedy_epsilon"):
                policy.greedy, policy.epsilon = learner.greedy_epsilon is not None, learner.greedy_epsilon or 0.0

    def _update_normalisers(self, handed: _Handover) -> None:
        """Move the moments of `--normalize-observations`, by the steps in which the learner moved."""
        policy, rollout = handed.trainee.player.policy, handed.rollout
        if isinstance(policy, NetworkPolicy) and any(isinstance(each, Normaliser) for each in policy.network.modules()):
            update_normalisers(
                policy.network, policy.to_device(rollout.batch(rollout.acting & handed.played)), self.cluster
            )

    def _collect(self, callbacks: Sequence[Callback]) -> None:
        watchers = [each for each in callbacks if getattr(each.on_step, "__func__", None) is not Callback.on_step]

        def on_step(actions: dict[str, np.ndarray]) -> None:
            for watcher in watchers:
                watcher.on_step(self, actions)

        # With one thread there is no core to act on meanwhile, and two forward passes would cost more than one.
        if isinstance(self.arena, RemoteArena) and num_threads() > 1 and self.arena.num_games > 1:
            self._set_exploration()
            record_in_halves(self._recorder, self.arena, self.num_steps, on_step if watchers else None, self._timer)
            return
        for _ in range(self.num_steps):
            with self._timer("acting"):
                actions = self.act()
            on_step(actions)
            with self._timer("game"):
                self.update_rollout(self.arena.step(actions))

    def _new_rollout(self, team: str) -> Rollout:
        """What a team saw is kept only if it learns."""
        seen, learns = self.collector.observe(team), any(player.learner for player in self.rosters[team].everyone)
        kept = seen if learns else {key: array for key, array in seen.items() if key in ("alive", "waiting")}
        return Rollout(self.num_steps, kept, self.arena.spaces[team].actions)

    def _restart(self, collector: Collector, mask: np.ndarray) -> None:
        collector.restart(mask, self.matchmaker.draw(self.rosters, int(mask.sum()), collector.rng))

    def _trainees(self) -> list[_Trainee]:
        """Every learner, once."""
        found: dict[int, _Trainee] = {}
        for team, roster in self.rosters.items():
            for seat, player in enumerate(roster.everyone):
                if player.learner:
                    trainee = found.setdefault(id(player.learner), _Trainee(player, {}, []))
                    trainee.seats.setdefault(team, []).append(seat)
                    trainee.prefixes.append(team if player is roster.players[0] else f"{team}/{player.name}")
        return list(found.values())

    @contextmanager
    def _timer(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.timings[phase] += time.perf_counter() - started
