"""Policies whose attention has been tampered with. Shapes: B games, N agents, K teammates or opponents."""

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.game.rules import ALIVE
from master.players.policy import Decision, Insight, NetworkPolicy, Policy

OPPONENTS, TEAMMATES = SIDES = ("opponents", "teammates")
MOST, LEAST, RANDOM, UNIFORM = ("most", "least", "random", "uniform")
KINDS = {
    MOST: "hide the most attended",
    LEAST: "hide the least attended",
    RANDOM: "hide one at random",
    UNIFORM: "attend to all alike",
}
_SEES = {OPPONENTS: "sees_opponents", TEAMMATES: "sees_team"}


class KnockedOut(Policy):
    """`policy` with one of the KINDS done to each agent's attention on one of the SIDES, at every step.

    RANDOM needs the "lots" of a `DealingArena`. They last the episode, as the most attended tends to stay the same:
    one drawn anew each step would be out of sight for a moment only, and make any other knock-out look strong.
    """

    def __init__(self, policy: Policy, side: str, kind: str) -> None:
        if kind == UNIFORM:
            assert isinstance(policy, NetworkPolicy)
            policy = policy.snapshot()
            policy.network.make_uniform(side)
        self.policy, self.side, self.kind, self.memory_size = policy, side, kind, policy.memory_size

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return self.policy.explain(self._view(seen, memory), memory)

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        return self.policy.act(self._view(seen, memory), memory, rng)

    def hidden(self, seen: Observation, weights: np.ndarray | None) -> np.ndarray:
        """Given the attention [B, N, K] that would be paid, whom to hide: bool [B, N, K], one at most for each agent.

        A lone candidate stays. It is the most and the least attended at once, so hiding it would test no ranking.
        """
        among, agents = candidates(seen, self.side), seen["alive"].shape[1]
        if self.kind == UNIFORM:
            return np.zeros_like(among)
        if self.kind == RANDOM or weights is None:
            rank = seen["lots"][..., :agents] if self.side == TEAMMATES else seen["lots"][..., agents:]
        else:
            rank = weights if self.kind == MOST else -weights
        first = np.where(among, rank, -np.inf).argmax(axis=-1, keepdims=True)
        return (np.arange(among.shape[-1]) == first) & (among.sum(axis=-1, keepdims=True) > 1)

    def without(self, seen: Observation, hidden: np.ndarray) -> Observation:
        return seen | {_SEES[self.side]: ~hidden & seen.get(_SEES[self.side], True)}

    def _view(self, seen: Observation, memory: np.ndarray) -> Observation:
        if self.kind == UNIFORM:
            return seen
        weights = None if self.kind == RANDOM else attention_on(self.policy.explain(seen, memory), self.side)
        return self.without(seen, self.hidden(seen, weights))


def knock_outs_of(policy: Policy) -> list[KnockedOut]:
    """All that can be done to a policy with attention. Only a network's can be made uniform."""
    kinds = [kind for kind in KINDS if kind != UNIFORM or isinstance(policy, NetworkPolicy)]
    return [KnockedOut(policy, side, kind) for side in SIDES for kind in kinds]


def candidates(seen: Observation, side: str) -> np.ndarray:
    """bool [B, N, K]: the living whom a living agent can see. Not the dead, though the published network heeds them."""
    alive = seen["alive"]
    others = seen["opponents"][:, None, :, ALIVE] != 0
    if side == TEAMMATES:
        others = alive[:, None] & ~np.eye(alive.shape[1], dtype=bool)
    return alive[..., None] & others & seen.get(_SEES[side], True)


def attention_on(insight: Insight, side: str) -> np.ndarray:
    """[B, N, K]: the mean over rounds and heads, since whoever is hidden is hidden from them all."""
    weights = insight.team_attention if side == TEAMMATES else insight.opponent_attention
    assert weights is not None
    return weights.mean(axis=(1, 2))


def lack_of_attention(policy: Policy, seen: Observation) -> str:
    """Why a policy cannot be tested, or "" if it can."""
    insight = policy.explain(seen, policy.blank_memory(*seen["alive"].shape))
    if insight.team_attention is not None and insight.opponent_attention is not None:
        return ""
    return "is an MLP" if isinstance(policy, NetworkPolicy) else "is a script"
