"""A run's training curves under one set of names, whether this program or the original logged them."""

import functools
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eval.plots.curves import read_metrics
from fortattack.game.rules import ATTACKERS, GUARDS
from fortattack.utils.errors import InputError
from master.runs.migrate import migrate_metrics

Curves = dict[str, np.ndarray]  # each [updates], with NaN where it was not logged
_HEADER, _FOOTER = struct.Struct("<QI"), 4  # a record's length and that length's checksum; the record's own checksum


def read_history(run: Path) -> Curves:
    """The run's `metrics.jsonl`, or else what its TensorBoard logs hold. There is always an `update`.

    The original logged no returns, but each agent's reward over a rollout. A team's mean of those is `<team>/reward`.
    """
    curves = read_metrics(run) if (run / "metrics.jsonl").exists() else _from_events(run)
    if "update" not in curves or not np.isfinite(curves["update"]).any():
        raise InputError(f"{run} has logged no update, in metrics.jsonl or in TensorBoard files")
    return curves


def _from_events(run: Path) -> Curves:
    scalars = _read_scalars(run)
    updates = sorted({update for points in scalars.values() for update in points})
    curves = {tag: np.array([points.get(update, np.nan) for update in updates]) for tag, points in scalars.items()}
    if "env_steps" not in curves:  # which ours log, and the original's do not
        curves = _rename_original_tags(curves)
    return migrate_metrics([curves])[0] | {"update": np.array(updates, float)}


def _rename_original_tags(curves: Curves) -> Curves:
    """Give the original's curves our names. It does not record where the guards end, so they are the first half."""
    agents = {
        int(m[1]): curve for tag, curve in curves.items() if (m := re.fullmatch(r"agent(\d+)/training_reward", tag))
    }
    rewards = [agents[agent] for agent in sorted(agents)]
    guards = -(-len(rewards) // 2)
    teams = {GUARDS: rewards[:guards], ATTACKERS: rewards[guards:]}
    renamed = {f"{team}/reward": np.mean(own, axis=0) for team, own in teams.items() if own}
    return renamed | ({f"{GUARDS}/entropy": curves["all/dist_entropy"]} if "all/dist_entropy" in curves else {})


def _read_scalars(folder: Path) -> dict[str, dict[int, float]]:
    """Read every event file under `folder`, by tag and step. Names start with the time, so a later file prevails."""
    from google.protobuf.message import DecodeError  # slow to import
    from tensorboardX.proto.event_pb2 import Event

    scalars: dict[str, dict[int, float]] = {}
    for file in sorted(folder.rglob("events.out.tfevents.*"), key=lambda file: file.name):
        try:
            for event in map(Event.FromString, _records(file.read_bytes())):
                for value in event.summary.value:
                    if value.HasField("simple_value"):
                        scalars.setdefault(value.tag, {})[event.step] = value.simple_value
        except (DecodeError, ValueError):
            raise InputError(f"{file} is damaged, or no TensorBoard log: move it away") from None
    return scalars


def _records(content: bytes) -> Iterator[bytes]:
    """Split an event file into its records. A last one that is cut off, as a killed run leaves it, is left out."""
    at = 0
    while (start := at + _HEADER.size) <= len(content):
        length, checksum = _HEADER.unpack_from(content, at)
        if checksum != _checksum(length):
            raise ValueError("a record's length is damaged")
        if (at := start + length + _FOOTER) <= len(content):
            yield content[start : start + length]


@functools.lru_cache(maxsize=256)
def _checksum(length: int) -> int:
    from tensorboardX.record_writer import masked_crc32c

    return masked_crc32c(struct.pack("<Q", length))
