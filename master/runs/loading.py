"""From a PLAYER, as people type it, to a policy.

A PLAYER is a checkpoint file (ours or the original's), a run (its newest checkpoint), RUN@N, RUN@best, bot:NAME or
zoo:NAME.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import models
from fortattack.envs.arena import Arena
from fortattack.envs.spaces import TeamSpace
from fortattack.game.arena import SPACE
from fortattack.game.bots import BOTS
from fortattack.game.rules import ATTACKERS, GUARDS, Rules, check_team
from fortattack.utils.errors import InputError, did_you_mean
from master.players.architectures import check_fits
from master.players.policy import NetworkPolicy, Policy
from master.players.roster import Player, Roster
from master.players.scripted import BlindPolicy, ScriptedPolicy
from master.runs.checkpoint import Checkpoint, restore_policy
from master.runs.folder import RUNS, Run, locate, portable

ZOO = Path(models.__file__).parent / "zoo"
_OPPONENTS = "opponents.json"
_STORED = re.compile(r"bot:.+|opponents/[\w-]+\.pt")
_PAPER_START, _PAPER_ENSEMBLE = {GUARDS: 2520}, {ATTACKERS: (220, 650, 1240, 1600, 2520)}


def load_policy(
    player: str | Path,
    team: str,
    *,
    device: Any = "cpu",
    rules: Rules | None = None,
    arena: Arena | None = None,
    deterministic: bool = False,
) -> Policy:
    """The policy with which `player` plays for `team`. Only FortAttack's scripts need `rules`.

    Given the `arena`, it refuses a network that does not fit, and knows the bots of an outside game.
    """
    return load_player(player, team, device, rules, arena, deterministic).policy


def load_player(
    player: str | Path, team: str, device: Any, rules: Rules | None, arena: Arena | None, deterministic: bool
) -> Player:
    """It is named as it was typed, unless that is a run in which `team` was frozen: then as whoever played there."""
    path = checkpoint_of(player, team)
    if path is None:
        return Player(str(player), _bot(str(player), team, rules or Rules(), arena.spaces[team] if arena else SPACE))
    checkpoint = Checkpoint.load(path)
    if team not in checkpoint.policies and (frozen := stored_players(Run(path.parent), team)):
        name, last = [*frozen.items()][-1]
        stored = load_player(last, team, device, rules, arena, deterministic)
        return stored if stored.policy.script else Player(name, stored.policy)
    policy = restore_policy(checkpoint, team, player if str(player).startswith("zoo:") else path, device)
    policy.greedy |= deterministic
    if arena:
        check_fits(policy, player, arena, team)
    return Player(str(player), policy)


def checkpoint_of(player: str | Path, team: str = "") -> Path | None:
    """The file behind a PLAYER, or None for a script."""
    text = str(player)
    if text.startswith("bot:"):
        return None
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


def _bot(player: str, team: str, rules: Rules, space: TeamSpace) -> Policy:
    if not space.kinds:
        check_team(team)
    if player not in bots_for(team, space):
        raise InputError(f"{player} is no player for the {team}: choose from {', '.join(bots_for(team, space))}")
    name = player.removeprefix("bot:")
    return BlindPolicy(name, space.actions) if space.kinds else ScriptedPolicy(name, BOTS[name], rules)


def bots_for(team: str, space: TeamSpace = SPACE) -> list[str]:
    names = (*space.bots, "random", "idle") if space.kinds else (n for n, bot in BOTS.items() if team in bot.teams)
    return [f"bot:{name}" for name in names]


def zoo_for(team: str) -> list[str]:
    return [f"zoo:{name}" for name in sorted(path.stem for path in ZOO.glob(f"{team}*.pt"))]


def parse_slots(entries: Sequence[str]) -> dict[int, str]:
    """["0=bot:hold"] -> {0: "bot:hold"}"""
    slots: dict[int, str] = {}
    for entry in entries:
        slot, _, player = entry.partition("=")
        if not (slot.isdecimal() and len(slot) < 10 and player) or int(slot) in slots:
            raise InputError(f"{entry} should be SLOT=PLAYER, such as 0=bot:hold, with each slot named once")
        slots[int(slot)] = player
    return slots


def starting_player(run: str, ckpt: str, team: str) -> str:
    """The PLAYER that a pretrained team starts from: by default the paper's choice if the run has it, or the newest."""
    if ckpt:
        return f"{run}@{ckpt}"
    has_paper_start = team in _PAPER_START and (locate(run) / f"ep{_PAPER_START[team]}.pt").exists()
    return f"{run}@{_PAPER_START[team]}" if has_paper_start and not _is_ours(Run.find(run)) else run


def ensemble_players(run: str, ckpts: Sequence[str], team: str) -> list[str]:
    """PLAYERs from one run: those named, or the paper's five if it has them, or five of its own, evenly spread."""
    if not ckpts and not locate(run).is_dir():
        return [run]
    if not ckpts:
        updates = list(Run.find(run).checkpoints())
        paper = _PAPER_ENSEMBLE.get(team)
        if paper and set(paper) <= set(updates) and not _is_ours(Run.find(run)):
            updates = list(paper)
        elif len(updates) > 5:  # leaving out the first, which is untrained
            updates = [updates[round(index)] for index in np.linspace(0, len(updates) - 1, 6)[1:]]
        ckpts = [str(update) for update in updates]
    return [f"{run}@{ckpt}" for ckpt in ckpts]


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
    return {name: kept if kept.startswith("bot:") else str(run.path.resolve() / kept) for name, kept in entries.items()}
