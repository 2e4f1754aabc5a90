"""The numbers that describe a rollout's play."""

import numpy as np
import torch

from master.cluster import Cluster
from master.players.roster import Roster
from master.rollout.buffer import Rollout
from master.rollout.episodes import Episodes

Metrics = dict[str, float]


def episode_metrics(episodes: Episodes, rosters: dict[str, Roster]) -> Metrics:
    """Means over the fair episodes in which every learning team fielded its first player, the one being trained."""
    counted = episodes.fair.copy()
    for team, roster in rosters.items():
        if roster.players[0].learner:
            counted &= episodes.players[team] == 0
    episodes = episodes.select(counted)
    columns = {"length": episodes.length}
    for team, scores in episodes.scores.items():
        columns |= {f"{team}/win_rate": scores > 0.5, f"{team}/draw_rate": scores == 0.5, f"{team}/score": scores}
    columns |= {f"{team}/return": returns for team, returns in episodes.returns.items()}
    columns |= {f"outcome/{name}": fact for name, fact in episodes.facts.items()}
    means = {name: float(column.mean()) for name, column in columns.items() if len(column)}
    return {"episodes": len(episodes), **means}


def reward_metrics(rollouts: dict[str, Rollout], cluster: Cluster) -> Metrics:
    """Each agent's reward, summed over the rollout as in the original, in an average game."""
    rewards = np.concatenate([rollout.reward.sum(axis=0).mean(axis=0) for rollout in rollouts.values()])
    means = cluster.sum(torch.from_numpy(rewards)) / cluster.size
    return {f"agent{agent}/training_reward": mean for agent, mean in enumerate(means.tolist())}
