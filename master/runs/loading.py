"""From a PLAYER, as people type it, to a policy.

A PLAYER is a checkpoint file (ours or the original's), a run (its newest checkpoint), RUN@N, RUN@best, bot:NAME or
zoo:NAME. Any but a script may end in ~T, for a temperature.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import models
from fortattack.envs.arena import Arena
from fortattack.game.arena import SPACE, FortVenue
from fortattack.game.bots import BOTS
from fortattack.game.rules import ATTACKERS, GUARDS, Rules, check_team
from fortattack.utils import plugins, sources
from fortattack.utils.errors import InputError, did_you_mean
from master.cluster import reads_disk
from master.config.config import game_settings
from master.config.team_flags import TeamFlags
from master.config.trust import vouched_player
from master.players.architectures import fit_to_game
from master.players.fitting import MisfitError
from master.players.policy import MOST_TEMPERATURE, NetworkPolicy, Policy
from master.players.roster import Place, Player, Pooled, Roster, numbered, place_of, pooled
from master.players.scripted import FunctionPolicy, scripts_of
from master.runs.checkpoint import Checkpoint, refused_as_damaged, restore_policy, stored_settings
from master.runs.edits import stored_digests
from master.runs.folder import RUNS, Run, as_typed, locate, portable
from master.runs.migrate import migrate_place

# A PLAYER as people type it, one that is ready to play, or a script's function.
AnyPlayer = str | PathLike | Player | Policy | Callable[..., Any]
ZOO = Path(models.__file__).parent / "zoo"
_OPPONENTS = "opponents.json"
_STORED = re.compile(r"bot:.+|opponents/[\w-]+\.pt")
_PLACE = re.compile(r"[0-9]{1,9}|rest[0-9]*")  # a run numbers the members of a pool, to keep them by key
_TEMPERED = re.compile(r"(?s)(.+)~([-+]?[0-9.]+(?:e[-+]?[0-9]+)?)")
_PAPER_START, _PAPER_ENSEMBLE = {GUARDS: 2520}, {ATTACKERS: (220, 650, 1240, 1600, 2520)}


def load_policy(
    player: str | PathLike,
    team: str,
    *,
    device: Any = "cpu",
    rules: Rules | None = None,
    arena: Arena | None = None,
    deterministic: bool = False,
) -> Policy:
    """The policy with which `player` plays for `team`, in `arena` or else in FortAttack under `rules`.

    Given the `arena`, it refuses a network that does not fit.
    """
    if rules and str(player).startswith("bot:") and not (arena and arena.spaces[team].kinds):
        arena = FortVenue(rules=rules).open(1)
    return load_player(player, team, arena, device=device, deterministic=deterministic).policy


def load_player(player: AnyPlayer, team: str, arena: Arena | None = None, **options: Any) -> Player:
    """As `load_players`, for a place that takes only one."""
    first, *others = players = load_players(player, team, arena, **options)
    if others:
        names = ", ".join(each.name for each in players)
        raise InputError(f"team {team} of {player} is {len(players)} frozen players ({names}): name one of them")
    return first


def load_players(
    player: AnyPlayer,
    team: str,
    arena: Arena | None = None,
    *,
    device: Any = "cpu",
    deterministic: bool = False,
    teammates: bool = False,
) -> list[Player]:
    """The frozen player that a PLAYER names. A run in which `team` was frozen names all who played for it there.

    With `teammates`, each brings the frozen ones that the team trained beside.
    """
    load = functools.partial(load_player, team=team, arena=arena, device=device, deterministic=deterministic)
    player = f"bot:{plugins.name_of(player)}" if callable(player) else player
    if isinstance(player, Policy):  # players of one name share a rating, so no two networks may have the same
        player = Player(f"bot:{player.script}" if player.script else f"policy-{id(player):x}", player)
    if isinstance(player, Player):
        players = [Player(player.name, player.policy, teammates=player.teammates if teammates else {})]
    elif (path := checkpoint_of(player, team)) is None:
        return [Player(str(player), _script(str(player), team, arena))]
    else:
        checkpoint, beside = Checkpoint.load(path), {}
        for slot, (name, kept) in teammates_of(path, checkpoint, team).items() if teammates else ():
            if isinstance(slot, Pooled) or not arena or slot < arena.team_sizes[team]:
                with _needed_by(player, slot):
                    beside[slot] = Player(name, load(kept).policy)
        if not checkpoint.policy_of(team) and (frozen := stored_players(Run(path.parent), team)):
            named = {kept if kept.startswith("bot:") else name: load(kept).policy for name, kept in frozen.items()}
        else:
            source = player if str(player).startswith("zoo:") else path
            named = {str(player): restore_policy(checkpoint, team, source, device)}
        if (temperature := split_temperature(player)[1]) is not None:
            named = dict(_at_temperature(name, policy, temperature) for name, policy in named.items())
        players = [Player(name, policy, teammates=dict(beside), source=player) for name, policy in named.items()]
    for loaded in players:
        if deterministic and isinstance(loaded.policy, NetworkPolicy):
            loaded.policy = loaded.policy.with_temperature(0)
        try:
            if arena:
                fit_to_game(loaded.policy, loaded.name, arena, team)
        except MisfitError as error:
            raise MisfitError(f"{error}. As the start of a training, a player can grow to fit") from None
    return players


@reads_disk
def split_temperature(player: str | PathLike) -> tuple[str, float | None]:
    """run@best~2.5 -> ("run@best", 2.5). A file or a run may itself have such a name, and then has no temperature."""
    text = str(player)
    if not (found := _TEMPERED.fullmatch(text)) or locate(text).exists():
        return text, None
    with suppress(ValueError):
        if (temperature := float(found[2])) == 0 or 1 / MOST_TEMPERATURE <= temperature <= MOST_TEMPERATURE:
            return found[1], temperature
    raise InputError(f"{text} cannot have the temperature {found[2]}: expected 0, or from 1e-6 to 1e6, such as 2.5")


def _at_temperature(name: str, policy: Policy, temperature: float) -> tuple[str, NetworkPolicy]:
    """The frozen players that a run stands for have names of their own, which gain the temperature."""
    if not isinstance(policy, NetworkPolicy):
        raise InputError(f"{name} is a script, which has no temperature: drop ~{temperature:g}")
    bare, own = split_temperature(name)
    return name if own == temperature else f"{bare}~{temperature:g}", policy.with_temperature(temperature)


def trained_game(player: AnyPlayer, team: str) -> dict[str, Any]:
    """The settings of the game that a player trained in, or none if it has no checkpoint that says."""
    if isinstance(player, Player | Policy) or not (path := checkpoint_of(player, team)):
        return {}
    stored = stored_settings(path)
    with refused_as_damaged(path, "settings"):
        return game_settings(stored)


def teammates_of(path: Path, checkpoint: Checkpoint, team: str) -> dict[Place, tuple[str, str]]:
    """By slot, each frozen teammate of the checkpoint at `path`: its name, and a PLAYER, which is the run's copy."""
    with refused_as_damaged(path, "settings"):
        named = slots_in(checkpoint.settings, team)
    kept = stored_players(Run(path.parent), f"{team}/slots") if named else {}
    return {slot: (name, kept.get(str(slot)) or vouched_player(name)) for slot, name in named.items()}


@contextmanager
def _needed_by(player: object, slot: Place) -> Iterator[None]:
    try:
        yield
    except plugins.PluginError:
        raise
    except InputError as error:
        raise InputError(
            f"{player} trained beside a teammate {place_of(slot)}, but {error}; --alone leaves it out"
        ) from None


@reads_disk
def checkpoint_of(player: str | PathLike | Callable[..., Any], team: str = "") -> Path | None:
    """The file behind a PLAYER, or None for a script."""
    text = str(player)
    if text.startswith("bot:") or callable(player):
        return None
    bare, temperature = split_temperature(text)
    if temperature is not None:
        return checkpoint_of(bare, team)
    if text.startswith("zoo:"):
        zoo = {f"zoo:{path.stem}": path for path in sorted(ZOO.glob("*.pt"))}
        if text not in zoo:
            raise InputError(f"there is no player {text}: choose from {', '.join(zoo)}")
        return zoo[text]
    path = player if isinstance(player, Path) else locate(text)
    if text and path.exists():
        return Run(path).checkpoint() if path.is_dir() else path
    run, at, which = text.rpartition("@")
    if at and run and which:
        return Run.find(run).checkpoint(which, team)
    runs = [path.name for path in RUNS.glob("[!.]*")]
    hint = did_you_mean(text, [*runs, *(f"bot:{name}" for name in BOTS), *zoo_for("")])
    raise InputError(f"there is no player {text!r}: it is no checkpoint, run, RUN@N, bot:NAME or zoo:NAME{hint}")


def seeds_in(player: AnyPlayer) -> list[AnyPlayer]:
    """A PLAYER for each run, if this names a folder of seeds, perhaps with @N or @best. Otherwise none."""
    if not isinstance(player, str | PathLike) or str(player).startswith(("bot:", "zoo:")) or not str(player):
        return []
    bare, temperature = split_temperature(player)
    if temperature is not None:
        return [f"{seed}~{temperature:g}" for seed in seeds_in(bare)]
    path, which = player if isinstance(player, Path) else locate(str(player)), ""
    if not path.exists() and (split := re.fullmatch(r"(?s)(.+)(@[^@]+)", str(player))):
        path, which = locate(split[1]), split[2]
    return [as_typed(seed) + which for seed in Run(path).seeds()]


def _script(player: str, team: str, arena: Arena | None) -> Policy:
    if found := _TEMPERED.fullmatch(player):
        raise InputError(f"{found[1]} is a script, which has no temperature: drop ~{found[2]}")
    if not arena:
        check_team(team)
        arena = FortVenue().open(1)
    if plugins.is_plugin(name := player.removeprefix("bot:")):
        return FunctionPolicy(name, plugins.load(name), arena.spaces[team])
    if player not in (scripts := scripts_of(arena, team)):
        raise InputError(f"{player} is no player for the {team}: choose from {', '.join(scripts)}")
    return scripts[player]


def zoo_for(team: str, arena: Arena | None = None) -> list[str]:
    """The shipped players of a team, in a game whose rows they can read."""
    fits = not arena or arena.spaces[team] == SPACE
    return [f"zoo:{name}" for name in sorted(path.stem for path in ZOO.glob("*.pt")) if fits and name.startswith(team)]


def parse_slots(entries: Sequence[str]) -> dict[Place, str]:
    """["0=bot:hold", "rest=bot:hunt"] -> {0: "bot:hold", Pooled(0): "bot:hunt"}"""
    slots: dict[Place, str] = {}
    for entry in entries:
        where, _, player = entry.partition("=")
        if _PLACE.fullmatch(where) and player:
            place = Pooled(len(pooled(slots))) if where.startswith("rest") else int(where)
            if place not in slots:
                slots[place] = player
                continue
        raise InputError(
            f"{entry} should be SLOT=PLAYER, such as 0=bot:hold, with each slot named once, or rest=PLAYER"
        )
    return slots


def slot_entries(slots: Mapping[Place, object]) -> tuple[str, ...]:
    """As people write them."""
    return tuple(f"{'rest' if isinstance(slot, Pooled) else slot}={player}" for slot, player in slots.items())


def merged_slots(flagged: Sequence[str], tabled: Sequence[str]) -> dict[Place, str]:
    """Where a team's flag and its table share a slot, or both have a pool, the table holds."""
    first, second = parse_slots(flagged), parse_slots(tabled)
    return dict([*numbered(first).items(), *second.items()]) if pooled(second) else first | second


def slots_in(settings: Mapping[str, Any], team: str) -> dict[Place, str]:
    """A team's stand-ins in a training's settings."""
    return merged_slots(TeamFlags.of(settings, team).slots, settings.get("teams", {}).get(team, {}).get("slots", ()))


@reads_disk
def starting_player(run: str, ckpt: str, team: str) -> str:
    """The PLAYER that a pretrained team starts from: by default the paper's choice if the run has it, or the newest."""
    if ckpt:
        return _at(run, ckpt)
    has_paper_start = team in _PAPER_START and (locate(run) / f"ep{_PAPER_START[team]}.pt").exists()
    return f"{run}@{_PAPER_START[team]}" if has_paper_start and not _is_ours(Run.find(run)) else run


@reads_disk
def ensemble_players(run: str, ckpts: Sequence[str], team: str) -> list[str]:
    """PLAYERs from one run: those named, or the paper's five if it has them, or five of its own, evenly spread."""
    if not ckpts and not locate(run).is_dir():
        return [run]
    if not ckpts:
        updates = list(Run.find(run).fitting_checkpoints())
        paper = _PAPER_ENSEMBLE.get(team)
        if paper and set(paper) <= set(updates) and not _is_ours(Run.find(run)):
            updates = list(paper)
        elif len(updates) > 5:  # leaving out the first, which is untrained
            updates = [updates[round(index)] for index in np.linspace(0, len(updates) - 1, 6)[1:]]
        ckpts = [str(update) for update in updates]
    return [_at(run, ckpt) for ckpt in ckpts]


def _at(run: str, ckpt: str) -> str:
    """RUN@N. Both may come from a file, so they must not add up to the name of a script."""
    if run.startswith("bot:"):
        raise InputError(f"{run} is a script, which has no checkpoint {ckpt}: name a run")
    return f"{run}@{ckpt}"


def _is_ours(run: Run) -> bool:
    return (run.path / "metrics.jsonl").exists()


def store_players(run: Run, rosters: dict[str, Roster]) -> None:
    """Copy rosters of frozen players into the run, so that it resumes and sweeps wherever their files have gone."""

    def stored(player: Player, team: str, label: str) -> str:
        if player.policy.script:  # the player's own name may be that of a run in which it was frozen
            return f"bot:{player.policy.script}"
        assert isinstance(player.policy, NetworkPolicy)
        file = f"opponents/{portable(f'{team}-{label}')}.pt"
        Checkpoint({team: player.policy.state_dict()}).save(run.path / file)
        return file

    index = {}
    for team, roster in rosters.items():
        index[team] = {player.name: stored(player, team, str(number)) for number, player in enumerate(roster.players)}
        index[f"{team}/slots"] = {str(s): stored(player, team, f"slot{s}") for s, player in roster.stand_ins.items()}
    if any(index.values()):
        run.write(_OPPONENTS, index)


def stored_players(run: Run, key: str) -> dict[str, str]:
    """PLAYERs that `store_players` kept: by name under a team's key, and by slot under "<team>/slots"."""
    entries = run.read(_OPPONENTS).get(key, {})
    if not isinstance(entries, dict) or not all(_STORED.fullmatch(str(kept)) for kept in entries.values()):
        raise InputError(f"{run.path / _OPPONENTS} is damaged: it should name bots, or files under opponents/")
    if key.endswith("/slots"):
        entries = {migrate_place(place): kept for place, kept in entries.items()}
        if not all(map(_PLACE.fullmatch, entries)):
            raise InputError(f"{run.path / _OPPONENTS} is damaged: it should number the {key}")
    if any(sources.is_plugin(kept.removeprefix("bot:")) for kept in entries.values()):
        entries = sources.pin_all(entries, stored_digests(run))
    return {
        name: vouched_player(kept) if kept.startswith("bot:") else str(run.path.resolve() / kept)
        for name, kept in entries.items()
    }
