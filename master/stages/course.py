"""Takes a run through its stages: when each ends, what is judged in it, and the move to the next.

A move happens between two updates, after a checkpoint, and depends on nothing that the checkpoint lacks. So a run that
is resumed from there makes the same move.
"""

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec
import numpy as np

from fortattack.envs.arena import Arena, Venue, random_actions
from fortattack.envs.mixture import MixedArena
from fortattack.utils.errors import InputError
from master.build import LearnerMaker, shape_rewards
from master.callbacks.held_out import HeldOut
from master.callbacks.logs import Camera
from master.config.games import Factory
from master.config.stages import in_stage, note_stage, stages_of, venue_for
from master.master import Budget, Callback, Clock, Master
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.rollout.collector import Collector
from master.rollout.joining import check_joinable
from master.rollout.metrics import Metrics
from master.runs.checkpoint import refused_as_damaged
from master.runs.resume import Resumption
from master.stages.scores import Judges, Scorekeeper
from master.stages.seating import grow_players, renew_learners, seat_players, without_state


@dataclass(frozen=True)
class Place:
    """How far a run has come through its stages."""

    index: int = 0
    began: int = 0  # the run's steps when that stage began
    ended: int = 0  # and when it ended, if the next has yet to begin
    grew: int | None = None  # the update after which the players last had to grow

    @classmethod
    def of(cls, source: Resumption | None) -> "Place":
        if not source:
            return cls()
        with refused_as_damaged(source.path, "stage"):
            place = msgspec.convert(source.checkpoint.training.get("stage", {"began": source.clock.env_steps}), cls)
            if min(place.index, place.began, place.ended) < 0:
                raise ValueError(place)
        return place


class Course:
    """`master` has been built for the stage at `place`, in `maker.arena`. `outsiders` never grow."""

    def __init__(
        self, maker: LearnerMaker, factory: Factory, master: Master, outsiders: Sequence[Player], place: Place
    ) -> None:
        config = maker.config
        self._config, self._values, self._factory = config, config.flat(), factory
        self._master, self._maker, self._outsiders = master, maker, outsiders
        self._stages = stages_of(self._values)
        self.place = replace(place, index=min(place.index, len(self._stages) - 1))
        self.budget = Budget()  # of the whole run. It shrinks when a stage ends early
        self._has_state = any(space.state_size for space in master.arena.spaces.values())
        self._renewed: list[_EachStage] = []
        self._held_out: dict[str, HeldOut] = {}
        if not config.run.eval_interval and any(stage.until_score is not None for stage in self._stages):
            raise InputError("until_score is a held-out score, and --eval-interval is 0: raise it")
        with in_stage(self.place.index):
            seat_players(master.rosters, maker.arena)
        master.matchmaker = Scorekeeper(master.matchmaker, lambda: maker.arena)

    @property
    def venue(self) -> Venue:
        """The game of the present stage, or the first of its mixture."""
        return next(iter(self._venues(self.place.index).values()))

    def plan(self, place: Place | None = None) -> Budget:
        """The run's steps in all, if each stage from `place` on takes all of its own, in whole updates."""
        run, place = self._config.run, place or self.place
        batch = run.num_games * run.num_steps * self._master.cluster.size
        lengths = [math.ceil(stage.num_frames / batch) * batch for stage in self._stages[place.index :]]
        return Budget((place.ended or place.began + lengths[0]) + sum(lengths[1:]))

    def begin(self, budget: Budget | None) -> list[str]:
        """Take a budget, or else the plan's, and try the later stages, so that none fails hours in. Returns notes."""
        if self._has_spent_steps(self._master) and not self._is_last:  # as when a finished run is given more stages
            self.place = replace(self.place, ended=self._master.clock.env_steps)
        is_their_sum = budget == Budget(sum(stage.num_frames for stage in self._stages)) and not self.place.began
        self.budget, notes = self.plan() if is_their_sum or not budget else budget, []
        if self.budget != self.plan() and not self._is_last:
            is_longer = self.budget.steps > self.plan().steps
            effect = "lengthens the last stage" if is_longer else "ends the run before the last stage does"
            notes.append(f"The run's own budget {'ends it, in any stage' if self.budget.seconds else effect}.")
        trial = copy.copy(self._master)
        trial.rosters = _copies(trial.rosters, self._outsiders)
        for index in range(self.place.index + 1, len(self._stages)):
            with in_stage(index), closing(self._open(index, num_games=2)) as trial.arena:
                notes += [f"In stage {index + 1}, {account}" for account in self._rehearse(trial, index)]
        return notes

    def budget_to_repeat(self) -> Budget:
        """For a new run, in which no stage has ended early."""
        return self.plan(Place()) if self.budget == self.plan() else self.budget

    def train(self, callbacks: Sequence[Callback]) -> None:
        """The move comes after all the `callbacks`, so that they have logged and saved the stage that it ends."""

        def move_if_over(master: Master, *_: Any) -> None:
            if self.place.ended and not self._is_last and self.budget.spent(master.clock) < 1:
                self._move(master)

        mover = _Calling(on_start=move_if_over, on_update=move_if_over)
        try:
            self._master.train(_LiveBudget(self.budget.steps, self.budget.seconds, self), [*callbacks, mover])
        except Exception as error:
            note_stage(error, self.place.index)
            raise

    def each_stage(self, make: Callable[[], Callback]) -> Callback:
        """For a callback that is bound to one game: it is closed and made anew as each stage begins."""
        self._renewed.append(_EachStage(make))
        return self._renewed[-1]

    def watchers(self) -> list[Callback]:
        """The held-out matches, and then the callback that decides whether the stage is over."""

        def make_judges() -> Callback:
            self._held_out = self._judges(self._master, self._maker.arena, self.place.index)
            return Judges(self._held_out, self._has_spent_steps)

        return [self.each_stage(make_judges), _Calling(on_update=self._review)]

    def conditions(self) -> dict[str, Any]:
        """Held-out scores compare only within a stage."""
        games = [judge.conditions() for judge in self._held_out.values()]
        return {"stage": self.place.index + 1, "games": games}

    def state_dict(self) -> dict[str, Any]:
        """Entries for a checkpoint's `training`. Its player is judged in the stage's `game`."""
        game = next(iter(self._stages[self.place.index].games.values()))
        return {"budget": asdict(self.budget), "stage": asdict(self.place) | {"game": game}}

    @property
    def _is_last(self) -> bool:
        return self.place.index == len(self._stages) - 1

    def _has_spent_steps(self, master: Master) -> bool:
        """The last stage lasts as long as the run's budget."""
        own = master.clock.env_steps - self.place.began
        return not self._is_last and own >= self._stages[self.place.index].num_frames

    def _has_scored(self, master: Master, metrics: Metrics) -> bool:
        """Whether every learner has reached the stage's held-out score, in every game of its mixture."""
        stage = self._stages[self.place.index]
        learning = [team for team, roster in master.rosters.items() if roster.players[0].learner]
        keys = [f"{team}/held_out/{game}".removesuffix("/") for team in learning for game in stage.games]
        return stage.until_score is not None and all(metrics.get(key, -math.inf) >= stage.until_score for key in keys)

    def _review(self, master: Master, metrics: Metrics) -> None:
        metrics["stage"] = self.place.index + 1
        if not (self._has_spent_steps(master) or self._has_scored(master, metrics)):
            return
        if self._is_last:
            self.budget = Budget(master.clock.env_steps)
        else:
            follows_plan = self.budget == self.plan()
            self.place = replace(self.place, ended=master.clock.env_steps)
            self.budget = self.plan() if follows_plan else self.budget
        metrics["progress"] = min(self.budget.spent(master.clock), 1)

    def _move(self, master: Master) -> None:
        self.place = Place(self.place.index + 1, began=master.clock.env_steps, grew=self.place.grew)
        master.arena.close()
        arena = master.arena = self._maker.arena = self._open(self.place.index, self._config.run.num_games)
        seed = int(np.random.SeedSequence([self._config.run.seed, self.place.index]).generate_state(1)[0])
        carried = grow_players(master.rosters, self._outsiders, arena, seed)
        if any(each.account for each in carried):
            self.place = replace(self.place, grew=master.clock.update)
        renew_learners(carried, self._maker, seed)
        seat_players(master.rosters, arena)
        learning = [team for team, roster in master.rosters.items() if roster.players[0].learner]
        master.change_arena(shape_rewards(self._config, arena, learning))
        for callback in self._renewed:
            callback.renew(master)

    def _rehearse(self, trial: Master, index: int) -> list[str]:
        """The move to a stage, by copies of the players. Returns a sentence on each learner that will grow."""
        arena, rosters = trial.arena, trial.rosters
        Collector(arena, rosters, np.random.default_rng(0))  # which checks the teams and their slots
        arena.step(random_actions(arena, np.random.default_rng(0)))
        outsiders = [player for roster in rosters.values() for player in roster.players if not player.learner]
        carried = grow_players(rosters, outsiders, arena, seed=0)
        seat_players(rosters, arena)
        if self._config.run.symmetric:
            check_joinable(carried[0].player.policy, arena, list(rosters))
        self._judges(trial, arena, index)
        main = [each for each in carried if each.account and each.player is rosters[each.team].players[0]]
        return [f"the player of {each.team} will grow to fit. {each.account}" for each in main]

    def _judges(self, master: Master, arena: Arena, index: int) -> dict[str, HeldOut]:
        parts = arena.arenas if isinstance(arena, MixedArena) else {"": arena}
        judges = {}
        for name, venue in self._venues(index).items() if self._config.run.eval_interval else ():
            view = copy.copy(master)
            view.arena = without_state(parts[name])  # which held-out players are loaded for
            judges[name] = HeldOut(self._config, venue, view)
        return judges

    def _venues(self, index: int) -> dict[str, Venue]:
        return self._stages[index].venues(self._values, self._factory)

    def _open(self, index: int, num_games: int) -> Arena:
        seed = [self._config.run.seed, self._master.cluster.rank, index, self._master.clock.update]
        return venue_for(self._values, index, self._factory).open(num_games, seed, state=self._has_state)


@dataclass(frozen=True)
class _LiveBudget(Budget):
    """Whatever the course's budget has become."""

    course: Any = None

    def spent(self, clock: Clock) -> float:
        return self.course.budget.spent(clock)


class _Calling(Callback):
    """A callback whose methods are these functions."""

    def __init__(self, **methods: Callable[..., None]) -> None:
        vars(self).update(methods)


class _EachStage(Camera):
    def __init__(self, make: Callable[[], Callback]) -> None:
        self._make = make
        self._adopt(make())

    def on_start(self, master: Master) -> None:
        if isinstance(self._inner, Camera):
            self._inner.boards = self.boards
        self._inner.on_start(master)

    def renew(self, master: Master) -> None:
        self._inner.close()
        self._adopt(self._make())
        self.on_start(master)

    def _adopt(self, inner: Callback) -> None:
        self._inner = inner
        vars(self).update({name: getattr(inner, name) for name in ("on_step", "on_update", "on_end", "close")})


def _copies(rosters: dict[str, Roster], outsiders: Sequence[Player]) -> dict[str, Roster]:
    """Of each team's first player and its outsiders. They can be grown and seated with no effect on the run's."""
    copies: dict[int, Player] = {}

    def copied(player: Player) -> Player:
        policy = player.policy.snapshot() if isinstance(player.policy, NetworkPolicy) else player.policy
        return copies.setdefault(id(player), replace(player, policy=policy))

    return {
        team: Roster(
            [copied(p) for p in roster.players if p is roster.players[0] or any(p is each for each in outsiders)],
            {place: copied(player) for place, player in roster.stand_ins.items()},
        )
        for team, roster in rosters.items()
    }
