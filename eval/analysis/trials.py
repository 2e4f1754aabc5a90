"""The two measurements of a knock-out: what it would do in the intact player's states, and how it fares by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval.analysis.hiding import SIDES, KnockedOut, attention_on, candidates
from eval.analysis.luck import start_paired
from eval.analysis.tracks import waves
from eval.play.matchup import Matchup
from eval.play.waves import Step, steps
from fortattack.envs.arena import select_games
from master.players.policy import Policy


@dataclass(frozen=True, eq=False)
class Shifts:
    """Sums over each of E episodes, for C knock-outs. A move counts where the agent had two candidates or more."""

    all_moves: np.ndarray  # [E]
    moves: np.ndarray  # [C, E]
    variation: np.ndarray  # [C, E]: the total variation between the intact and the knocked-out probabilities
    weight: np.ndarray  # [C, E]: the attention that the hidden agent would have had


def wins(matchup: Matchup, pairings: np.ndarray, team: str) -> np.ndarray:
    """The team's score in an episode of each of `pairings` [E, teams]."""
    scores = []
    for index, paired in enumerate(waves(matchup, pairings)):
        scores.append(np.zeros(len(paired)))
        for step in steps(start_paired(matchup, paired, index)):
            scores[-1][step.ended.game] = step.ended.scores[team]
    return np.concatenate(scores)


def shifts(matchup: Matchup, pairings: np.ndarray, team: str, intact: Policy, others: Sequence[KnockedOut]) -> Shifts:
    """Let `intact` play for `team`, as it does in `pairings`, while the `others` look on with memories of their own."""
    parts = []
    for index, paired in enumerate(waves(matchup, pairings)):
        collector = start_paired(matchup, paired, index)
        memories = np.stack([other.blank_memory(len(paired), matchup.sizes[team]) for other in others])
        sums = np.zeros((4, len(others), len(paired)))
        for step in steps(collector):
            own = step.moves[team].seats[step.playing] >= len(matchup.rosters[team].stand_ins)
            added, memories[:, step.playing] = _compare(step, team, own, intact, others, memories[:, step.playing])
            sums[..., step.playing] += added
        parts.append(sums)
    all_moves, *columns = np.concatenate(parts, axis=-1)
    return Shifts(all_moves[0], *columns)


def _compare(
    step: Step, team: str, own: np.ndarray, intact: Policy, others: Sequence[KnockedOut], memories: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In the slots `own` [B, N] of the B games that still run: what to add to `Shifts`, [4, C, B], and new memories."""
    seen = select_games(step.moves[team].seen, step.playing)
    insight = intact.explain(seen, step.memory[team][step.playing, :, : intact.memory_size])
    weights = {side: attention_on(insight, side) for side in SIDES}
    counted = {side: own & (candidates(seen, side).sum(axis=-1) > 1) for side in SIDES}
    added, unused = [], np.random.default_rng(0)  # of an onlooker's move, only the memory is kept
    for other, memory in zip(others, memories, strict=True):
        hidden, counts = other.hidden(seen, weights[other.side]), counted[other.side]
        view = other.without(seen, hidden)
        variation = np.abs(other.policy.explain(view, memory).probs - insight.probs).sum(axis=-1) / 2
        weight = (weights[other.side] * hidden).sum(axis=-1)
        added.append(np.sum([own & seen["alive"], counts, variation * counts, weight * counts], axis=-1))
        if other.memory_size:
            memory[...] = other.policy.act(view, memory, unused).memory
    return np.stack(added, axis=1), memories
