"""Where `--continue-training` picks up, and with what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from fortattack.game.rules import NAME
from fortattack.utils.errors import InputError
from fortattack.utils.plugins import is_same
from master.cluster import reads_disk
from master.config.config import Config, completed
from master.config.files import overlaid, read_settings
from master.config.settings import TeamSettings
from master.config.team_flags import is_frozen, listed_for
from master.config.trust import check_game_is_named, harmless, relocated, vouched, with_game
from master.master import Budget, Clock, Master
from master.runs.checkpoint import Checkpoint, refused_as_damaged, update_of
from master.runs.experience import restore_experience
from master.runs.folder import LAUNCH, Run, as_typed, locate
from master.runs.loading import checkpoint_of, stored_players
from master.runs.saving import restore

# These describe one launch and not the run, so they are not inherited.
_OF_A_PROCESS = ("save_dir", "test", "render", "device", "threads", "workers", "wandb")
_OF_A_SOURCE = ("continue_training", "load_dir", "ckpt")
OF_A_LAUNCH = (*_OF_A_PROCESS, *_OF_A_SOURCE)
# All that is inherited from a checkpoint with only weights, such as the original's. The preset fills the rest.
_OF_WEIGHTS = (
    *("preset", "network", "network_args", "num_guards", "num_attackers"),
    *("env_args", "winner", "channels", "teams"),
)


def relaunched(given: dict[str, Any]) -> dict[str, Any]:
    """`given`, unless it resumes a run that died before its first checkpoint: then what launched that run, again."""
    name = given.get("load_dir") or given.get("save_dir")
    if not (given.get("continue_training") and name) or given.get("ckpt") or not (found := _launch_of(name)):
        return given
    run, launch = found
    check_game_is_named(launch, given, run.path)
    given = with_game(given, launch)
    earlier = vouched(_without(launch, (*_OF_A_PROCESS, *_replaced(given)))) | {"env_name": given["env_name"]}
    return overlaid(earlier, _without(given, _OF_A_SOURCE) | {"save_dir": given.get("save_dir") or as_typed(run.path)})


def shared_by_ranks(given: dict[str, Any]) -> dict[str, Any]:
    """The settings that every rank must have. Text is left out, since a path may differ between machines."""
    return harmless(_without(given, _OF_A_PROCESS)) | {"test": bool(given.get("test"))}


@dataclass(frozen=True)
class Resumption:
    """A checkpoint to go on from, and the settings, clock and budget that it was saved with."""

    path: Path
    checkpoint: Checkpoint
    config: Config
    clock: Clock
    budget: Budget | None  # None where it has only weights

    @classmethod
    def find(cls, given: dict[str, Any]) -> "Resumption":
        name, ckpt = given.get("load_dir") or given.get("save_dir"), given.get("ckpt")
        if not name:
            raise InputError("--continue-training needs --load-dir RUN")
        path = Run.find(name).checkpoint(ckpt) if ckpt else checkpoint_of(name)
        if path is None:
            raise InputError(f"{name} is a script, which cannot be trained: give --load-dir RUN")
        checkpoint = Checkpoint.load(path)
        with refused_as_damaged(path, "settings"):
            config = Config.of(**completed(checkpoint.settings))
        check_game_is_named(config.flat(), given, path)
        if not checkpoint.training:
            return cls(path, checkpoint, config, Clock(update_of(path) or 0), None)
        with refused_as_damaged(path, "training state"):
            clock = msgspec.convert(checkpoint.training["clock"], Clock)
            return cls(path, checkpoint, config, clock, msgspec.convert(checkpoint.training["budget"], Budget))

    @property
    def run(self) -> Run:
        return Run(self.path.parent)

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The checkpoint's settings, under those given now."""
        before = self.config.flat()
        given = with_game(given, before)
        if not self.budget:
            return vouched({name: before[name] for name in _OF_WEIGHTS if name in before}) | given
        if given.get("preset", self.config.run.preset) != self.config.run.preset:
            raise InputError("--preset cannot change a run that has begun: give the settings themselves")
        earlier = vouched(_without(before, (*OF_A_LAUNCH, *_replaced(given))))
        earlier["env_name"] = given["env_name"]  # the same game, perhaps by another path
        settings = overlaid(earlier, given)
        configs = self.config, Config.of(**settings)
        for team in self.checkpoint.policies:
            was, now = (config.for_team(team).learner.algo for config in configs)
            if not is_same(now, was) and not is_frozen(settings, team):
                raise InputError(
                    f"--algo cannot change a run that has begun: give a new run's {team} this one to start from"
                )
        return settings

    def further_budget(self, config: Config, given: dict[str, Any]) -> Budget:
        """The run's own budget, unless a new one is given. That counts from here."""
        if self.budget and not given.keys() & {"num_frames", "time_limit"}:
            return self.budget
        seconds = config.run.time_limit
        return Budget(self.clock.env_steps + config.run.num_frames, seconds and self.clock.seconds + seconds)

    def has_same_players(self, config: Config) -> bool:
        return bool(self.budget) and _who_plays(Config.of(**relocated(self.config.flat()))) == _who_plays(config)

    @reads_disk
    def is_in_place(self, config: Config) -> bool:
        """Whether this goes on in the same folder. Anything else is a fork, which leaves that folder as it is."""
        save_dir = config.run.save_dir
        return (
            self.has_same_players(config)
            and _game(self.config) == _game(config)
            and (not save_dir or Run.place(save_dir).resolve() == self.run.path.resolve())
            and (self.run.path / "params.json").exists()
            and self.is_newest()
        )

    def is_newest(self) -> bool:
        return update_of(self.path) == self.clock.update and self.path == self.run.checkpoint()

    def stored_table(self, config: Config, team: str) -> TeamSettings:
        """The team as the run had it. Its frozen players are named as in `stored_players`, where the run has copies."""
        settings, names = self.config.flat(), tuple(stored_players(self.run, team))
        slots = [f"{slot}={player}" for slot, player in stored_players(self.run, f"{team}/slots").items()]
        learns = team in self.checkpoint.policies
        had_others = self.config.table(team).pool or any(listed_for(settings, team, k) for k in ("players", "slots"))
        if not (names or (learns and (slots or not had_others))):
            raise InputError(f"{self.run.path} has lost its opponents.json: put it back, or name other frozen {team}")
        held_out = listed_for(config.flat(), team, "held_out")
        return TeamSettings(players=names * (not learns), pool=names * learns, slots=tuple(slots), held_out=held_out)

    def restore(self, master: Master, config: Config, callbacks: Sequence[Any]) -> list[str]:
        """Give `master`, which has the weights already, all else that still fits. Returns what that is."""
        master.clock = replace(self.clock)
        if not self.budget:
            return []
        same_games = _what_is_played(self.config) == _what_is_played(config)
        with refused_as_damaged(self.path, "training state"):
            restored = restore(master, self.checkpoint.training, self.has_same_players(config), same_games)
            kept = self.checkpoint.training.get("callbacks", {})
            for index, names in enumerate(zip(self.config.run.callback, config.run.callback, strict=False)):
                if str(index) in kept and is_same(*names):
                    callbacks[index].load_state_dict(kept[str(index)])
        return restored + ["the replay"] * ("games in progress" in restored and restore_experience(master, self.run))


@reads_disk
def _launch_of(name: str) -> tuple[Run, dict[str, Any]] | None:
    run = Run(locate(name))
    return (run, read_settings(run.path / LAUNCH)) if run.is_launching else None


def _replaced(given: dict[str, Any]) -> list[str]:
    """Plug-ins that are given anew, so that the stored ones are not needed."""
    return [name for name in ("reward", "callback", "matchmaker") if name in given]


def _without(settings: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}


def _who_plays(config: Config) -> tuple[object, ...]:
    players = msgspec.structs.replace(config.players, eval_guards=(), eval_attackers=(), handicap=0)
    tables = {team: msgspec.structs.replace(config.table(team), held_out=()) for team in config.teams}
    tables = {team: table for team, table in tables.items() if table != TeamSettings()}
    league = config.league
    return players, tables, config.run.symmetric, league.league, bool(league.exploiter_share), league.pool_size


def _game(config: Config) -> tuple[object, ...]:
    return (
        msgspec.structs.replace(config.game, env_name=NAME),
        config.sight,
        config.openness,
        config.outside.env_args,
        config.outside.channels,
    )


def _what_is_played(config: Config) -> tuple[object, ...]:
    return _game(config), config.rules, config.run.num_games, config.run.seed
