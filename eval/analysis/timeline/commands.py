"""The commands that put an ensemble to use, ready to paste into a shell."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from eval.analysis.timeline.series import Series
from fortattack.game.rules import GUARDS, NAME
from fortattack.utils.errors import InputError
from master.config.config import Config
from master.config.files import read_settings
from master.config.games import family_of
from master.config.team_flags import FLAGS, spelled
from master.config.trust import check_game_is_named, check_trusted, plugin_flags
from master.players.architectures import plugins_of
from master.runs.folder import Run, portable
from master.runs.loading import slot_entries


def ensemble_commands(series: Series, team: str, ensemble: Sequence[str]) -> list[str]:
    """The commands that sweep each other team that learned against `team`'s ensemble, and that train them against it.

    A team that was frozen has no checkpoints, so it has no sweep. A team that plays alone has nobody to train.
    """
    rivals = [each for each in series.players if each != team]
    if not rivals:
        return []
    learners = [rival for rival in rivals if rival in series.learned]
    has_flags = team in FLAGS and FLAGS[team]["frozen"] in family_of(series.venue.settings()).settings
    if has_flags:  # such as --attackers and --train-guards-only, which only FortAttack has
        against = [spelled(team, "players"), *ensemble]
        train = ["train", spelled(team, "frozen"), *against, *_game_flags(series)]
        for rival in learners:
            train += _start_flags(series, rival)
    else:
        against = ["--team", team, *ensemble]
        train = ["train", *against, *_game_flags(series)]
    sweeps = [_sweep_command(series, rival, against, has_flags) for rival in learners]
    trusted = plugin_flags(plugins_of(player for players in series.players.values() for player in players))
    return [shlex.join(["fortattack", *command, *trusted]) for command in (*sweeps, train)]


def _sweep_command(series: Series, team: str, against: list[str], has_flags: bool) -> list[str]:
    words = ["sweep", series.name, *naming_flags(series.venue.settings())]
    if not (has_flags and team == GUARDS):  # who are swept by default
        words += ["--sweep-team", team]
    words += against
    if has_flags and series.damaged:  # a damaged checkpoint would stop the sweep, so it names the sound ones
        words += [spelled(team, "ckpts"), *map(str, series.updates)]
    return [*words, "--out", f"{portable(team)}-sweep.npy"]


def _start_flags(series: Series, team: str) -> list[str]:
    """The flags that start a team from its last checkpoint, beside the same frozen teammates."""
    words = [spelled(team, "pretrained"), spelled(team, "run"), series.name]
    words += [spelled(team, "ckpts").removesuffix("s"), str(series.updates[-1])]
    if teammates := series.players[team][-1].teammates:
        words += [spelled(team, "slots"), *slot_entries({slot: each.name for slot, each in teammates.items()})]
    return words


def naming_flags(settings: Mapping[str, Any]) -> list[str]:
    """The flags that name the game in `settings`. The default game needs none."""
    words = []
    if (name := str(settings.get("env_name", NAME))) != NAME:
        words += ["--env-name", name]
    if arguments := settings.get("env_args"):
        words += ["--env-args", *(f"{key}={json.dumps(value, default=str)}" for key, value in arguments.items())]
    return words


def _game_flags(series: Series) -> list[str]:
    """The flags for every setting of the game. A sweep takes them from the checkpoints, but a new run must be told."""
    settings = series.venue.settings()
    usual, words = Config.of(env_name=settings["env_name"]).venue().for_judging().settings(), naming_flags(settings)
    for name, value in settings.items():
        if name == "teams":  # only a file can group agents into teams
            words += ["--config", _trusted_params(series)]
        elif name != "env_args" and value != usual.get(name):
            flag = "--" + name.replace("_", "-")
            words += [flag] if value is True else [flag, str(value)]
    return words


def _trusted_params(series: Series) -> str:
    """The run's params.json. Giving it as --config trusts it, so it must import nothing that the user has not named."""
    file = Run.find(series.name).path / "params.json"
    stored = read_settings(file)
    check_game_is_named(check_trusted(stored), series.venue.settings(), file)
    if stored.get("plugin"):
        raise InputError(
            f"{file} would import {stored['plugin'][0]}, so no command is suggested: use your own --config"
        )
    return str(file)
