"""What a trial is judged by: its learners' score against fixed opponents."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eval.panels import Panel
from fortattack.utils.errors import InputError
from master.master import Callback, Master
from master.rollout.metrics import Metrics
from master.rollout.waves import frozen
from master.training import Training

STAGES = 4  # a trial is judged after each quarter of its budget


@dataclass(frozen=True)
class Objective:
    """The mean over a panel for each team that counts. Every trial plays the same game, from the same seed."""

    panels: list[Panel]
    measure: str
    episodes: int
    opponents: dict[str, list[str]]  # by the team that meets them

    @classmethod
    def of(cls, training: Training, team: str | None, against: Sequence[str]) -> "Objective":
        """Every team that learns counts, unless one is named or has opponents named for it."""
        with closing(training):
            learning = list(training.paths)
        if team and team not in learning:
            raise InputError(f"no team {team} learns here: choose from {', '.join(learning)}")
        run = training.config.run
        options: Any = {"venue": training.venue.for_judging(), "seed": run.seed}
        teams = [team] if team else learning[:1] if against else learning
        panels = [Panel.of(each, against, (), options) for each in teams]
        tables = [panel.play("bot:random", run.num_eval_episodes) for panel in panels]  # which loads the opponents
        opponents = {panel.team: panel.opponents(table) for panel, table in zip(panels, tables, strict=True)}
        measure = "return" if tables[0].record(teams[0]).is_all_draws else "score"
        return cls(panels, measure, run.num_eval_episodes, opponents)

    def in_words(self, value: float) -> str:
        return f"{value:.4g}" if self.measure == "return" else f"{value:.1%}"

    def score(self, master: Master) -> float:
        scores = []
        for panel in self.panels:
            roster = master.rosters[panel.team]
            player = replace(frozen(roster.players[0]), teammates=roster.stand_ins)
            scores.append(panel.scores(panel.play(player, self.episodes), self.measure).mean())
        return float(np.mean(scores))


class Judge(Callback):
    """Scores a training at each stage. It stops one for which `is_hopeless(score, stage)`, before the last."""

    def __init__(self, objective: Objective, is_hopeless: Callable[[float, int], bool]) -> None:
        self._objective, self._is_hopeless = objective, is_hopeless
        self.stage, self.score = 0, float("nan")

    def on_update(self, master: Master, metrics: Metrics) -> None:
        if (stage := int(metrics["progress"] * STAGES)) > self.stage:
            self.stage, self.score = stage, self._objective.score(master)
            if self._is_hopeless(self.score, stage) and stage < STAGES:
                master.stop()
