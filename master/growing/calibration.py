"""What only play can tell a grown network: the scale of its new columns, and what makes its new options rare."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fortattack.envs.arena import Arena, movers, select_games
from fortattack.envs.signals import SIGNAL
from master.growing.weights import Carried
from master.league.matchmaker import Matchmaker
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.players.scripted import BlindPolicy
from master.rollout.collector import Collector
from models.network import Inputs, Network

NEW_SHARE = 0.02  # of a choice's probability, for all its new options together
_STEPS, _MOVES = 100, 8000  # that a sample spans, and about how many it keeps
_RIDGE = 1e-3


def sample_play(policy: NetworkPolicy, arena: Arena, team: str, seed: int) -> Inputs:
    """What the team sees, with its memory, while `policy` plays it against random players."""
    rosters = {
        each: Roster([Player(each, policy if each == team else BlindPolicy("random", space.actions))])
        for each, space in arena.spaces.items()
    }
    collector = Collector(arena, rosters, np.random.default_rng(seed))
    kept = slice(max(1, _MOVES // (_STEPS * arena.team_sizes[team])))
    done, seen = np.ones(arena.num_games, bool), []
    for _ in range(_STEPS):
        if done.any():
            collector.restart(done, Matchmaker().draw(rosters, int(done.sum()), collector.rng))
        moves = collector.decide()
        obs = select_games(moves[team].seen | {"memory": collector.memory[team]}, kept)
        seen.append({key: array.copy() for key, array in obs.items()})
        transition = arena.step({each: move.actions for each, move in moves.items()})
        collector.advance(moves, transition)
        done = transition.done
    sample = {key: torch.from_numpy(np.concatenate([obs[key] for obs in seen])) for key in seen[0]}
    if SIGNAL in sample:
        sample[SIGNAL][:, 0] = -1  # out of the mirror, so that each logit is that of its own row of the head
    return sample


@torch.no_grad()
def scale_new_columns(network: Network, carried: Sequence[Carried], sample: Inputs) -> None:
    """A trained normaliser has seen so much that it would take as long again to find a new column's moments."""
    rows_of = dict(network.samples(sample))
    for normaliser, is_new in (pair for each in carried for pair in each.new_columns()):
        if len(rows := rows_of.get(normaliser, torch.zeros(0))):
            variance, mean = torch.var_mean(rows[:, is_new], dim=0, correction=0)
            # A column that never moved in the sample may yet. Its size is the only hint of how far.
            unknown = mean.square().clamp(min=1)
            normaliser.mean[is_new], normaliser.variance[is_new] = mean, torch.where(variance > 0, variance, unknown)


@torch.no_grad()
def make_new_options_rare(network: Network, carried: Sequence[Carried], sample: Inputs) -> None:
    """Give each choice's new options `NEW_SHARE` of its probability, wherever the player finds itself.

    No constant logit would: a trained player is far surer in some states than in others. So theirs is fitted to
    follow the log of the sum that the old options' probabilities are divided by.
    """
    output, moving = network(sample), movers(sample)
    assert output.hidden is not None
    allowed = sample.get("action_mask", torch.ones_like(output.logits, dtype=torch.bool))
    for each in carried:
        slots, layers = each.weights.slots, each.weights.layers
        hidden, logits, mask = (part[:, slots][moving[:, slots]] for part in (output.hidden, output.logits, allowed))
        features = layers["last"](hidden).relu()
        for rows, new in each.new_options():
            options = range(logits.shape[-1]) if each.weights.architecture.points_at else rows
            old = [option for option in options if option not in new]
            log_sum = logits[:, old].masked_fill(~mask[:, old], -math.inf).logsumexp(-1)
            weight, bias = _fit_line(features[log_sum.isfinite()], log_sum[log_sum.isfinite()])
            layers["head"].weight[new] = weight
            layers["head"].bias[new] = bias + math.log(NEW_SHARE / (1 - NEW_SHARE) / len(new))


def _fit_line(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Ridge regression of `targets` [S] on `features` [S, F]: a weight [F] and a bias, which are zero with no data."""
    if not len(targets):
        return features.sum(0), targets.sum()
    centred = (features - features.mean(0)).double()
    gram = centred.T @ centred
    ridge = (_RIDGE * gram.diagonal().mean() + 1e-6) * torch.eye(len(gram))
    weight = torch.linalg.solve(gram + ridge, centred.T @ (targets - targets.mean()).double()).float()
    return weight, targets.mean() - features.mean(0) @ weight
