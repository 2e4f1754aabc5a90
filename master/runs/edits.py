"""Which versions of its plug-ins a run or a result has used, and which of them were edited in between."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fortattack.utils import sources
from fortattack.utils.errors import InputError
from master.cluster import reads_disk
from master.players.files import plugin_digests
from master.players.policy import NetworkPolicy
from master.players.roster import Roster
from master.runs.checkpoint import Checkpoint, stored_header
from master.runs.folder import Run
from models.build import architecture_of

Digests = Mapping[str, str]  # of each plug-in's source, by its name


def plugins_in_use(settings: Mapping[str, Any], rosters: Iterable[Roster]) -> dict[str, str]:
    """The digests of the game and the plug-ins in `settings`, and of the players' networks and scripts."""
    policies = [player.policy for roster in rosters for player in roster.everyone]
    scripts = [policy.script for policy in policies if sources.is_plugin(policy.script)]
    networks = [architecture_of(policy.network).plugin for policy in policies if isinstance(policy, NetworkPolicy)]
    return plugin_digests(settings, [*scripts, *networks])


def find_edits(then: Digests, now: Digests) -> dict[str, str]:
    """The stored plug-ins for which `now` has only an edited version, each with that version's digest."""
    edits = {}
    for name, digest in then.items():
        successors = [now[other] for other in now if sources.is_same(f"{name}@{digest}", other)]
        if successors and not any(sources.is_same_digest(digest, each) for each in successors):
            edits[name] = successors[0]
    return edits


def earlier_versions(checkpoint: Checkpoint, now: Digests) -> list[str]:
    """The `earlier_plugins` of a run that goes on from `checkpoint` with the plug-ins of `now`."""
    replaced = [f"{name}@{checkpoint.plugins[name]}" for name in find_edits(checkpoint.plugins, now)]
    return list(dict.fromkeys([*checkpoint.earlier_plugins, *replaced]))


def players_by_version(checkpoints: Iterable[tuple[str, Checkpoint]]) -> dict[str, dict[str, list[str]]]:
    """By plug-in and then by digest, the names of the players that trained with it."""
    players: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for player, checkpoint in checkpoints:
        earlier = [(sources.unpinned(name), sources.parse(name).digest) for name in checkpoint.earlier_plugins]
        for name, digest in [*earlier, *checkpoint.plugins.items()]:
            known = next((each for each in players[name] if sources.is_same_digest(each, digest)), digest)
            players[name].setdefault(known, []).append(player)
    return players


@reads_disk
def check_unedited(experiment: Path, now: Digests) -> None:
    """Refuse a plug-in that is not as it was for the runs of a grid or a study, which are two folders down."""
    unchecked = dict(now)
    for folder in sorted(experiment.glob("*/*/")):
        if not unchecked:  # the runs agree, as each was checked when it began
            return
        then = stored_digests(Run(folder))
        if edits := find_edits(then, unchecked):
            raise InputError(
                f"{min(edits)} has been edited since {folder} trained with it, and the runs must be alike: "
                "put it back, or choose another --save-dir"
            )
        unchecked = {name: digest for name, digest in unchecked.items() if name not in then}


def stored_digests(run: Run) -> dict[str, str]:
    """Those of a run's newest checkpoint, or none if it has none that can be read."""
    with suppress(InputError):
        return stored_header(run.checkpoint()).plugins
    return {}
