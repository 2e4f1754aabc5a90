"""An episode as the page holds it: whole numbers, only as fine as the page shows them. `episode.js` reads it."""

import base64
import math
import zlib
from typing import Any

import msgspec
import numpy as np

from eval.page.kills import kills
from eval.replays.replay import Replay
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, HEADING, X, Y
from fortattack.utils.settings import check_count

_MOST_LISTED = 8  # of the others in a row of attention, so that a page grows with the agents and not with their pairs
_POSE_UNITS = 2000  # to a radian, and to half the field's longer side


def episode_data(replay: Replay, label: str, agent: int | None) -> dict[str, Any]:
    """Plain values for JSON. `agent` is chosen at first."""
    alive = replay.states[..., ALIVE] != 0
    agents = range(alive.shape[1])
    reach = max(replay.rules.half_width, replay.rules.half_height)
    units = np.array([reach, reach, 1]) / _POSE_UNITS
    poses = np.stack([replay.states[..., X], replay.states[..., Y], replay.states[..., HEADING] % math.tau], axis=-1)
    arrays = {
        "alive": alive.astype(np.uint8),
        "poses": _whole(poses / units, np.int16),
        "actions": (replay.actions * alive[:-1]).astype(np.uint8),
        **_decisions(replay, alive[:-1]),
        **_attention(replay, alive[:-1]),
    }
    estimates = np.zeros((len(agents), 2), bool) if replay.values is None else np.isfinite(replay.values).any(axis=0)
    attends = [replay.attends(each) for each in agents]
    if agent is None:  # the longest-lived of those with the most to show
        agent = max(agents, key=lambda each: (attends[each], estimates[each, 0], alive[:, each].sum()))
    return {
        "label": str(label),
        "outcome": int(replay.outcome),
        "guards": int(replay.num_guards),
        "players": replay.players,
        "standIns": replay.stand_ins,
        "rules": msgspec.to_builtins(replay.rules),
        "sight": msgspec.to_builtins(replay.sight),
        "chosen": check_count("agent", agent, least=0, most=agents[-1]),
        "attends": attends,
        "estimates": estimates.tolist(),
        "kills": kills(replay),
        "poseUnits": units.tolist(),
        "arrays": {name: _packed(array) for name, array in arrays.items()},
    }


def _decisions(replay: Replay, acting: np.ndarray) -> dict[str, np.ndarray]:
    """What the dead would have done or seen is left as zeros, which take no room."""
    arrays = {}
    if replay.probs is not None:
        arrays["probs"] = _shares(replay.probs * acting[..., None])
    if replay.values is not None:
        arrays["values"] = _whole(100 * replay.values * acting[..., None], np.int32)
    if replay.visible is not None:
        arrays["hidden"] = np.packbits(~replay.visible & acting[..., None], axis=-1, bitorder="little")
    return arrays


def _attention(replay: Replay, acting: np.ndarray) -> dict[str, np.ndarray]:
    arrays = {}
    for team, rows in zip((GUARDS, ATTACKERS), np.split(acting, [replay.num_guards], axis=1), strict=True):
        for side, weights in vars(replay.attention[team]).items() if team in replay.attention else ():
            if weights.size:
                listed = [_listed(step * living[:, None]) for step, living in zip(weights, rows, strict=True)]
                arrays[f"{team}.{side}.whom"], arrays[f"{team}.{side}"] = map(np.stack, zip(*listed, strict=True))
    return arrays


def _listed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[rounds, heads, N, M] -> whom to list [rounds, N, K], and their shares and then the rest's [rounds, H, N, K + 1].

    Those with the most weight in any head are listed. Where there are several heads, their mean comes first in H.
    """
    whom = np.sort(np.argsort(-weights.max(axis=1), axis=-1, kind="stable")[..., :_MOST_LISTED], axis=-1)
    if weights.shape[1] > 1:
        weights = np.concatenate([weights.mean(axis=1, keepdims=True), weights], axis=1)
    rest = weights.copy()
    np.put_along_axis(rest, whom[:, None], 0, axis=-1)
    shares = np.concatenate([np.take_along_axis(weights, whom[:, None], axis=-1), rest.sum(-1, keepdims=True)], axis=-1)
    return whom.astype(np.uint8), _shares(shares)


def _shares(weights: np.ndarray) -> np.ndarray:
    """0 for none at all, and otherwise 1 + the percentage: a little is not the same as nothing."""
    return _whole(100 * weights, np.uint8) + (weights > 0)


def _whole(numbers: np.ndarray, dtype: type[np.integer]) -> np.ndarray:
    limits = np.iinfo(dtype)
    return np.rint(np.nan_to_num(numbers.astype(float))).clip(limits.min, limits.max).astype(dtype)


def _packed(array: np.ndarray) -> dict[str, Any]:
    raw = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"type": array.dtype.name, "shape": array.shape, "bytes": base64.b64encode(zlib.compress(raw)).decode()}
