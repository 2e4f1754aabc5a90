"""Whom a team's agents attend to, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from master.players.policy import Insight
from master.players.roster import Roster
from master.rollout.collector import Move


@dataclass(frozen=True, eq=False)
class Attention:
    """One team's weights at each step, for its N agents and their M opponents. Row i is what agent i attends to."""

    teammates: np.ndarray  # float32 [steps, rounds, heads, N, N]
    opponents: np.ndarray  # float32 [steps, rounds, heads, N, M], with no M where the game shows no opponents' rows

    @classmethod
    def joined(cls, steps: Sequence["Attention"]) -> "Attention":
        return cls(np.concatenate([s.teammates for s in steps]), np.concatenate([s.opponents for s in steps]))


def insights_of(roster: Roster, move: Move, memory: np.ndarray) -> dict[int, Insight]:
    """What lies behind a move in one game, given the `memory` before it, for each of `roster.everyone` who has a seat.

    Asking draws nothing, so changes no play.
    """
    policies = {int(index): roster.everyone[index].policy for index in np.unique(move.seats[0])}
    return {i: policy.explain(move.seen, memory[..., : policy.memory_size].copy()) for i, policy in policies.items()}


def attention_of(move: Move, insights: Mapping[int, Insight]) -> Attention | None:
    """Each agent's rows come from whoever plays its slot, and are zero if that is a script or an MLP."""
    seats, merged = move.seats[0], None
    for index in sorted(insights, reverse=True):  # the team's own player comes first, and sets the rounds and heads
        insight = insights[index]
        if (teammates := insight.team_attention) is None:
            continue
        own = teammates, teammates[..., :0] if insight.opponent_attention is None else insight.opponent_attention
        merged = merged or [np.zeros_like(weights) for weights in own]
        for target, weights in zip(merged, own, strict=True):
            if weights.shape != target.shape:  # a stand-in of another build gives what the pictures show
                weights = weights[:, -1:].mean(axis=2, keepdims=True)
            target[..., seats == index, :] = weights[..., seats == index, :]
    return Attention(*merged) if merged else None


def attention_arrays(attention: Mapping[str, Attention]) -> dict[str, np.ndarray]:
    """`<team>_teammates`, and `<team>_opponents` where there are any."""
    arrays = {f"{team}_{side}": weights for team, each in attention.items() for side, weights in vars(each).items()}
    return {name: weights for name, weights in arrays.items() if weights.shape[-1]}
