"""A training run from its settings: checked first, then written to a folder of its own."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import filelock

from fortattack.errors import InputError
from fortattack.fort_arena import FortArena
from fortattack.rules import TEAMS
from master.assembly import Cast, assemble, cast_of, load_start, suitable_num_games
from master.checkpoint import restore_policy
from master.cluster import choose_device, using_threads
from master.config import Config, canonical
from master.handicap import Handicap
from master.logs import MetricsFile, TensorBoard
from master.master import Budget, Callback, Master
from master.players import store_players
from master.policy import NetworkPolicy
from master.resume import Resumption
from master.run import Run
from master.saving import Checkpoints, restore


class Training:
    """`Training(num_agents=6, seed=1).run()`. The settings are those of docs/settings.md.

    Making one loads every player and refuses bad input, but writes nothing. `notes` tells of choices that it made.
    """

    def __init__(self, **settings: Any) -> None:
        given = canonical(settings)
        self.notes: list[str] = []
        self._from = Resumption.find(given) if given.get("continue_training") else None
        settings = self._from.settings(given) if self._from else given
        config = Config.of(**settings)
        device = choose_device(config.run.device)
        casts = {team: self._cast(config, team) for team in TEAMS}
        starts = {team: start for team in TEAMS if (start := self._start(casts[team], team, device))}
        settings = settings | self._architecture(starts, given, every=len(starts) == sum(c.learns for c in casts.values()))
        num_games = Config.of(**settings).run.num_games or suitable_num_games(Config.of(**settings), device)

        self.config = Config.of(**settings | {"num_games": num_games})
        self.master: Master = assemble(self.config, casts, starts, device)
        self.budget = Budget(self.config.run.num_frames, self.config.run.time_limit)
        self._in_place = bool(self._from and self._from.is_in_place(self.config))
        if self._from:
            self._resume(self._from, given)
        if self.config.run.save_dir and not (self._in_place or self.config.run.test):
            Run.vacant(self.config.run.save_dir)

    def run(self, callbacks: Sequence[Callback] = ()) -> Run | None:
        """Train until the budget is spent or `master.stop()` is called. Returns the run, or None under `test`."""
        arena, most = self.master.arena, self.config.players.handicap
        handicap = [Handicap(arena, most)] if most and isinstance(arena, FortArena) else []
        with using_threads(self.config.run.threads), self._recording() as (run, recorders):
            self.master.train(self.budget, [*handicap, *callbacks, *recorders])
        return run

    @property
    def is_finished(self) -> bool:
        return self.budget.spent(self.master.clock) >= 1

    def _cast(self, config: Config, team: str) -> Cast:
        if self._from and self._from.same_players(config):
            return self._from.stored_cast(team)
        cast = cast_of(config.players, team, config.league.league, config.run.load_dir)
        role = team.removesuffix("s")
        if cast.learns and not (cast.start or self._from):
            if config.run.load_dir and not (config.players.train_guards_only or config.players.train_attackers_only):
                raise InputError("--load-dir needs --continue-training, or a flag that says what to take from it")
            if getattr(config.players, f"{role}_load_dir") or getattr(config.players, f"{role}_ckpts"):
                self.notes.append(f"The {team} start fresh. --pretrained-{role} would start them from a checkpoint.")
        return cast

    def _start(self, cast: Cast, team: str, device: Any) -> NetworkPolicy | None:
        if cast.learns and self._from and team in self._from.checkpoint.policies:
            return restore_policy(self._from.checkpoint, team, self._from.path, device)
        return load_start(cast, team, device) if cast.start else None

    def _architecture(self, starts: dict[str, NetworkPolicy], given: dict[str, Any], every: bool) -> dict[str, Any]:
        """The network settings that a loaded start implies. They are the defaults for a fresh rival too."""
        for policy in starts.values():
            shape = dict(policy.network.architecture)
            kind, _ = shape.pop("kind"), shape.pop("agents", None)
            implied = {"network": "published" if kind == "published" else "default", "unshared": kind == "unshared"}
            implied |= shape
            clashes = [name for name, value in implied.items() if given.get(name, value) != value]
            if clashes and every:
                raise InputError(f"--{clashes[0]} cannot change a trained network, which has {implied[clashes[0]]}")
            if kind == "published" and not self._from and given.get("preset") != "paper":
                self.notes.append("The start is a published network, so the learner's defaults are the paper's.")
            return {name: value for name, value in implied.items() if name not in given}
        return {}

    def _resume(self, start: Resumption, given: dict[str, Any]) -> None:
        self.master.clock, self.budget = start.clock(), start.budget(self.config, given)
        restored = ["weights"]
        if start.checkpoint.training:
            same = start.same_players(self.config), start.same_games(self.config)
            restored += restore(self.master, start.checkpoint.training, *same)
        self.notes.append(f"{'Resuming' if self._in_place else 'Forking'} {start.path}, with {', '.join(restored)}.")

    @contextmanager
    def _recording(self) -> Iterator[tuple[Run | None, list[Callback]]]:
        """The run's folder, held against other processes, and the callbacks that write to it."""
        settings, cluster, update = self.config.run, self.master.cluster, self.master.clock.update
        if settings.test:
            yield None, []
            return
        with ExitStack() as stack:
            run = cluster.gather(self._claim(stack) if cluster.leads else None)[0]
            assert run
            recorders: list[Callback] = []
            if cluster.leads:
                history = (self._from.run if self._from else run).path / "metrics.jsonl"
                recorders.append(MetricsFile(run.path / "metrics.jsonl", history))
                recorders.append(TensorBoard(run.path / settings.log_dir, settings.log_interval, update))
            yield run, [*recorders, Checkpoints(run, self.config, self.budget, update if self._in_place else None)]

    def _claim(self, stack: ExitStack) -> Run:
        game = self.config.game
        label = f"{game.num_guards}v{game.num_attackers}-seed{self.config.run.seed}"
        run = self._from.run if self._from and self._in_place else Run.create(self.config.run.save_dir, label)
        try:
            stack.enter_context(filelock.FileLock(run.path / ".lock", timeout=0))
        except filelock.Timeout:
            raise InputError(f"another process is training in {run.path}: choose another --save-dir") from None
        if not self._in_place:
            store_players(run, self.master.rosters)
        run.write("params.json", self.config.flat() | {"continue_training": False, "load_dir": "", "ckpt": ""})
        return run
