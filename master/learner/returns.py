"""From rewards, values and per-step discounts to what a learner learns from, as pure functions."""

import numpy as np

from master.config.settings import LearnerSettings
from master.rollout.buffer import Rollout


def advantages(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    discount: np.ndarray,
    continues: np.ndarray,
    gae_lambda: float | np.ndarray,
) -> np.ndarray:
    """Advantages [T, ...] from arrays of that shape, across any number of episodes.

    `next_value` is the value of the state that a step led to, before any reset. Termination zeroes `discount`.
    Truncation keeps it, and clears `continues`, which says that step t + 1 belongs to the same episode.
    """
    result = reward + discount * next_value - value
    decay = gae_lambda * discount * continues
    for step in reversed(range(len(result) - 1)):
        result[step] += decay[step] * result[step + 1]
    return result


def n_step_returns(
    reward: np.ndarray, discount: np.ndarray, cut: np.ndarray, n: int, turns: tuple[np.ndarray, ...] = ()
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From `reward` and `discount` [T, B, N]: up to n steps' discounted rewards, the discount on the value that
    follows them, and the last step taken [T, B]. A sum stops early at a step that is `cut` [T, B], or at the edge.

    In a turn-based game, n counts the mover's own turns. `turns` is who moves at each step, and who waits after it.
    """
    last, games = np.meshgrid(*map(np.arange, cut.shape), indexing="ij")
    total, remaining = reward.copy(), discount.copy()
    movers, waits = turns or np.zeros((2, *reward.shape), bool)
    left = np.full(cut.shape, n)
    while True:
        left -= ~(movers & waits[last, games]).any(axis=-1)
        if not (goes_on := (left > 0) & ~cut[last, games] & (last < len(cut) - 1)).any():
            return total, remaining, last
        last = last + goes_on
        total += goes_on[..., None] * remaining * reward[last, games]
        remaining = np.where(goes_on[..., None], remaining * discount[last, games], remaining)


def estimate_targets(
    rollout: Rollout, played: np.ndarray, settings: LearnerSettings, usual_score: float = np.nan
) -> tuple[np.ndarray, np.ndarray]:
    """Advantages [T, B, N] and the critic's targets [T, B, N, 2] for the slots in `played` (bool [T, B, N]).

    There are two streams. An agent's own return ends when it dies, unless it is shared: then rewards and values are
    the means of the living agents'. The team's score comes at the episode's end and is not discounted, so a decoy is
    credited with the win that its death bought. `usual_score` is the mean of `scores_after_death`, if any is known yet.

    In a turn-based game, a move and the wait after it are one step: the values in between cancel out, and whatever
    the others' moves earn the agent reaches its own in full.
    """
    value, next_value = rollout.values[..., 0], rollout.next_values[..., 0]
    discount, pending = discounts(rollout, settings.gamma), rollout.pending
    gae_lambda = np.maximum(rollout.waits, np.float32(settings.gae_lambda))
    reward, next_value = rollout.reward * ~pending, np.where(pending, value, next_value)  # so no advantage there
    continues = ~rollout.truncated
    if settings.shared_return:
        living = rollout.alive & played
        survivors = living & ~rollout.terminated
        reward, value = (_mean_over(living, x)[..., None] for x in (reward, value))
        next_value, discount, gae_lambda = (
            _mean_over(survivors, x)[..., None] for x in (next_value, discount, gae_lambda)
        )
        continues = (survivors & continues).any(-1, keepdims=True)
    own = np.broadcast_to(advantages(reward, value, next_value, discount, continues, gae_lambda), played.shape)

    stream = _team_stream(rollout, played, settings.gae_lambda, usual_score)
    team, team_target = (np.broadcast_to(x[..., None], own.shape) for x in stream)
    mixed = (1 - settings.team_reward) * own + settings.team_reward * settings.win_reward * team
    return mixed, np.stack([own + value, team_target], axis=-1)


def discounts(rollout: Rollout, gamma: float) -> np.ndarray:
    """[T, B, N]: 0 at an agent's termination, 1 while it waits for its turn, and otherwise `gamma`."""
    return np.maximum(rollout.waits, np.float32(gamma)) * ~rollout.terminated


def scores_after_death(rollout: Rollout, played: np.ndarray) -> np.ndarray:
    """[E]: the team's score in each episode that ended after the last of the agents in `played` had."""
    steps = rollout.done.nonzero()
    own = played[steps]
    return rollout.score[steps][own.any(-1) & ~(own & rollout.alive[steps]).any(-1)]


def _team_stream(
    rollout: Rollout, played: np.ndarray, gae_lambda: float, usual_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """Advantages and targets [T, B] for the team's score.

    The team's value is the mean of its living agents' estimates, so it rests on all that they see. With the whole
    team dead it is 0, a loss; should the team win after all, the trace still carries that back.

    If only other players' agents are left, nobody estimates it. The learner's last step then leads straight to the
    episode's score. Should that fall after the rollout, `usual_score` stands in for it, or else the last estimate.
    """
    acting = rollout.alive & played
    value = _mean_over(acting, rollout.values[..., 1])
    next_value = _mean_over(acting & ~rollout.terminated, rollout.next_values[..., 1])
    going_on, continues = rollout.alive & ~rollout.terminated & ~rollout.truncated, ~rollout.done
    if (others := going_on & ~played).any():
        is_last = acting.any(-1) & ~(going_on & played).any(-1) & others.any(-1) & continues
        final = _final_scores(rollout, usual_score)
        next_value = np.where(is_last, np.where(np.isnan(final), value, final), next_value)
        continues = continues & ~is_last
    discount = (~rollout.done).astype(np.float32)  # a game that is cut short is scored too
    team = advantages(rollout.score * rollout.done, value, next_value, discount, continues, gae_lambda)
    return team, team + value


def _mean_over(agents: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[T, B] from a mask and values [T, B, N]. It is 0 where the mask leaves nobody."""
    weights = agents.astype(np.float32)
    return np.einsum("tbn,tbn->tb", values, weights) / np.maximum(np.einsum("tbn->tb", weights), 1)


def _final_scores(rollout: Rollout, unfinished: float) -> np.ndarray:
    """[T, B]: the score with which each step's episode ends, or `unfinished` if it outlasts the rollout."""
    final = np.full_like(rollout.score, unfinished)
    following = final[-1]
    for step in reversed(range(len(final))):
        final[step] = following = np.where(rollout.done[step], rollout.score[step], following)
    return final
