"""Going on from an earlier run: what `--continue-training` takes from it, and whether that forks it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from fortattack.game.rules import Rules
from fortattack.utils.errors import InputError
from fortattack.utils.settings import group_of, names_of
from fortattack.utils.sources import is_same
from master.cluster import reads_disk
from master.config.config import GAME_SETTINGS, Config, facts_by_name, names_in
from master.config.defaults import Values, is_frozen
from master.config.files import is_full_record, read_settings
from master.config.resolve import PER_LAUNCH, PER_PROCESS, Stored, merge_settings, resolve_values, settings_to_repeat
from master.config.settings import DEFAULTS, PER_TEAM, NetworkSettings, TeamSettings
from master.config.trust import check_game_is_named, check_trusted, harmless, update_plugin_paths, with_game
from master.master import Budget, Clock, Master
from master.runs.checkpoint import Checkpoint, refused_as_damaged, update_of
from master.runs.experience import restore_experience
from master.runs.folder import LAUNCH, Run, as_typed, locate
from master.runs.loading import checkpoint_of, stored_players
from master.runs.migrate import migrate_adapter, migrate_settings
from master.runs.saving import restore
from master.runs.team_tables import read_team_flags

# All that is inherited from a checkpoint with only weights, such as the original's. The preset fills the rest.
_FROM_WEIGHTS = "preset", "network", "network_args", "num_guards", "num_attackers", "env_args", "winner", "channels"
_FROM_THEIR_TABLES = {"agents", "slots", *PER_TEAM}
# Where these change, results from before and after cannot be compared. The game's name is checked by itself.
_WHO_WINS = GAME_SETTINGS - {"env_name", "num_agents", "workers", "worker_timeout"}
_WHAT_IS_PLAYED = _WHO_WINS | names_of(Rules) | {"rewards", "stages"}
_REPLACEABLE_PLUGINS = "reward", "callback", "matchmaker"


def restart_unsaved(given: Values) -> Values:
    """If `given` resumes a run that died before its first checkpoint, the settings that start that run again."""
    name = given.get("load_dir") or given.get("save_dir")
    if not (given.get("continue_training") and name) or given.get("ckpt") or not (found := _launch_of(name)):
        return given
    run, launch = found
    check_game_is_named(launch, given, run.path)
    given = with_game(given, launch)
    earlier = _inherited(launch, given, PER_PROCESS)
    now = _without(given, ("continue_training", "load_dir", "ckpt"))
    return merge_settings(earlier, now | {"save_dir": given.get("save_dir") or as_typed(run.path)})


def start_like(seed_run: Run, given: Values) -> Values:
    """The settings for a seed that had not begun when its study stopped: those of a `seed_run` that had."""
    file = seed_run.path / (LAUNCH if seed_run.is_launching else "params.json")
    record = read_settings(file)
    check_game_is_named(record, given, file)
    given = with_game(given, record)
    record = _inherited(record, given, ())
    if seed_run.is_launching or not is_full_record(record):
        return merge_settings(record, given)
    if (chosen := Checkpoint.load(seed_run.checkpoint()).training.get("given")) is None:
        return repeat_run(migrate_adapter(record), given)
    return merge_settings(settings_to_repeat(migrate_settings(record, chosen), facts_by_name(given)), given)


def repeat_run(record: Values, given: Values) -> Values:
    """The settings of a new run that repeats the one of `record`, its params.json, but for what is `given`."""
    stored = migrate_settings(record)
    given = read_team_flags(given, stored.as_context())
    values = resolve_values(given, stored, facts_by_name(record | given))
    return {name: value for name, value in values.items() if name in stored.settings or name in given}


def shared_by_ranks(given: Values) -> Values:
    """The settings that every rank must have. Text is left out, since a path may differ between machines."""
    return harmless(_without(given, PER_PROCESS)) | {"test": bool(given.get("test"))}


@dataclass(frozen=True)
class Resumption:
    """A checkpoint to go on from, and the clock and budget that it was saved with."""

    path: Path
    checkpoint: Checkpoint
    clock: Clock
    budget: Budget | None  # None where it has only weights
    before: Values  # the settings that it was trained with
    given: Values  # for `resolve`, and so is `stored`
    stored: Stored

    @classmethod
    def find(cls, settings: Values) -> "Resumption":
        """`settings` are the user's, and may have team flags."""
        path = _checkpoint_named_by(settings)
        checkpoint = Checkpoint.load(path)
        with refused_as_damaged(path, "settings"):
            record, chosen = checkpoint.settings, checkpoint.training.get("given")
            is_old = bool(checkpoint.training) and chosen is None
            stored = migrate_settings(migrate_adapter(record) if is_old else record, chosen)
        before = stored.settings
        check_game_is_named(before, settings, path)
        settings = with_game(settings, before)
        if checkpoint.training:
            with refused_as_damaged(path, "training state"):
                clock = msgspec.convert(checkpoint.training["clock"], Clock)
                budget = msgspec.convert(checkpoint.training["budget"], Budget)
            if settings.get("preset") not in (None, before.get("preset", "default")):
                raise InputError("--preset cannot change a run that has begun: give the settings themselves")
            inherited = _inherited(before, settings, PER_LAUNCH)
            network = (name for name in names_in(inherited) if name.rpartition(".")[2] in names_of(NetworkSettings))
            stored = Stored(inherited, stored.given, fixed=frozenset({"env_name", *network}))
        else:
            clock, budget = Clock(update_of(path) or 0), None
            inherited = _inherited(_settings_of_weights(before), settings, ())
            stored = Stored(inherited, names_in(inherited))
        return cls(path, checkpoint, clock, budget, before, read_team_flags(settings, stored.as_context()), stored)

    @property
    def run(self) -> Run:
        return Run(self.path.parent)

    def check_algorithms(self, config: Config) -> None:
        for team in self.checkpoint.policies if self.budget else ():
            was = (DEFAULTS | self.before | _table(self.before, team))["algo"]
            if not is_same(config.for_team(team).learner.algo, was) and not is_frozen(config.teams.get(team, {})):
                raise InputError(
                    f"--algo cannot change a run that has begun: give a new run's {team} this one to start from"
                )

    def further_budget(self, config: Config) -> Budget:
        """The run's own budget, unless a new one is given. That counts from here."""
        if self.budget and not self.given.keys() & {"num_frames", "time_limit"}:
            return self.budget
        seconds = config.run.time_limit
        return Budget(self.clock.env_steps + config.run.num_frames, seconds and self.clock.seconds + seconds)

    def keeps_team(self, config: Config, team: str) -> bool:
        """Whether the same frozen players play for this team, and beside it."""
        before = update_plugin_paths(self.before)
        for each in before.get("teams", {}) | config.teams if config.run.symmetric else [team]:  # which share a pool
            then, now = group_of(TeamSettings, _table(before, each)), config.table(each)
            if any(getattr(then, key) != getattr(now, key) for key in ("players", "ensemble", "pool", "slots")):
                return False
        return bool(self.budget) and self._keeps(config, ["symmetric"])

    def keeps_players(self, config: Config) -> bool:
        """Whether every roster is as it was, so that what is stored by a player's index still fits."""
        had_exploiters = bool(self.before.get("exploiter_share", DEFAULTS["exploiter_share"]))
        return (
            bool(self.budget)
            and all(self.keeps_team(config, team) for team in self.before.get("teams", {}) | config.teams)
            and self._keeps(config, ["symmetric", "league", "pool_size"])
            and set(self.before.get("exploiters", DEFAULTS["exploiters"])) == set(config.league.exploiters)
            and had_exploiters == bool(config.league.exploiter_share)
        )

    @reads_disk
    def is_in_place(self, config: Config) -> bool:
        """Whether this goes on in the same folder. Anything else is a fork, which leaves that folder as it is."""
        save_dir = config.run.save_dir
        return (
            self.keeps_players(config)
            and self._keeps_game(config, _WHAT_IS_PLAYED)
            and (not save_dir or Run.place(save_dir).resolve() == self.run.path.resolve())
            and (self.run.path / "params.json").exists()
            and self.is_newest()
        )

    def is_newest(self) -> bool:
        return update_of(self.path) == self.clock.update and self.path == self.run.checkpoint()

    def stored_table(self, config: Config, team: str) -> TeamSettings:
        """The team as the run had it. Its frozen players are named as in `stored_players`, where the run has copies."""
        table, names = config.table(team), tuple(stored_players(self.run, team))
        slots = tuple(f"{slot}={player}" for slot, player in stored_players(self.run, f"{team}/slots").items())
        learns = team in self.checkpoint.policies
        if not names and not (learns and (slots or not (table.pool or table.slots))):
            raise InputError(f"{self.run.path} has lost its opponents.json: put it back, or name other frozen {team}")
        if learns:
            return TeamSettings(pool=names, slots=slots, held_out=table.held_out)
        return TeamSettings(players=names, slots=slots, held_out=table.held_out)

    def restore(self, master: Master, config: Config, callbacks: Sequence[Any]) -> list[str]:
        """Give `master`, which has the weights already, all else that still fits. Returns what that is."""
        master.clock = replace(self.clock)
        if not self.budget:
            return []
        same_games = self._keeps_game(config, _WHAT_IS_PLAYED) and self._keeps(config, ["num_games", "seed"])
        with refused_as_damaged(self.path, "training state"):
            restored = restore(master, self.checkpoint.training, self.keeps_players(config), same_games)
            kept = self.checkpoint.training.get("callbacks", {})
            for index, names in enumerate(zip(self.before.get("callback", ()), config.run.callback, strict=False)):
                if str(index) in kept and is_same(*names):
                    callbacks[index].load_state_dict(kept[str(index)])
        if "games in progress" in restored and restore_experience(master, self.run):
            restored.append("the replay")
        return restored

    def _keeps(self, config: Config, names: Collection[str]) -> bool:
        then, now = DEFAULTS | self.before, DEFAULTS | config.flat()
        return all(then.get(name) == now.get(name) for name in names)

    def _keeps_game(self, config: Config, names: Collection[str]) -> bool:
        teams = self.before.get("teams", {}) | config.teams
        is_grouped_alike = all(_table(self.before, t).get("agents", ()) == config.table(t).agents for t in teams)
        return is_grouped_alike and self._keeps(config, names)


def _checkpoint_named_by(settings: Values) -> Path:
    name, ckpt = settings.get("load_dir") or settings.get("save_dir"), settings.get("ckpt")
    if not name:
        raise InputError("--continue-training needs --load-dir RUN")
    path = Run.find(name).checkpoint(ckpt) if ckpt else checkpoint_of(name)
    if path is None:
        raise InputError(f"{name} is a script, which cannot be trained: give --load-dir RUN")
    return path


@reads_disk
def _launch_of(name: str) -> tuple[Run, Values] | None:
    run = Run(locate(name))
    return (run, read_settings(run.path / LAUNCH)) if run.is_launching else None


def _inherited(stored: Values, given: Values, but: Collection[str]) -> Values:
    """Stored settings, safe to train with. A plug-in that is given anew is left out, so it need not be trusted."""
    replaced = [name for name in _REPLACEABLE_PLUGINS if name in given]
    trusted = check_trusted(_without(stored, [*but, *replaced, "env_name"]))
    return trusted | {"env_name": given["env_name"]}  # the same game, perhaps by another path


def _settings_of_weights(stored: Values) -> Values:
    tables = {
        team: {name: value for name, value in table.items() if name in _FROM_THEIR_TABLES}
        for team, table in stored.get("teams", {}).items()
    }
    return {name: stored[name] for name in _FROM_WEIGHTS if name in stored} | {"teams": tables}


def _table(settings: Values, team: str) -> Values:
    return settings.get("teams", {}).get(team, {})


def _without(settings: Values, names: Collection[str]) -> Values:
    return {name: value for name, value in settings.items() if name not in names}
