"""Where `--continue-training` picks up, and with what."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fortattack.errors import InputError
from master.assembly import Cast
from master.checkpoint import Checkpoint, update_of
from master.config import Config
from master.master import Budget, Clock
from master.players import checkpoint_of, stored_players
from master.run import Run

# These describe one launch and not the run, so they are not inherited.
_OF_A_LAUNCH = ("save_dir", "load_dir", "ckpt", "continue_training", "test", "render", "device", "threads")


@dataclass(frozen=True)
class Resumption:
    path: Path
    checkpoint: Checkpoint

    @classmethod
    def find(cls, given: dict[str, Any]) -> "Resumption":
        name, ckpt = given.get("load_dir") or given.get("save_dir"), given.get("ckpt")
        if not name:
            raise InputError("--continue-training needs --load-dir RUN")
        path = Run.find(name).checkpoint(ckpt) if ckpt else checkpoint_of(name)
        if path is None:
            raise InputError(f"{name} is a script, which cannot be trained: give --load-dir RUN")
        return cls(path, Checkpoint.load(path))

    @property
    def run(self) -> Run:
        return Run(self.path.parent)

    @property
    def config(self) -> Config:
        """The settings that the checkpoint was trained with."""
        return Config.of(**self.checkpoint.settings)

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The checkpoint's settings, under those given now."""
        inherited = {name: value for name, value in self.config.flat().items() if name not in _OF_A_LAUNCH}
        if "num_frames" in given:
            inherited["time_limit"] = 0
        if not self.checkpoint.training:  # the original's, which has only weights: a preset fills the rest
            inherited = {name: inherited[name] for name in ("preset", "network", "num_guards", "num_attackers")}
        return inherited | given

    def clock(self) -> Clock:
        return Clock(**self.checkpoint.training.get("clock", {"update": update_of(self.path) or 0}))

    def budget(self, config: Config, given: dict[str, Any]) -> Budget:
        """The run's own budget, unless a new one is given. That counts from here."""
        if self.checkpoint.training and not given.keys() & {"num_frames", "time_limit"}:
            return Budget(**self.checkpoint.training["budget"])
        clock, seconds = self.clock(), config.run.time_limit
        return Budget(clock.env_steps + config.run.num_frames, seconds and clock.seconds + seconds)

    def same_players(self, config: Config) -> bool:
        before = self.config
        same_league = all(getattr(before.league, key) == getattr(config.league, key) for key in _LEAGUE_SHAPE)
        return bool(self.checkpoint.training) and same_league and _cast_flags(before) == _cast_flags(config)

    def same_games(self, config: Config) -> bool:
        before = self.config
        return (before.game, before.rules, before.run.num_games) == (config.game, config.rules, config.run.num_games)

    def is_in_place(self, config: Config) -> bool:
        """Whether this goes on in the same folder. Anything else is a fork, which leaves that folder as it is."""
        save_dir = config.run.save_dir
        if not self.same_players(config) or update_of(self.path) is None or not self.run.read("params.json"):
            return False
        same_folder = not save_dir or Run.place(save_dir).resolve() == self.run.path.resolve()
        return same_folder and self.path == self.run.checkpoint() and self.config.game == config.game

    def stored_cast(self, team: str) -> Cast:
        """The team as the run had it, from the run's own copies of its frozen players."""
        stand_ins = {int(slot): player for slot, player in stored_players(self.run, f"{team}/slots").items()}
        cast = Cast(team in self.checkpoint.policies, "", stored_players(self.run, team), stand_ins)
        if not cast.learns and not cast.frozen:
            raise InputError(f"{self.run.path} has lost its opponents.json: name the frozen {team} with --{team}")
        return cast


_LEAGUE_SHAPE = ("league", "exploiter_share", "pool_size")


def _cast_flags(config: Config) -> dict[str, Any]:
    ignored = ("eval_guards", "eval_attackers", "handicap")
    return {name: getattr(config.players, name) for name in config.players.__struct_fields__ if name not in ignored}
