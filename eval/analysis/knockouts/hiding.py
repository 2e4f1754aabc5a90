"""Policies whose attention has been tampered with. Shapes: B games, N agents, K teammates or opponents."""

import numpy as np

from fortattack.envs.arena import Observation
from fortattack.envs.entities import SEES, SIDES, TEAMMATES, visible
from fortattack.envs.spaces import TeamSpace
from master.players.architectures import space_seen_by
from master.players.policy import Decision, Insight, NetworkPolicy, Policy

MOST, LEAST, RANDOM, UNIFORM = ("most", "least", "random", "uniform")
KINDS = {
    MOST: "hide the most attended",
    LEAST: "hide the least attended",
    RANDOM: "hide one at random",
    UNIFORM: "attend to all alike",
}
_ROUNDING = 1e-4


class KnockedOut(Policy):
    """`policy` with one of the KINDS done to each agent's attention on one of the SIDES, at every step.

    RANDOM needs the "lots" of a `DealingArena`. They last the episode, as the most attended tends to stay the same:
    one drawn anew each step would be out of sight for a moment only, and make any other knock-out look strong.
    """

    def __init__(self, policy: Policy, space: TeamSpace, side: str, kind: str) -> None:
        if kind == UNIFORM:
            assert isinstance(policy, NetworkPolicy)
            policy = policy.snapshot()
            policy.network.make_uniform(side)
        self.policy, self.space, self.side, self.kind, self.memory_size = policy, space, side, kind, policy.memory_size
        self.takes_signal = policy.takes_signal

    def explain(self, seen: Observation, memory: np.ndarray) -> Insight:
        return self.policy.explain(self._view(seen, memory), memory)

    def act(self, seen: Observation, memory: np.ndarray, rng: np.random.Generator) -> Decision:
        return self.policy.act(self._view(seen, memory), memory, rng)

    def hidden(self, seen: Observation, among: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Whom to hide `among` those in sight, given the attention on them: bool [B, N, K], one at most for each agent.

        A lone candidate stays. It is the most and the least attended at once, so hiding it would test no ranking.
        """
        if self.kind == UNIFORM:
            return np.zeros_like(among)
        if self.kind == RANDOM or weights is None:
            rows = among.shape[-1]
            rank = seen["lots"][..., :rows] if self.side == TEAMMATES else seen["lots"][..., -rows:]
        else:
            rank = weights if self.kind == MOST else -weights
        first = np.where(among, rank, -np.inf).argmax(axis=-1, keepdims=True)
        return (np.arange(among.shape[-1]) == first) & (among.sum(axis=-1, keepdims=True) > 1)

    def without(self, seen: Observation, hidden: np.ndarray) -> Observation:
        return seen | {SEES[self.side]: ~hidden & seen.get(SEES[self.side], True)}

    def is_ignored(self, among: np.ndarray, hidden: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """bool [B, N]: where the `weights` [B, N, K] under this knock-out show that it did not take hold."""
        if self.kind == UNIFORM:
            return weights.max(-1, where=among, initial=0) - weights.min(-1, where=among, initial=1) > _ROUNDING
        return (weights * hidden).sum(axis=-1) > _ROUNDING

    def _view(self, seen: Observation, memory: np.ndarray) -> Observation:
        if self.kind == UNIFORM:
            return seen
        weights = None if self.kind == RANDOM else attention(self.policy.explain(seen, memory))[self.side]
        return self.without(seen, self.hidden(seen, visible(self.space, seen, self.side), weights))


def knock_outs_of(policy: Policy, space: TeamSpace, seen: Observation) -> tuple[list[KnockedOut], list[str]]:
    """All that can be done to a policy, and why not more, as phrases that follow its name."""
    weights = attention(policy.explain(seen, policy.blank_memory(*seen["alive"].shape)))
    is_network, space = isinstance(policy, NetworkPolicy), space_seen_by(policy, space)
    if space.kinds and seen["alive"].shape[1] == 1 and TEAMMATES not in space.shapes:
        weights.pop(TEAMMATES, None)  # a lone agent has nobody to pass messages to
    if not weights:
        if isinstance(policy, NetworkPolicy) and (name := policy.network.architecture.plugin):
            return [], [f"has no attention to knock out, as {name} returns none"]
        kind = "an MLP, or is given no rows," if is_network else "a script"
        return [], [f"is {kind} and has no attention to knock out"]
    sides = [side for side, each in weights.items() if each.shape == visible(space, seen, side).shape]
    kinds = [kind for kind in KINDS if kind != UNIFORM or is_network]
    lacks = [f"has no attention on {side} to knock out" for side in SIDES if side not in sides]
    return [KnockedOut(policy, space, side, kind) for side in sides for kind in kinds], lacks


def attention(insight: Insight) -> dict[str, np.ndarray]:
    """[B, N, K] for each side that has any: the mean over rounds and heads, as the hidden is hidden from them all."""
    sides = zip(SIDES, (insight.opponent_attention, insight.team_attention), strict=True)
    return {side: weights.mean(axis=(1, 2)) for side, weights in sides if weights is not None and weights.size}
