"""From a Master in training to a checkpoint, and back."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from master.config.config import Config
from master.learner.backlog import Backlog
from master.master import Budget, Master
from master.players.policy import NetworkPolicy
from master.runs.checkpoint import Checkpoint

# In a part's state: older checkpoints, or other settings, lack them.
_OPTIONAL = "outlived", "magnet", "signals", "openings", "widest_spread", "most_lr", "progress"


def capture(
    master: Master, config: Config, budget: Budget, games: bool = True, callbacks: Sequence[Any] = ()
) -> Checkpoint:
    """All that it takes to go on as if nothing had stopped. To keep the `games`, every rank must call this."""
    policies, learners, others = {}, {}, {}
    states: dict[int, dict[str, Any]] = {}

    def state_of(part: Any) -> dict[str, Any]:
        """Teams that share a part share its tensors, which the file then holds once."""
        return states.get(id(part)) or states.setdefault(id(part), part.state_dict())

    for team, roster in master.rosters.items():
        for index, player in enumerate(roster.players):
            if player.learner and isinstance(player.policy, NetworkPolicy):
                learners[f"{team}/{player.name}"] = state_of(player.learner)
                if index == 0:
                    policies[team] = state_of(player.policy)
                else:
                    others[f"{team}/{player.name}"] = state_of(player.policy)
    kept = {str(index): each.state_dict() for index, each in enumerate(callbacks) if hasattr(each, "state_dict")}
    collector = master.collector.state_dict() if games else {}
    backlogs = {key: backlog.state_dict() for key, backlog in _backlogs(master).items()}
    training = {
        "clock": asdict(master.clock),
        "budget": asdict(budget),
        "given": sorted(config.given),
        "learners": learners,
        "other_policies": others,
        "callbacks": kept,
        "matchmaker": master.matchmaker.state_dict(),
        "collectors": master.cluster.gather(collector) if collector.get("arena") else [],
        "backlogs": master.cluster.gather(backlogs) if collector.get("arena") else [],
    }
    return Checkpoint(policies, config.flat(), training)


def restore(master: Master, training: dict[str, Any], same_players: bool, same_games: bool) -> list[str]:
    """Put back what `capture` kept besides the main policies, as far as it fits. Returns what was restored.

    Damage raises here, and not once training has begun to write.
    """
    restored = ["optimisers"]
    for team, roster in master.rosters.items():
        for player in roster.players[: None if same_players else 1]:
            key = f"{team}/{player.name}"
            if player.learner and key in training["learners"]:
                load_part(player.learner, training["learners"][key])
            if isinstance(player.policy, NetworkPolicy) and key in training["other_policies"]:
                player.policy.load_state_dict(training["other_policies"][key])
    if same_players and training["matchmaker"]:
        master.matchmaker.load_state_dict(training["matchmaker"])
        master.matchmaker.summary()  # which needs its tables to fit the rosters
        _check_drawn(master, master.matchmaker.draw(master.rosters, 100, np.random.default_rng(0)))
        master.matchmaker.load_state_dict(training["matchmaker"])  # again, as a draw may have changed it
        restored.append("the league")
    if same_players and same_games and len(training["collectors"]) == master.cluster.size:
        load_part(master.collector, training["collectors"][master.cluster.rank])
        _check_drawn(master, master.collector.drawn)
        if kept := training.get("backlogs"):
            for key, backlog in _backlogs(master).items():
                backlog.load_state_dict(kept[master.cluster.rank][key])
        restored.append("games in progress")
    return restored


def _backlogs(master: Master) -> dict[str, Backlog]:
    """Each learner's once, though it may play for several teams."""
    found: dict[int, tuple[str, Backlog]] = {}
    for team, roster in master.rosters.items():
        for player in roster.players:
            if isinstance(backlog := getattr(player.learner, "backlog", None), Backlog):
                found.setdefault(id(backlog), (f"{team}/{player.name}", backlog))
    return dict(found.values())


def load_part(part: Any, state: dict[str, Any]) -> None:
    """A user's own parts may keep any state, such as that of a torch optimiser, which starts empty."""
    if type(part).__module__.startswith("master."):
        fresh = part.state_dict()
        kept = {key: value for key, value in state.items() if key in fresh or key not in _OPTIONAL}
        if not _is_like({key: fresh[key] for key in _OPTIONAL if key in fresh} | kept, fresh):
            raise ValueError(f"this is no state of a {type(part).__name__}")
    part.load_state_dict(copy.deepcopy(state))  # which a fork may give to several learners


def _is_like(kept: Any, fresh: Any) -> bool:
    """Whether `kept` has the keys, types and shapes of `fresh`, and only finite numbers. Lists are not looked into."""
    if isinstance(fresh, dict):
        return kept.keys() == fresh.keys() and all(_is_like(kept[key], fresh[key]) for key in fresh)
    if isinstance(fresh, np.ndarray | torch.Tensor):
        return (kept.dtype, kept.shape) == (fresh.dtype, fresh.shape) and bool(torch.as_tensor(kept).isfinite().all())
    return math.isfinite(kept) if isinstance(fresh, int | float) else isinstance(kept, type(fresh))


def _check_drawn(master: Master, drawn: dict[str, np.ndarray]) -> None:
    for team, indices in drawn.items():
        if not 0 <= indices.min() <= indices.max() < len(master.rosters[team].players):
            raise ValueError(f"the {team} have no such player")
