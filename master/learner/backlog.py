"""Moves whose outcome is not known when their rollout ends. A learner holds them over, and learns from each once.

That happens in two ways. An agent may be waiting for its turn, or it may be dead in a game that pays the dead.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from master.config.settings import LearnerSettings
from master.learner.returns import Stream, advantage_weights, mix_streams, value_offsets
from master.rollout.buffer import Rollout

Rows = dict[str, np.ndarray]  # a batch, as `Rollout.batch` makes it

# Moves that lead up to a wait share in what follows it. So each is held until its agent has made this many more,
# however short a rollout is.
_LOOKAHEAD = 4


@dataclass
class Backlog:
    """It belongs to the games in progress, and is saved and dropped with them."""

    rows: Rows = field(default_factory=dict)  # "weight" marks the moves that are held
    pays_dead: bool = False  # whether the game has been seen to. Until then, a return ends with its agent

    def notice_late_pay(self, rollout: Rollout, played: np.ndarray) -> None:
        self.pays_dead = self.pays_dead or bool(((rollout.reward != 0) & ~rollout.alive & played).any())

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "pays_dead": self.pays_dead}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows, self.pays_dead = dict(state["rows"]), bool(state["pays_dead"])


def select_moves(rows: Rows, moves: np.ndarray) -> Rows:
    """The rows that hold any of `moves`, which is shaped like their "weight", with weight on those alone."""
    kept = moves.any(axis=tuple(range(1, moves.ndim)))
    return {key: array[kept] for key, array in (rows | {"weight": moves.astype(np.float32)}).items()}


def join_rows(first: Rows, second: Rows) -> Rows:
    """With the keys of `first`. The second may be empty."""
    if not second or not len(second["weight"]):
        return first
    return {key: np.concatenate([array, second[key]]) for key, array in first.items()}


def settled_batch(
    backlog: Backlog,
    rollout: Rollout,
    played: np.ndarray,
    streams: tuple[Stream, Stream],
    settings: LearnerSettings,
    memory_size: int,
) -> Rows:
    """An actor-critic's batch, of the moves whose returns are known by now. The others go into the backlog.

    It has the keys of `Rollout.batch`, and "log_prob", "values", "advantage" and "targets". A held move's return is
    what is known of it, plus its "carry" times the return of the next rollout's first step.
    """
    moves, stored = rollout.acting & played, {"log_prob": rollout.log_prob, "values": rollout.values}
    advantage, targets = mix_streams(streams, settings, moves.shape)
    own_targets = targets + value_offsets(rollout, streams) if settings.shared_return else targets
    if not (rollout.takes_turns or backlog.rows or streams[0].idle[-1].any()):
        return rollout.batch(moves, memory_size, advantage=advantage, targets=own_targets, **stored)

    outlook, weights = _Outlook.of(streams, settings.gae_lambda, rollout), advantage_weights(settings)
    held = moves & outlook.is_unsettled(..., carry=np.ones(2), turns=0)
    batch = rollout.batch(moves & ~held, memory_size, advantage=advantage, targets=own_targets, **stored)
    still_held = rollout.batch(
        held,
        memory_size,
        advantage=advantage + (outlook.known - targets) @ weights,
        targets=outlook.known + (own_targets - targets),
        carry=outlook.carry,
        turns=outlook.turns,
        game=np.indices(moves.shape)[1],
        **stored,
    )
    if rows := backlog.rows:
        first_step = 0, rows["game"], np.arange(moves.shape[-1])
        is_held = rows["weight"] > 0
        stays = is_held & outlook.is_unsettled(first_step, rows["carry"], rows["turns"])
        later = rows["carry"] * np.where(stays[..., None], outlook.known[first_step], targets[first_step])
        rows = rows | {
            "advantage": rows["advantage"] + later @ weights,
            "targets": rows["targets"] + later,
            "carry": rows["carry"] * outlook.carry[first_step],
            "turns": rows["turns"] + outlook.turns[first_step],
        }
        batch = join_rows(batch, select_moves(rows, is_held & ~stays))
        still_held = join_rows(still_held, select_moves(rows, stays))
    backlog.rows = still_held if len(still_held["weight"]) else {}
    return batch


@dataclass(frozen=True)
class _Outlook:
    """How the returns from each step reach the rollout's edge. The last axis of 2 is over the streams."""

    known: np.ndarray  # [T, B, N, 2], as `Stream.split_at_edge` gives them
    carry: np.ndarray  # [T, B, N, 2]
    pending: np.ndarray  # bool [T, B, N, 2]
    turns: np.ndarray  # [T, B, N]: moves from this step on
    looks_ahead: np.ndarray  # bool [T, B, N]: whether `_LOOKAHEAD` applies

    @classmethod
    def of(cls, streams: tuple[Stream, Stream], gae_lambda: float, rollout: Rollout) -> "_Outlook":
        own, shape = streams[0], rollout.alive.shape

        def stacked(arrays: Any) -> np.ndarray:
            return np.stack([np.broadcast_to(array, shape) for array in arrays], axis=-1)

        known, carry = zip(*(stream.split_at_edge(gae_lambda) for stream in streams), strict=True)
        return cls(
            known=stacked(known),
            carry=stacked(carry),
            pending=stacked(stream.pending for stream in streams),
            turns=np.broadcast_to(own.moves[::-1].cumsum(0)[::-1], shape),
            looks_ahead=np.broadcast_to(own.idle[-1] | rollout.takes_turns, shape),
        )

    def is_unsettled(self, at: Any, carry: np.ndarray, turns: np.ndarray | int) -> np.ndarray:
        """Of moves whose returns take up those of the steps `at` by `carry` [..., 2], after `turns` moves."""
        is_pending = (self.pending[at] & (carry > 0)).any(-1)
        reaches_edge = carry[..., 0] * self.carry[at][..., 0] > 0
        return is_pending | (reaches_edge & self.looks_ahead[at] & (turns + self.turns[at] <= _LOOKAHEAD))
