"""Checkpoints of a Master in training: when they are written, and how they are put back."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from master.checkpoint import Checkpoint
from master.config import Config
from master.experience import drop_other_experience, save_experience
from master.master import Budget, Callback, Master
from master.metrics import Metrics
from master.policy import NetworkPolicy
from master.run import Run

_MERITS = "held_out", "held_out_return"  # the second breaks ties


def capture(master: Master, config: Config, budget: Budget, games: bool = True) -> Checkpoint:
    """All that it takes to go on as if nothing had stopped. To keep the `games`, every rank must call this."""
    policies, learners, others = {}, {}, {}
    for team, roster in master.rosters.items():
        for index, player in enumerate(roster.players):
            if player.learner and isinstance(player.policy, NetworkPolicy):
                learners[f"{team}/{player.name}"] = player.learner.state_dict()
                if index == 0:
                    policies[team] = player.policy.state_dict()
                else:
                    others[f"{team}/{player.name}"] = player.policy.state_dict()
    collector = master.collector.state_dict() if games else {}
    training = {
        "clock": asdict(master.clock),
        "budget": asdict(budget),
        "learners": learners,
        "other_policies": others,
        "matchmaker": master.matchmaker.state_dict(),
        "collectors": master.cluster.gather(collector) if collector.get("arena") else [],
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
                _load(player.learner, training["learners"][key])
            if isinstance(player.policy, NetworkPolicy) and key in training["other_policies"]:
                player.policy.load_state_dict(training["other_policies"][key])
    if same_players and training["matchmaker"]:
        master.matchmaker.load_state_dict(training["matchmaker"])
        master.matchmaker.summary()  # which needs its tables to fit the rosters
        _check_drawn(master, master.matchmaker.draw(master.rosters, 100, np.random.default_rng(0)))
        restored.append("the league")
    if same_players and same_games and len(training["collectors"]) == master.cluster.size:
        _load(master.collector, training["collectors"][master.cluster.rank])
        _check_drawn(master, master.collector.drawn)
        restored.append("games in progress")
    return restored


def _load(part: Any, state: dict[str, Any]) -> None:
    if not _is_like(state, part.state_dict()):
        raise ValueError(f"this is no state of a {type(part).__name__}")
    part.load_state_dict(state)


def _is_like(kept: Any, fresh: Any) -> bool:
    """Whether `kept` has the keys, types and shapes of `fresh`, and only finite numbers."""
    if isinstance(fresh, dict):
        return kept.keys() == fresh.keys() and all(_is_like(kept[key], fresh[key]) for key in fresh)
    if isinstance(fresh, np.ndarray | torch.Tensor):
        return (kept.dtype, kept.shape) == (fresh.dtype, fresh.shape) and bool(torch.as_tensor(kept).isfinite().all())
    return math.isfinite(kept) if isinstance(fresh, int | float) else isinstance(kept, type(fresh))


def _check_drawn(master: Master, drawn: dict[str, np.ndarray]) -> None:
    for team, indices in drawn.items():
        if not 0 <= indices.min() <= indices.max() < len(master.rosters[team].players):
            raise ValueError(f"the {team} have no such player")


def _merit(figures: dict[str, float]) -> list[float]:
    return [figures.get(name, -math.inf) for name in _MERITS]


class Checkpoints(Callback):
    """Saves at the start, at each `save_interval`, at the end, when a game fails, and at each best held-out score."""

    def __init__(self, run: Run, config: Config, budget: Budget, saved: int | None = None) -> None:
        self._run, self._config, self._budget, self._saved = run, config, budget, saved
        self._best = run.best()

    def on_start(self, master: Master) -> None:
        self._best = master.cluster.gather(self._best)[0]  # ranks must save together, and may not share a disk
        self._write_best(master)  # without any record whose checkpoint a crash lost
        self._save(master)
        if master.cluster.leads:
            self._run.end_launch()

    def on_update(self, master: Master, metrics: Metrics) -> None:
        records = {}
        for team in master.rosters:
            figures = {name: metrics[f"{team}/{name}"] for name in _MERITS if f"{team}/{name}" in metrics}
            previous = {name: value for name, value in self._best.get(team, {}).items() if name != "previous"}
            if figures and _merit(figures) > _merit(previous):
                records[team] = {"update": master.clock.update, **figures, "previous": previous or None}
        if records:  # before the checkpoint, from which a resumed run would never judge this update again
            self._best |= records
            self._write_best(master)
        if records or master.clock.update % self._config.run.save_interval == 0:
            self._save(master)

    def on_end(self, master: Master) -> None:
        self._save(master)

    def on_failure(self, master: Master) -> None:
        self._save(master, games=False)

    def _write_best(self, master: Master) -> None:
        if master.cluster.leads and self._best != self._run.read("best.json"):
            self._run.write("best.json", self._best)

    def _save(self, master: Master, games: bool = True) -> None:
        if self._saved == master.clock.update:
            return
        self._saved, checkpoint = master.clock.update, capture(master, self._config, self._budget, games)
        if not master.cluster.leads:
            return
        if checkpoint.training["collectors"]:  # a replay is worth its size only where a run resumes exactly
            save_experience(master, self._run)
        if summary := master.matchmaker.summary():
            self._run.write("league.json", {"update": self._saved, **summary})
        checkpoint.save(self._run.path / f"ep{self._saved}.pt")  # after those, so that a crash never leaves it alone
        drop_other_experience(master, self._run)
