"""A player as one file to hand on: its networks, and a card that says what they are for. It imports no plug-in."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from fortattack.game.rules import NAME
from fortattack.utils import sources
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
from master.config.config import game_settings
from master.config.resolve import PER_LAUNCH
from master.config.stages import stages_of
from master.players.files import ANY_TEAM, save_player
from master.players.roster import place_of
from master.runs.checkpoint import Checkpoint, refused_as_damaged, stored_settings
from master.runs.loading import checkpoint_of, slots_in, split_temperature


def export_player(
    player: str | Path, out: str | Path, team: str | None = None, *, overwrite: bool = False
) -> list[str]:
    """Write one team of `player`, or else all that learnt, with no optimiser and no pool. Returns its card in words."""
    out, outputs = expanded(out), Outputs(overwrite=overwrite)
    outputs.check(out)
    if (source := checkpoint_of(player, team or "")) is None:
        raise InputError(f"{player} is a script, which has no network: choose a checkpoint")
    checkpoint, temperature = Checkpoint.load(source), split_temperature(player)[1]
    if not checkpoint.policies or (team and not checkpoint.policy_of(team)):
        held = ", ".join(map(str, checkpoint.policies)) or "nothing"
        raise InputError(f"{player} holds no {team or 'player'}, only {held}: name a team that learnt, with --team")

    with refused_as_damaged(source, "contents"):
        policies: dict[str, Any] = {team: checkpoint.policy_of(team)} if team else checkpoint.policies
        if temperature is not None:
            level = {"greedy": not temperature, "temperature": temperature or 1.0}
            policies = {name: policy | level for name, policy in policies.items()}
        game = game_settings(stored_settings(source))
        card = checkpoint.card or _make_card(checkpoint, source, game, list(policies))
        policies = _by_side(policies)
        first = next(iter(policies.values()))
        card = card | {
            "plays": list(policies),
            "temperature": 0.0 if first["greedy"] else first.get("temperature", 1.0),
        }
        needed = [game.get("env_name", NAME), *(policy["architecture"]["plugin"] for policy in policies.values())]
        plugins = {
            name: checkpoint.plugins[name] for name in map(sources.unpinned, needed) if name in checkpoint.plugins
        }
        lines = _describe(card, [sources.unpinned(name) for name in dict.fromkeys(needed[1:]) if name])
    with outputs.write(out) as draft:
        save_player(draft, policies, _unpinned(game), plugins, card)
    return lines


def _by_side(policies: dict[str, Any]) -> dict[str, Any]:
    """One network is for any team that it fits, unless it reads rows by entity, which hide what its team's goal is."""
    first, *others = policies.values()
    if first["architecture"]["features"] or not all(_is_same(first, other) for other in others):
        return policies
    return {ANY_TEAM: first}


def _is_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    ours, theirs = one["weights"], other["weights"]
    return one["architecture"] == other["architecture"] and all(torch.equal(ours[name], theirs[name]) for name in ours)


def _make_card(checkpoint: Checkpoint, source: Path, game: dict[str, Any], teams: list[str]) -> dict[str, Any]:
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    beside = [(team, place, name) for team in teams for place, name in slots_in(checkpoint.settings, team).items()]
    reached = {"stages": stored_settings(source)["stages"]} if checkpoint.settings.get("stages") else {}
    return _unpinned(
        {
            "game": {"env_name": NAME} | game,
            "trained_as": teams,
            "env_steps": checkpoint.training.get("clock", {}).get("env_steps"),
            "settings": {
                name: value for name, value in (checkpoint.settings | reached).items() if name not in PER_LAUNCH
            },
            "left_out": [f"{name} {place_of(place)} of {team}" for team, place, name in beside],
            "sources": checkpoint.plugins,
            "checkpoint": {"name": source.name, "sha256": digest},
            "exported_by": f"fortattack {version('fortattack')}",
        }
    ) | {"earlier_sources": checkpoint.earlier_plugins}


def _unpinned(value: Any) -> Any:
    """A name is pinned to its digest as a file is read, according to what this machine has."""
    if isinstance(value, dict):
        return {key: item if str(key).endswith("_args") else _unpinned(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_unpinned, value)]
    return sources.unpinned(value) if isinstance(value, str) else value


def _describe(card: dict[str, Any], networks: list[str]) -> list[str]:
    game, trained_as = card["game"], " and ".join(team for team in card["trained_as"] if team != ANY_TEAM)
    arguments = [f"{name}={value!r}" for name, value in game.get("env_args", {}).items()]
    sizes = [f"{game['num_guards']} against {game['num_attackers']}"] if "num_guards" in game else []
    any_team = f"any team that sees and acts as {trained_as or 'it'} did"
    stages = stages_of(game | {"stages": card["settings"].get("stages", ())})
    lines = {
        "game": ", ".join([game["env_name"], *arguments, *sizes]) if card["settings"] else "not recorded",
        "mixture": "; ".join(stages[-1].games) if stages else "",
        "plays": any_team if ANY_TEAM in card["plays"] else " and ".join(card["plays"]),
        "trained": f"{card['env_steps']:,} steps" if card["env_steps"] else "",
        "temperature": f"{card['temperature']:g}" if card["temperature"] != 1 else "",
        "sources": ", ".join(f"{name}@{digest}" for name, digest in card["sources"].items()),
        "needs": ", ".join(f"--plugin {sources.parse(name).source}" for name in networks),
        "left out": ", ".join(card["left_out"]),
    }
    return [f"{title:13}{text}" for title, text in lines.items() if text]
