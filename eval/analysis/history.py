"""A run's training curves under one set of names, whether this program or the original logged them."""

import re
from pathlib import Path

import numpy as np

from eval.plots.curves import read_metrics
from fortattack.game.rules import ATTACKERS, GUARDS
from fortattack.utils.errors import InputError
from master.runs.migrate import migrate_metrics

Curves = dict[str, np.ndarray]  # each [updates], with NaN where it was not logged


def read_history(run: Path) -> Curves:
    """The run's `metrics.jsonl`, or else what its TensorBoard logs hold. There is always an `update`.

    The original logged no returns, but each agent's reward over a rollout. A team's mean of those is `<team>/reward`.
    """
    curves = read_metrics(run) if (run / "metrics.jsonl").exists() else _from_events(run)
    if "update" not in curves or not np.isfinite(curves["update"]).any():
        raise InputError(f"{run} has logged no update, in metrics.jsonl or in TensorBoard files")
    return curves


def _from_events(run: Path) -> Curves:
    from eval.analysis.events import read_scalars  # slow to import

    scalars = read_scalars(run)
    updates = sorted({update for points in scalars.values() for update in points})
    curves = {tag: np.array([points.get(update, np.nan) for update in updates]) for tag, points in scalars.items()}
    if "env_steps" not in curves:  # which ours log, and the original's do not
        curves = _renamed(curves)
    return migrate_metrics([curves])[0] | {"update": np.array(updates, float)}


def _renamed(curves: Curves) -> Curves:
    """The original does not record where the guards end. As with its checkpoints, they are the first half."""
    agents = {
        int(m[1]): curve for tag, curve in curves.items() if (m := re.fullmatch(r"agent(\d+)/training_reward", tag))
    }
    rewards = [agents[agent] for agent in sorted(agents)]
    guards = -(-len(rewards) // 2)
    teams = {GUARDS: rewards[:guards], ATTACKERS: rewards[guards:]}
    renamed = {f"{team}/reward": np.mean(own, axis=0) for team, own in teams.items() if own}
    return renamed | ({f"{GUARDS}/entropy": curves["all/dist_entropy"]} if "all/dist_entropy" in curves else {})
