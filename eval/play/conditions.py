"""The conditions of an evaluation: which game is played, and the sentences that say so.

A player is judged in the game that it trained in, unless the user says otherwise.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from eval.play.origins import Origin, origin_of, played
from fortattack.envs.arena import Venue
from fortattack.game.rules import PHYSICS
from fortattack.utils import sources
from fortattack.utils.errors import InputError
from master.config.config import Config, game_settings
from master.config.games import family_of
from master.config.trust import check_game_is_named, import_named, with_game
from master.players.roster import Place, Roster, numbered, pooled
from master.runs.checkpoint import Checkpoint, stored_header
from master.runs.edits import Digests, find_edits, players_by_version, plugins_in_use
from master.runs.loading import checkpoint_of

_MOST_NAMES = 3  # in one sentence
_MIXED = "This mixes versions of"


def game_config(
    given: Mapping[str, Any], players: Sequence[Origin], stand_ins: Sequence[Origin] = (), paper_game: bool = False
) -> Config:
    """The game among the `given` settings. What they leave open is as the first of `players` trained.

    The user's own players come before the others, and with `stand_ins` they must agree on the physics. With
    `paper_game`, what is left open is the paper's. A checkpoint never names a module, a file or a program by itself.
    """
    named = game_settings(given) | {"threads": given.get("threads")}
    import_named(named)
    players = sorted(players, key=lambda origin: not origin.is_own)
    given = with_game(named, players[0].game if players else {})
    if paper_game and not family_of(given).settings >= set(PHYSICS):
        raise InputError(f"--paper-game restores FortAttack's rules, and the game is {given['env_name']}: drop it")
    for origin in players:
        unused: dict[str, Any] = {} if origin is players[0] else {"env_args": {}}
        check_game_is_named(origin.game | unused, named if origin is players[0] else given, origin.path)
    if paper_game:
        return Config.of(**given)
    inherited = (players[0].game if players else {}) | _agreed_physics([*players, *stand_ins], given)
    if "env_args" in given:
        given["env_args"] = inherited.get("env_args", {}) | given["env_args"]
    return Config.of(**inherited | given)


def _agreed_physics(origins: Sequence[Origin], given: Mapping[str, Any]) -> dict[str, Any]:
    deciders: dict[str, Origin] = {}  # by rule
    for origin in origins:
        for rule in (rule for rule in PHYSICS if origin.is_own and rule in origin.game and rule not in given):
            first = deciders.setdefault(rule, origin)
            if first.game[rule] != origin.game[rule]:
                raise InputError(
                    f"{first.player} trained with {rule} {first.game[rule]}, but {origin.player} with "
                    f"{origin.game[rule]}: choose with --{rule.replace('_', '-')}, or give --paper-game"
                )
    return {rule: origin.game[rule] for rule, origin in deciders.items()}


def headline(game: str, sizes: Mapping[str, int]) -> str:
    """Such as "tag: red (3) against blue (2)". It goes above the conditions, which may be none."""
    return f"{game}: " + " against ".join(f"{team} ({size})" for team, size in sizes.items())


def conditions_of(venue: Venue, rosters: Mapping[str, Roster], deterministic: bool) -> list[str]:
    """A sentence on each thing that is not the default."""
    game, lines = played(venue), venue.conditions()
    strangers: dict[str, list[str]] = defaultdict(list)  # by what they trained with
    for team, roster in rosters.items():
        bringers: dict[str, list[str]] = defaultdict(list)  # by whom they bring
        for index, player in enumerate(roster.players):
            beside = {slot: teammate.name for slot, teammate in roster.beside(index).items()}
            if player.teammates:
                bringers[_in_slots(beside)].append(player.name)
            origin = origin_of(player.source, team) if player.source and not player.policy.script else None
            if origin and (words := ", ".join(_differences(origin, game, beside))):
                strangers[words].append(player.name)
            if origin and origin.teams and team not in origin.teams:
                lines.append(f"{player.name} trained as team {_some(origin.teams)}, and plays for {team}.")
        if roster.stand_ins:
            lines.append(f"Team {team} has {_in_slots({place: p.name for place, p in roster.stand_ins.items()})}.")
        lines += [
            f"Team {team} has {words} beside {_some(names)}, as in training." for words, names in bringers.items()
        ]
    lines += [f"{_some(names)} trained in another game, with {words}." for words, names in strangers.items()]
    if deterministic:
        lines.append("Networks take their likeliest actions.")
    in_use = plugins_in_use(venue.settings(), rosters.values())
    return [*lines, *_plugin_lines(in_use), *_edit_lines(in_use, _checkpoints(rosters))]


def mixed_versions_column(conditions: Sequence[str]) -> dict[str, str]:
    """For each row of a CSV file, which has no heading: the `conditions` that say that versions are mixed, if any."""
    lines = [line for line in conditions if line.startswith(_MIXED)]
    return {"mixed_versions": " ".join(lines)} if lines else {}


def _plugin_lines(in_use: Digests) -> Iterator[str]:
    """Each of the user's own files that is played, with the digest of its source."""
    files = {name: sources.file_of(sources.parse(name).source) for name in in_use}
    if own := [name for name, file in files.items() if file and not sources.is_installed(file)]:
        yield "Plug-ins: " + ", ".join(f"{_shown(name)}@{in_use[name]}" for name in own) + "."


def _edit_lines(in_use: Digests, checkpoints: Sequence[tuple[str, Checkpoint]]) -> Iterator[str]:
    """A sentence on each plug-in of which the players' trainings and this result have used more than one version."""
    for name, versions in players_by_version(checkpoints).items():
        phrases = [f"{_some(players)} trained with {digest}" for digest, players in versions.items()]
        edits = [find_edits({name: digest}, in_use) for digest in versions]
        if used := next((each[name] for each in edits if each), None):
            phrases.append(f"this result used {used}")
        if len(phrases) > 1:
            yield f"{_MIXED} {_shown(name)}: {'; '.join(phrases)}."


def _shown(name: str) -> str:
    """Results get published, so a path from the root is cut to its file's name."""
    return Path(name).name if Path(name).is_absolute() else name


def _checkpoints(rosters: Mapping[str, Roster]) -> list[tuple[str, Checkpoint]]:
    """The name and the header of each player that has a file."""
    found = []
    for team, roster in rosters.items():
        for player in roster.players:
            if player.source and (path := checkpoint_of(player.source, team)):
                found.append((player.name, stored_header(path)))
    return found


def _differences(origin: Origin, game: Mapping[str, Any], beside: Mapping[Place, str]) -> Iterator[str]:
    """A phrase for each thing that a player had in training and has not now."""
    if all(any(_game_differences(other, game)) for other in origin.mixed_with):
        yield from _game_differences(origin.game, game)
    if absent := {place: name for place, name in origin.teammates.items() if beside.get(place) != name}:
        yield _in_slots(absent)


def _game_differences(trained: Mapping[str, Any], game: Mapping[str, Any]) -> Iterator[str]:
    if not sources.is_same(trained["env_name"], game["env_name"]):
        yield f"env_name {sources.unpinned(trained['env_name'])}"
    for name, value in trained.items():
        if name not in ("env_name", "env_args", "teams") and value != game.get(name, value):
            yield f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}"
    then = trained.get("env_args", {})
    now = game.get("env_args", then)
    for name in (name for name in then | now if then.get(name) != now.get(name)):
        yield f"{name}={then[name]!r}" if name in then else f"the default {name}"


def _in_slots(names: Mapping[Place, str]) -> str:
    phrases = [f"{name} in slot {slot}" for slot, name in sorted(numbered(names).items())]
    if pool := pooled(names):
        phrases.append(f"a draw of {' or '.join(pool)} in each free slot but the first")
    return " and ".join(phrases)


def _some(names: Sequence[str]) -> str:
    *others, last = dict.fromkeys(names)
    if len(others) >= _MOST_NAMES:
        return f"{others[0]} and {len(others)} more"
    return f"{', '.join(others)} and {last}" if others else last
