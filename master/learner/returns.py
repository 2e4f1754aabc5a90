"""From rewards, values and per-step discounts to what a learner learns from, as pure functions."""

from dataclasses import dataclass, replace

import numpy as np

from fortattack.utils.arrays import team_sum
from master.config.settings import LearnerSettings
from master.rollout.buffer import Rollout

_KEPT_OFFSET = 0.9  # below 1, so that teammates' estimates cannot drift apart


def advantages(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    discount: np.ndarray,
    continues: np.ndarray,
    gae_lambda: float | np.floating | np.ndarray,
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


def skip_idle(reward: np.ndarray, discount: np.ndarray, idle: np.ndarray) -> tuple[np.ndarray, ...]:
    """From each step to the first that is not `idle`, both included: the discounted sum of rewards, the product of
    discounts, and that last step, or T if there is none. Arrays [T, ...] give [T + 1, ...], for a start at the edge.
    """
    shape = len(reward) + 1, *reward.shape[1:]
    total, product, last = np.zeros(shape, np.float32), np.ones(shape, np.float32), np.full(shape, len(reward))
    for step in reversed(range(len(reward))):
        total[step] = reward[step] + idle[step] * discount[step] * total[step + 1]
        product[step] = discount[step] * np.where(idle[step], product[step + 1], 1)
        last[step] = np.where(idle[step], last[step + 1], step)
    return total, product, last


@dataclass(frozen=True)
class Stream:
    """The terms of one kind of return, as `advantages` takes them: [T, B, N], or [T, B, 1] if it is a team's.

    A step is `idle` if the return goes on after it, but no move follows: the agent waits for its turn, or is dead and
    may yet be paid. No critic values such a state, so a move and the idle steps after it count as one step.
    """

    reward: np.ndarray
    value: np.ndarray
    next_value: np.ndarray
    discount: np.ndarray
    continues: np.ndarray
    moves: np.ndarray  # bool: whether a move is made at the step
    idle: np.ndarray  # bool

    @property
    def pending(self) -> np.ndarray:
        """bool: idle from here to the rollout's edge, so that what the step leads to is not known."""
        return np.logical_and.accumulate(self.idle[::-1])[::-1]

    def bridge_idle_steps(self) -> "Stream":
        """With no value where no move is made, and with each idle step leading to the value of the next."""
        value = np.where(self.moves, self.value, 0)
        following = np.concatenate([value[1:], np.zeros_like(value[:1])])
        return replace(self, value=value, next_value=self.next_value + np.where(self.idle, following, 0))

    def advantages(self, gae_lambda: float) -> np.ndarray:
        """A pending move has none, so that the moves before it bootstrap from its value."""
        if not self.idle.any():
            terms = self.reward, self.value, self.next_value, self.discount, self.continues
            return advantages(*terms, np.float32(gae_lambda))
        pending = self.pending
        reward, discount = np.where(pending, self.value, self.reward), np.where(pending, 0, self.discount)
        return advantages(reward, self.value, self.next_value, discount, self.continues, self._lambdas(gae_lambda))

    def split_at_edge(self, gae_lambda: float) -> tuple[np.ndarray, np.ndarray]:
        """Each step's λ-return in an endless rollout, as `known` + `carry` × that of the first step past the edge."""
        lambdas = self._lambdas(gae_lambda)
        returns = self.value + advantages(
            self.reward, self.value, self.next_value, self.discount, self.continues, lambdas
        )
        carry = (lambdas * self.discount * self.continues)[::-1].cumprod(0)[::-1]
        return returns - carry * np.where(self.idle[-1], 0, self.next_value[-1]), carry

    def _lambdas(self, gae_lambda: float) -> np.ndarray:
        return np.where(self.idle, np.float32(1), np.float32(gae_lambda))


def return_streams(
    rollout: Rollout, played: np.ndarray, settings: LearnerSettings, pays_dead: bool, usual_score: float = np.nan
) -> tuple[Stream, Stream]:
    """What the critic's two outputs estimate in the slots `played` (bool [T, B, N]): the return, and the score."""
    if settings.shared_return:
        own = shared_stream(rollout, played, settings.gamma, pays_dead)
    else:
        own = own_stream(rollout, settings.gamma, pays_dead)
    team = score_stream(rollout, played, usual_score)
    if rollout.takes_turns:
        team = team.bridge_idle_steps()
    if rollout.takes_turns or pays_dead:
        own = own.bridge_idle_steps()
    return own, team


def mix_streams(
    streams: tuple[Stream, Stream], settings: LearnerSettings, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The actor's advantages [T, B, N], which is `shape`, and the critic's targets [T, B, N, 2]."""
    own, team = (np.broadcast_to(stream.advantages(settings.gae_lambda), shape) for stream in streams)
    own_weight, team_weight = advantage_weights(settings)
    targets = np.stack([own + streams[0].value, team + streams[1].value], axis=-1)
    return own_weight * own + team_weight * team, targets


def value_offsets(rollout: Rollout, streams: tuple[Stream, Stream]) -> np.ndarray:
    """[T, B, N, 2]: what each agent adds to its targets, where the first stream is a shared return.

    A team's value is the mean of its agents' estimates. Were each held to the whole return, it would have to guess at
    what only the others see, and the mean of such guesses is biased. So an agent keeps most of its distance from the
    mean, and only the mean is corrected, as in a value decomposition.
    """
    offsets = np.zeros_like(rollout.values)
    offsets[..., 0] = _KEPT_OFFSET * (rollout.values[..., 0] - streams[0].value)
    return offsets


def advantage_weights(settings: LearnerSettings) -> np.ndarray:
    """[2]: of each stream in the actor's advantage."""
    return np.array([1 - settings.team_reward, settings.team_reward * settings.win_reward], np.float32)


def own_stream(rollout: Rollout, gamma: float, pays_dead: bool) -> Stream:
    """Each agent's own rewards. Its return ends with its life or, if the game `pays_dead`, with the episode or its
    next birth. A truncated agent's is bootstrapped.
    """
    waits, lives_on = rollout.waits, rollout.alive & ~rollout.terminated
    awaits_pay = ~(rollout.alive_after | rollout.done[..., None]) if pays_dead else np.zeros_like(waits)
    idle, next_value = waits | awaits_pay, rollout.next_values[..., 0]
    if idle.any():
        next_value = np.where(lives_on & ~waits, next_value, 0)
    return Stream(
        reward=rollout.reward,
        value=rollout.values[..., 0],
        next_value=next_value,
        discount=_discounts(gamma, idle, rollout.takes_turns) * (lives_on | awaits_pay),
        continues=~rollout.truncated | awaits_pay,
        moves=rollout.acting,
        idle=idle,
    )


def shared_stream(rollout: Rollout, played: np.ndarray, gamma: float, pays_dead: bool) -> Stream:
    """One return for all the agents in `played`, of the mean reward of those who are alive or are paid.

    It goes on for as long as any of them does. Its value is the mean of the movers' estimates.
    """
    living, movers = rollout.alive & played, rollout.acting & played
    survivors = living & ~rollout.terminated
    idle = _team_waits(rollout, survivors)
    valued = survivors & ~rollout.waits & ~idle[..., None]
    if pays_dead:
        idle = idle | ~((rollout.alive_after & played).any(-1) | rollout.done)
    return _of_a_team(
        reward=_mean_over(living | (played & (rollout.reward != 0)), rollout.reward),
        value=_mean_over(movers, rollout.values[..., 0]),
        next_value=_mean_over(valued, rollout.next_values[..., 0]),
        discount=_discounts(gamma, idle, rollout.takes_turns) * (survivors.any(-1) | idle),
        continues=(survivors & ~rollout.truncated).any(-1) | idle,
        moves=movers.any(-1),
        idle=idle,
    )


def score_stream(rollout: Rollout, played: np.ndarray, usual_score: float) -> Stream:
    """The team's score. It comes at the episode's end and is not discounted, so a decoy is credited with the win that
    its death bought.

    The team's value is the mean of its movers' estimates, so it rests on all that they see. With the whole team dead
    it is 0, a loss; should the team win after all, the trace still carries that back.

    If only other players' agents are left, nobody estimates it. The learner's last step then leads straight to the
    episode's score. Should that fall after the rollout, `usual_score`, which is the mean of `scores_after_death`,
    stands in for it, or else the last estimate.
    """
    living, movers = rollout.alive & played, rollout.acting & played
    valued = survivors = living & ~rollout.terminated
    idle = _team_waits(rollout, survivors)
    if rollout.takes_turns:
        valued = survivors & ~rollout.waits & ~idle[..., None]
    value, next_value = _mean_over(movers, rollout.values[..., 1]), _mean_over(valued, rollout.next_values[..., 1])
    going_on, continues = rollout.alive & ~rollout.terminated & ~rollout.truncated, ~rollout.done
    if (others := going_on & ~played).any():
        is_last = living.any(-1) & ~(going_on & played).any(-1) & others.any(-1) & continues
        final = _final_scores(rollout, usual_score)
        next_value = np.where(is_last, np.where(np.isnan(final), value, final), next_value)
        continues = continues & ~is_last
    return _of_a_team(
        reward=rollout.score * rollout.done,  # a game that is cut short is scored too
        value=value,
        next_value=next_value,
        discount=(~rollout.done).astype(np.float32),
        continues=continues,
        moves=team_sum(movers) > 0,
        idle=idle,
    )


def scores_after_death(rollout: Rollout, played: np.ndarray) -> np.ndarray:
    """[E]: the team's score in each episode that ended after the last of the agents in `played` had."""
    steps = rollout.done.nonzero()
    own = played[steps]
    return rollout.score[steps][own.any(-1) & ~(own & rollout.alive[steps]).any(-1)]


def _of_a_team(**terms: np.ndarray) -> Stream:
    """From arrays [T, B]."""
    return Stream(**{name: array[..., None] for name, array in terms.items()})


def _team_waits(rollout: Rollout, survivors: np.ndarray) -> np.ndarray:
    """bool [T, B]: after the step some of `survivors` wait for their turn, and none of them is to move."""
    if not rollout.takes_turns:
        return np.zeros_like(rollout.done)
    waits = rollout.waits
    return (survivors & waits).any(-1) & ~(survivors & ~waits & ~rollout.truncated).any(-1)


def _discounts(gamma: float, idle: np.ndarray, takes_turns: bool) -> np.ndarray:
    """In a turn-based game only one's own moves take time. In any other every step does, even for the dead."""
    return np.where(idle, np.float32(1), np.float32(gamma)) if takes_turns else np.full(idle.shape, gamma, np.float32)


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
