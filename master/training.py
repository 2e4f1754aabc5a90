"""A training run from its settings: checked first, then written to a folder of its own."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch

from fortattack.envs.arena import Arena, Venue
from fortattack.envs.pettingzoo.factory import check_factory, name_of
from fortattack.utils.errors import InputError
from fortattack.utils.files import NO_ROOM
from fortattack.utils.settings import check_count
from master.build import LearnerMaker, build_master, open_game
from master.callbacks.advice import Advice
from master.callbacks.checkpoints import Checkpoints
from master.callbacks.handicap import Handicap
from master.callbacks.held_out import HeldOut
from master.callbacks.logs import Board, Camera, MetricsFile, TensorBoard, WeightsAndBiases
from master.callbacks.openings import OpeningSchedule, opening_notes
from master.callbacks.plugin import as_callback
from master.callbacks.progress import TrainingProgress
from master.callbacks.warm_up import WarmUp, try_plugins
from master.callbacks.watchers import Replays, open_live_view
from master.cluster import Cluster, choose_device, first_rank_reads, using_threads
from master.config.config import canonical
from master.config.defaults import Values
from master.config.games import Factory
from master.config.notes import idle_notes, sample_notes, schedule_notes, start_notes
from master.config.team_flags import TeamFlags
from master.config.trust import import_named
from master.growing.starts import Starts
from master.learner.ppo import PPO
from master.master import Budget, Callback, Master
from master.players.files import ANY_TEAM
from master.players.policy import NetworkPolicy
from master.players.roster import Roster
from master.runs.folder import LAUNCH, Run, as_typed
from master.runs.loading import store_players
from master.runs.resume import Resumption, restart_unsaved, shared_by_ranks
from master.runs.seeds import settings_for_seeds
from master.runs.team_tables import full_table, read_team_flags
from master.stages.course import Course, Place
from models.route import Route, choose_route

Callbacks = Callback | Callable[..., Any] | Iterable[Callback | Callable[..., Any]]
_SUFFIXES_OF_A_RUN = (".pt", ".json", ".jsonl", ".png", ".gif", ".npy")


class Training:
    """`Training(num_agents=6, seed=1).run()`. The settings are those of docs/settings.md.

    Making one loads every player and refuses bad input, but writes nothing. `notes` tells of choices that it made.
    `env_name` may also be a subclass of `fortattack.Arena`, or a function that makes a PettingZoo game, whose
    processes live until `run` or `close` ends. With `seeds=[...]` it makes a `Study`.
    """

    def __new__(cls, *arguments: Any, **settings: Any) -> Any:
        seeds = settings.pop("seeds", None)
        if seeds is not None and settings.get("seed") is not None:
            raise InputError("--seed and --seeds contradict each other: drop one")
        return super().__new__(cls) if seeds is None else Study(seeds, settings, cls)

    @first_rank_reads()
    def __init__(self, **settings: Any) -> None:
        typed, factory = by_name(settings)
        Cluster.current().check_same(shared_by_ranks(typed))
        import_named(typed)
        typed = self._typed = restart_unsaved(typed)
        source = self._from = Resumption.find(typed) if typed.get("continue_training") else None
        given, stored = (source.given, source.stored) if source else (read_team_flags(typed), None)

        starts, place = Starts(given, source), Place.of(source)
        implied = {} if source and source.budget else starts.implied_settings()  # a whole run has stored them
        needs_state = any(own.get("critic") == "state" for own in starts.networks.values())
        update = source.clock.update if source else 0
        self.config, self._venue, arena = open_game(implied | given, stored, factory, update, needs_state, place.index)
        self._watchers: Sequence[Callback] | None = None
        with ExitStack() as on_error:
            on_error.callback(arena.close)
            self._prepare(arena, given, starts, factory)
            on_error.pop_all()

    def _prepare(self, arena: Arena, given: Values, starts: Starts, factory: Factory) -> None:
        config, source, teams = self.config, self._from, list(arena.team_sizes)
        if unknown := config.teams.keys() - set(teams):
            raise InputError(f"there is no team {min(unknown)}: choose from {', '.join(teams)}")
        if not config.run.eval_interval and any(TeamFlags.of(self._typed, team).held_out for team in teams):
            raise InputError("held-out players are played at each --eval-interval, which is 0: raise it")
        _check_log_dir(config.run.log_dir)
        if source:
            source.check_algorithms(config)

        copies = {team: source.run for team in teams if source and source.keeps_team(config, team)}
        self.tables = {
            team: source.stored_table(config, team) if source and team in copies else full_table(config, team)
            for team in teams
        }
        learning = [team for team in teams if not self.tables[team].players]
        everyone_has_a_start = ANY_TEAM in starts.networks or (config.run.symmetric and starts.networks)
        fresh = [] if everyone_has_a_start else [team for team in learning if team not in starts.networks]
        starts.check_kept(bool(fresh))

        (policies, grown), maker = starts.fit(config, arena), LearnerMaker(config, arena)
        self.master: Master = self._build(maker, policies, copies)
        self.callbacks = [as_callback(name) for name in config.run.callback]  # those that the settings name
        try_plugins(self.master)
        self.budget = Budget(config.run.num_frames, config.run.time_limit)
        self.notes = list(arena.notes)
        self.notes += sample_notes(config, given) + start_notes(self._typed, config, fresh) + grown
        self.notes += idle_notes(config, given, learning)
        # Taken before a league has any snapshots, which checkpoints keep.
        self._outsiders = {team: _frozen_part(roster) for team, roster in self.master.rosters.items()}
        outsiders = [player for roster in self._outsiders.values() for player in roster.players]
        self._course = Course(maker, factory, self.master, outsiders, Place.of(source)) if config.stages else None
        # The run that this goes on with, in its own folder. A new run and a fork have none.
        self.home = source.run if source and source.is_in_place(config) else None

        if source:
            self.budget = source.further_budget(config)
            restored = ", ".join(["weights", *source.restore(self.master, config, self.callbacks)])
            self.notes.append(f"{'Resuming' if self.home else 'Forking'} {source.path}, with {restored}.")
            if config.league.league and source.before.get("league") and not source.keeps_players(config):
                self.notes.append("The league's players differ from that run's, so it starts without their snapshots.")
            if not arena.state_dict():
                self.notes.append("The game has no state_dict, so new episodes start, from new seeds.")
        if self._course:
            self.notes += self._course.begin(self.budget if self._has_own_budget(given) else None)
            self.budget = self._course.budget
        self.notes += opening_notes(config, self.budget.spent(self.master.clock), "openings" in self._typed)
        if not self.budget.seconds:
            steps = arena.num_games * config.run.num_steps * self.master.cluster.size
            updates = self.master.clock.update + math.ceil((self.budget.steps - self.master.clock.env_steps) / steps)
            self.notes[:0] = schedule_notes(config, updates, len(learning))
        if not config.run.test:
            (self.home or Run.vacant(config.run.save_dir)).check_writable()

    def _has_own_budget(self, given: Values) -> bool:
        """Otherwise a run with stages has theirs, as has a fork that is given others."""
        keeps_stages = self._from and self._from.budget and self._from.before.get("stages") == self.config.stages
        return bool(keeps_stages or given.get("num_frames") or given.get("time_limit"))

    def _build(self, maker: LearnerMaker, starts: dict[str, NetworkPolicy], copies: dict[str, Run]) -> Master:
        """Make the Master, and set `device`. Only built learners show whether the CPU kernels apply to them."""

        def build_on(device: torch.device) -> Master:
            self.device = device
            trained = {
                team: NetworkPolicy.from_state_dict(start.state_dict(), device) for team, start in starts.items()
            }
            return build_master(maker, self.tables, trained, device, copies)

        name = self.config.run.device
        master = build_on(choose_device("cpu" if name == "auto" else name))
        kernels_apply = not any(route.obstacle for route in _routes(master).values())
        if (device := choose_device(name, kernels_apply)) != self.device:
            master = build_on(device)
        master.cluster.check_same({"device": self.device.type})
        return master

    def run(self, callbacks: Callbacks = (), *, progress: bool = True) -> Run | None:
        """Train until the budget is spent or `master.stop()` is called. Returns the run, or None under `test`.

        With `progress`, a terminal or a notebook shows a bar.
        """
        settings, course = self.config.run, self._course
        with closing(self), using_threads(settings.threads):
            bar = [TrainingProgress(self.venue)] if progress and self.master.cluster.leads else []
            given = callbacks if isinstance(callbacks, Iterable) else [callbacks]
            watching = [*self.watchers(), *map(as_callback, given), *self.callbacks, *bar]
            if settings.wandb and not settings.test and self.master.cluster.leads:
                WeightsAndBiases.check(settings.wandb)
            with nullcontext() if settings.test else self._folder() as run:
                recorders = self._recorders(run, watching) if run else []
                handicap = self._each_stage(lambda: Handicap(self.config.handicap))
                advice = self._each_stage(lambda: Advice(said=len(self.master.arena.notes)))
                openings = OpeningSchedule(settings.openings)
                everything = [handicap, openings, advice, *watching, *recorders, WarmUp()]
                if course:
                    course.train(everything)
                    self.budget = course.budget
                else:
                    self.master.train(self.budget, everything)
        return run

    def watchers(self) -> Sequence[Callback]:
        """The held-out matches, replays and live view that the settings ask for. They are made once."""
        if self._watchers is not None:
            return self._watchers
        config, watchers = self.config, list[Callback]()
        if self._course:
            watchers += self._course.watchers()
        elif config.run.eval_interval:
            watchers.append(HeldOut(config, self.venue, self.master))
        if config.run.eval_interval and "eval_interval" in config.given:  # a film takes longer than the matches
            watchers.append(self._each_stage(lambda: Replays(config, self.venue)))
        if not config.run.eval_interval and any(table.held_out for table in self.tables.values()):
            self.notes.append("Held-out players are played only with --eval-interval, and there is none.")
        if config.run.render and self.master.cluster.leads:
            watchers.append(self._each_stage(self._live_view))
        self._watchers = watchers
        return watchers

    def close(self) -> None:
        self.master.arena.close()

    @property
    def venue(self) -> Venue:
        """The game. With stages it is the present one's, or the first of its mixture."""
        return self._course.venue if self._course else self._venue

    @property
    def paths(self) -> dict[str, str]:
        """For each team that learns, in words: whether it does so on the tuned path, and if not, why."""
        return {team: str(route) for team, route in _routes(self.master).items()}

    @property
    def is_finished(self) -> bool:
        return self.budget.spent(self.master.clock) >= 1

    def _each_stage(self, make: Callable[[], Callback]) -> Callback:
        return self._course.each_stage(make) if self._course else make()

    def _live_view(self) -> Callback:
        view = open_live_view(self.master, self.venue, self.config.run.seed)
        if isinstance(view, str):
            self.notes.append(f"{view}, so --render opens no window. Training goes on.")
            return Callback()
        return view

    @contextmanager
    def _folder(self) -> Iterator[Run]:
        """The run's folder. The first rank makes it, and holds it against other processes."""
        cluster = self.master.cluster
        cluster.gather(None)  # nothing is written until every rank is ready
        if not cluster.leads:
            yield cluster.gather(Run(Path()))[0]
            return
        run = self.home or Run.create(self.config.run.save_dir, f"{self.venue.label}-seed{self.config.run.seed}")
        with run.locked(), _resumable(run):
            if not (self._from.is_newest() if self._from and self.home else run.is_vacant):
                raise InputError(f"{run.path} has been trained in meanwhile: resume it, or choose another --save-dir")
            run.clear_drafts()
            if not self.home:
                run.write(LAUNCH, self._typed)
                store_players(run, self._outsiders)
            run.write("params.json", self._params())
            yield cluster.gather(run)[0]

    def _params(self) -> dict[str, Any]:
        """The settings as those of a new run, so that `--config` can repeat it."""
        params = self.config.flat() | {"save_dir": "", "continue_training": False, "load_dir": "", "ckpt": ""}
        budget = self._course.budget_to_repeat() if self._course else self.budget
        return params | {"num_frames": budget.steps, "time_limit": budget.seconds}

    def _recorders(self, run: Run, callbacks: Sequence[Callback]) -> list[Callback]:
        settings, update = self.config.run, self.master.clock.update
        conditions = next((each.conditions for each in callbacks if isinstance(each, HeldOut)), dict)
        saved, source = update if self.home else None, self._from.checkpoint if self._from else None
        conditions, stage = (self._course.conditions, self._course.state_dict) if self._course else (conditions, dict)
        checkpoints = Checkpoints(run, self.config, self.budget, saved, self.callbacks, conditions, source, stage)
        if not self.master.cluster.leads:
            return [checkpoints]
        history = (self._from.run if self._from else run).path / "metrics.jsonl"
        boards: list[Board] = [TensorBoard(run.path / settings.log_dir, settings.log_interval, update)]
        if settings.wandb:
            boards.append(WeightsAndBiases(settings.wandb, run.path, self.config.flat(), settings.log_interval))
        for camera in (callback for callback in callbacks if isinstance(callback, Camera)):
            camera.boards = boards
        return [MetricsFile(run.path / "metrics.jsonl", history), *boards, checkpoints]


class Study:
    """A training for each of `seeds`, in the folders of `--seeds`. All are checked before any has begun.

    They take turns in this process, each with all the threads, so that callbacks and plug-ins need not be copied.
    """

    def __init__(self, seeds: Iterable[int], settings: dict[str, Any], training: type[Training] = Training) -> None:
        if not (isinstance(seeds, Iterable) and (numbers := [check_count("a seed", seed, least=0) for seed in seeds])):
            raise InputError(f"seeds cannot be {seeds!r}: expected a list, such as [0, 1, 2]")
        given, factory = by_name(settings)
        self._training = training
        self.settings = [
            each | ({"env_name": factory} if factory else {}) for each in settings_for_seeds(given, numbers)
        ]
        self.on_gpu = False
        for each in self.settings:
            with closing(training(**each)) as checked:
                checked.watchers()
                self.on_gpu |= checked.device.type == "cuda"

    def run(self, callbacks: Callbacks = (), *, progress: bool = True) -> list[Run | None]:
        return [self._training(**each).run(callbacks, progress=progress) for each in self.settings]

    def close(self) -> None:
        """No game is open between two trainings."""


def by_name(settings: dict[str, Any]) -> tuple[dict[str, Any], Factory]:
    """The settings as plain values, and the game's factory if it was passed as an object."""
    check_factory(settings.get("env_name") or "")
    factory = settings.get("env_name") if callable(settings.get("env_name")) else None
    return canonical(settings | ({"env_name": name_of(factory)} if factory else {})), factory


@contextmanager
def _resumable(run: Run) -> Iterator[None]:
    """Add the cure to the error of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            resume = f"resume with --continue-training --load-dir {shlex.quote(as_typed(run.path))}"
            cure = "repeat the command" if run.is_vacant else resume
            error.strerror = f"{error.strerror}; free some space, and {cure}"
        raise


def _check_log_dir(name: str) -> None:
    logs = Path(name)
    if logs.anchor or ".." in logs.parts or any(part.endswith(_SUFFIXES_OF_A_RUN) for part in logs.parts):
        raise InputError(f"--log-dir cannot be {logs}: name a folder inside the run, such as logs")


def _routes(master: Master) -> dict[str, Route]:
    """How each team that learns computes its updates."""
    routes = {}
    for team, roster in master.rosters.items():
        learner, policy = roster.players[0].learner, roster.players[0].policy
        if isinstance(learner, PPO):
            routes[team] = learner.route()
        elif learner and isinstance(policy, NetworkPolicy):
            routes[team] = choose_route(policy.network, ppo_loss=False)
    return routes


def _frozen_part(roster: Roster) -> Roster:
    return Roster([player for player in roster.players if not player.learner], roster.stand_ins)
