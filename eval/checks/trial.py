"""A training's settings, tried in small: first the game, then the scripts, and then one update."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from eval.checks.findings import Finding, Findings
from eval.checks.game import check_game, steps_per_second, teams_of
from eval.checks.kinds import kind_of
from eval.matches import match
from fortattack.envs.arena import Venue
from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from master.build import open_game
from master.config.config import Config
from master.config.stages import in_stage, stages_of
from master.config.trust import import_named, plugins_in
from master.league.plugin import is_matchmaker
from master.players.scripted import FunctionPolicy, scripts_of
from master.runs.resume import Resumption
from master.runs.team_tables import read_team_flags
from master.training import Training

_EPISODES = 8
_ONE_UPDATE = {"num_games": 16, "num_frames": 1, "time_limit": 0.0, "test": True, "wandb": ""}


def run_checks(settings: dict[str, Any], names: Sequence[str] = ()) -> Findings:
    """`names` are of more plug-ins, of any kind. A mistake that leaves nothing to measure is raised."""
    import_named(settings)
    settings, scripts = _with_named(settings, names)
    source = Resumption.find(settings) if settings.get("continue_training") else None
    given, stored = (source.given, source.stored) if source else (read_team_flags(settings), None)
    config, venue, arena = open_game(given, stored)
    with closing(arena):
        teams, speed = teams_of(arena), steps_per_second(arena)
        own = {team: [n for n, p in scripts_of(arena, team).items() if isinstance(p, FunctionPolicy)] for team in teams}
    checks = _check_stages(config) if config.stages else check_game(venue, config.run.seed)
    frozen = {team: config.table(team).players for team in teams}
    for team in teams:
        for script in dict.fromkeys([*own[team], *(n for n in frozen[team] if n.startswith("bot:"))]):
            checks[f"{script} for {team}"] = _play(venue, list(teams), team, script)
    for script in scripts:
        checks |= _play_any_team(venue, list(teams), script)
    if all(frozen.values()):
        match(teams=frozen, venue=venue, episodes=1)
    else:
        checks["training"] = _update(settings)
    return Findings(venue.name, teams, speed, checks)


def _check_stages(config: Config) -> dict[str, Finding]:
    """Each game of each stage. One with nothing to remark on takes a single line."""
    checks, values = dict[str, Finding](), config.flat()
    for index, stage in enumerate(stages_of(values)):
        for name, venue in stage.venues(values).items():
            game = f"stage {index + 1} with {name}" if name else f"stage {index + 1}"
            with in_stage(index):
                found = check_game(venue, config.run.seed)
            remarks = {f"{check} in {game}": each for check, each in found.items() if each.status != "ok"}
            checks |= remarks or {game: Finding("ok", ", ".join(found))}
    return checks


def _with_named(settings: dict[str, Any], names: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The settings with each name in its place, and the scripts among the names, as PLAYERs."""
    settings, scripts = dict(settings), []
    for name in names:
        kind = "script" if name.startswith("bot:") else kind_of(name)
        if kind == "script":
            scripts.append("bot:" + name.removeprefix("bot:"))
        elif kind == "callback":
            settings[kind] = (*settings.get(kind, ()), name)
        elif settings.setdefault(kind, name) != name:
            raise InputError(
                f"{name} and {settings[kind]} are both for --{kind.replace('_', '-')}: check one at a time"
            )
        elif kind == "matchmaker" and not is_matchmaker(plugins.load(name)):
            settings["league"] = True  # whose pools it weighs
    return settings, scripts


def _play(venue: Venue, teams: list[str], team: str, script: str) -> Finding:
    table = match(teams=dict.fromkeys(teams, "bot:random") | {team: script}, venue=venue, episodes=_EPISODES)
    record = table.records(team).item()
    return Finding("ok", f"won {record.wins} and drew {record.draws} of {_EPISODES} against bot:random")


def _play_any_team(venue: Venue, teams: list[str], script: str) -> dict[str, Finding]:
    """A script may be written for one team's spaces, so it has failed only if it plays for none."""
    checks, errors = {}, []
    for team in teams:
        try:
            checks[f"{script} for {team}"] = _play(venue, teams, team, script)
        except Exception as error:
            checks[f"{script} for {team}"] = Finding("note", f"cannot play: {error}")
            errors.append(error)
    if len(errors) == len(teams):
        raise errors[0]
    return checks


def _update(settings: dict[str, Any]) -> Finding:
    training = Training(**settings | _ONE_UPDATE)
    training.run()
    used = [name for name in dict.fromkeys(plugins_in(training.config.flat())) if name != training.venue.name]
    return Finding("ok", f"one update ran{' with ' * bool(used)}{', '.join(used)}")
