"""The two measurements of a knock-out: what it would do in the intact player's states, and how it fares by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval.analysis.knockouts.hiding import KnockedOut, attention
from eval.analysis.knockouts.luck import by_part, start_paired
from eval.analysis.pairings import in_waves
from eval.play.matchup import Matchup
from fortattack.envs.arena import Observation, movers, select_games
from fortattack.envs.entities import visible
from fortattack.envs.spaces import Actions
from master.players.policy import Insight
from master.rollout.waves import steps


@dataclass(frozen=True, eq=False)
class Shift:
    """One knock-out's sums over each episode, each [E]. A move counts where the agent had two candidates or more."""

    all_moves: np.ndarray
    moves: np.ndarray
    variation: np.ndarray  # between the intact and the knocked-out probabilities
    weight: np.ndarray  # the attention that the hidden agent would have had
    ignored: np.ndarray  # moves in which the network attended as if nothing had been done


def results(matchup: Matchup, pairings: np.ndarray, team: str) -> np.ndarray:
    """Play an episode of each of `pairings` [E, teams], and return the team's scores and returns, [2, E]."""
    parts = []
    for paired, wave in in_waves(pairings, matchup.envs.games):
        collector = start_paired(matchup, paired, wave)
        part = np.zeros((2, collector.arena.num_games))
        for step in steps(collector):
            part[:, step.ended.game] = step.ended.scores[team], step.ended.returns[team]
        parts.append(part[:, : len(paired)])
    return np.hstack(parts)


def shifts(matchup: Matchup, pairings: np.ndarray, team: str, index: int, others: Sequence[KnockedOut]) -> list[Shift]:
    """Measure how each knocked-out policy in `others` would act in the states that the intact player reaches.

    The team's player `index` makes every move. Each of the others keeps a memory of its own.
    """
    roster, parts = matchup.rosters[team], []
    intact, size = roster.players[index].policy, matchup.sizes[team]
    own = ~np.isin(np.arange(size), list(roster.names_beside(index, size)))
    for paired, wave in in_waves(pairings, matchup.envs.games):
        collector = start_paired(matchup, paired, wave)
        games = collector.arena.num_games
        memories, sums = [other.blank_memory(games, len(own)) for other in others], np.zeros((len(others), 5, games))
        for step in steps(collector):
            seen, outcome = select_games(step.moves[team].seen, step.playing), step.transition.teams[team]
            insight = intact.explain(seen, step.memory[team][step.playing, :, : intact.memory_size])
            for other, memory, total in zip(others, memories, sums, strict=True):
                added, memory[step.playing] = _compare(other, seen, memory[step.playing], insight)
                total[:, step.playing] += (added * own).sum(axis=-1)
                memory[outcome.terminated | outcome.truncated] = 0  # as the player's is, should the agent be born again
        parts.append(sums[..., : len(paired)])
    return [Shift(*rows) for rows in np.concatenate(parts, axis=-1)]


def _compare(
    other: KnockedOut, seen: Observation, memory: np.ndarray, intact: Insight
) -> tuple[np.ndarray, np.ndarray]:
    """Return what one step adds to each field of `Shift`, [5, B, N], and the knocked-out policy's next memory."""
    among, weights = visible(other.space, seen, other.side), attention(intact)[other.side]
    hidden, counts = other.hidden(seen, among, weights), (among.sum(axis=-1) > 1) & movers(seen)
    view = other.without(seen, hidden)
    insight = other.policy.explain(view, memory)
    figures = (
        variation(intact.probs, insight.probs, other.space.actions),
        (weights * hidden).sum(axis=-1),
        other.is_ignored(among, hidden, attention(insight)[other.side]),
    )
    if other.memory_size:
        memory = other.policy.act(view, memory, np.random.default_rng(0)).memory
    return np.stack([movers(seen), counts, *(counts * each for each in figures)]), memory


def variation(first: np.ndarray, second: np.ndarray, actions: Actions) -> np.ndarray:
    """How far two `Insight.probs` [..., options] are apart, from 0 to 1, in the part of the action that differs most.

    For a choice that is the total variation. For a number it is how far its mean moves, as a share of its range.
    """
    *choices, numbers = by_part(np.abs(first.clip(-1, 1) - second.clip(-1, 1)) / 2, actions)
    return np.max([*(gaps.sum(axis=-1) for gaps in choices), numbers.max(axis=-1, initial=0)], axis=0)
