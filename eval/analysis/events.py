"""Reads the scalars in TensorBoard's event files, which are all the curves that the original's runs have."""

import functools
import struct
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from fortattack.utils.errors import InputError

_HEADER, _FOOTER = struct.Struct("<QI"), 4  # a record's length and that length's checksum; the record's own checksum


def read_scalars(folder: Path) -> dict[str, dict[int, float]]:
    """By tag and step, from every event file under `folder`. Names start with the time, so a later file prevails."""
    scalars: dict[str, dict[int, float]] = {}
    for file in sorted(folder.rglob("events.out.tfevents.*"), key=lambda file: file.name):
        try:
            for event in map(Event.FromString, _records(file.read_bytes())):
                for value in event.summary.value:
                    if value.HasField("simple_value"):
                        scalars.setdefault(value.tag, {})[event.step] = value.simple_value
        except DecodeError:
            raise InputError(f"{file} is damaged, or no TensorBoard log: move it away") from None
    return scalars


def _records(content: bytes) -> Iterator[bytes]:
    """A last record that is cut off, as a killed run leaves it, is left out."""
    at = 0
    while (start := at + _HEADER.size) <= len(content):
        length, checksum = _HEADER.unpack_from(content, at)
        if checksum != _checksum(length):
            raise DecodeError
        if (at := start + length + _FOOTER) <= len(content):
            yield content[start : start + length]


@functools.lru_cache(maxsize=256)
def _checksum(length: int) -> int:
    return masked_crc32c(struct.pack("<Q", length))
