"""The commands that put an ensemble to use, ready to paste into a shell."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from eval.analysis.timeline.series import Series
from fortattack.game.rules import NAME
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
    """Against `team`'s ensemble: a sweep of each other team that learned, and a run that trains the others.

    A team that was frozen has no checkpoints, so it has no sweep. A team that plays alone has nobody to train.
    """
    settings, rivals = series.venue.settings(), [each for each in series.players if each != team]
    has_flags = team in FLAGS and FLAGS[team]["frozen"] in family_of(settings).settings
    against = [spelled(team, "players"), *ensemble] if has_flags else ["--team", team, *ensemble]
    train, sweeps = ["train", *([spelled(team, "frozen")] if has_flags else []), *against, *_game_flags(series)], []
    for rival in (rival for rival in rivals if rival in series.learned):
        is_default = has_flags and rival == next(iter(FLAGS))
        sweep = ["sweep", series.name, *naming_flags(settings), *["--sweep-team", rival] * (not is_default), *against]
        if has_flags:  # no other game has flags for these
            sweep += [spelled(rival, "ckpts"), *map(str, series.updates)] * bool(series.damaged)  # which would stop it
            train += [spelled(rival, "pretrained"), spelled(rival, "run"), series.name]
            train += [spelled(rival, "ckpts").removesuffix("s"), str(series.updates[-1])]
            if teammates := series.players[rival][-1].teammates:
                train += [spelled(rival, "slots"), *slot_entries({slot: each.name for slot, each in teammates.items()})]
        sweeps.append([*sweep, "--out", f"{portable(rival)}-sweep.npy"])
    trusted = plugin_flags(plugins_of(player for players in series.players.values() for player in players))
    return [shlex.join(["fortattack", *command, *trusted]) for command in (*sweeps, train) if rivals]


def naming_flags(settings: Mapping[str, Any]) -> list[str]:
    """The flags that name the game in `settings`. The default game needs none."""
    name, arguments = str(settings.get("env_name", NAME)), settings.get("env_args") or {}
    words = [f"{key}={json.dumps(value, default=str)}" for key, value in arguments.items()]
    return ["--env-name", name] * (name != NAME) + ["--env-args", *words] * bool(words)


def _game_flags(series: Series) -> list[str]:
    """A sweep takes the game's settings from the checkpoints, but a new run must be told."""
    settings = series.venue.settings()
    usual, words = Config.of(env_name=settings["env_name"]).venue().for_judging().settings(), naming_flags(settings)
    for name, value in settings.items():
        if name == "teams":  # only a file can group agents into teams
            words += ["--config", _trusted_params(series)]
        elif name != "env_args" and value != usual.get(name):
            words += ["--" + name.replace("_", "-"), *[str(value)] * (value is not True)]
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
