"""Writing policies to a checkpoint file. docs/formats.md describes it, and master/runs/checkpoint.py reads it."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from fortattack.utils.files import atomic_write
from fortattack.utils.plugins import PluginError, find, is_here, source_hash
from master.config.trust import plugins_in
from models.network import Network

FORMAT, VERSION = "fortattack", 2
ANY_TEAM = "*"  # in place of a team's name


def save_checkpoint(path: Path, policies: dict[str, Any], settings: dict[str, Any], training: dict[str, Any]) -> None:
    """Each part holds only tensors and plain values."""
    for architecture in (policy["architecture"] for policy in policies.values()):
        if architecture.get("made_with", ()) is None:
            cure = "give its constructor only numbers, text, lists and dicts"
            raise PluginError(f"{architecture['plugin']} could not be made again from a file: {cure}")
    parts = {"policies": policies, "settings": settings, "training": training}
    save_tensors({"format": FORMAT, "version": VERSION, **parts, "plugins": source_hashes(policies, settings)}, path)


def source_hashes(policies: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, str]:
    """By name, for the plug-ins that a checkpoint names, as far as their code is in this process."""
    names = [*plugins_in(settings), *(each["architecture"].get("plugin") for each in policies.values())]
    return {name: source_hash(find(name, Network)) for name in filter(None, names) if is_here(name, Network)}


def save_tensors(content: dict[str, Any], path: Path, **options: Any) -> None:
    """`torch.save`, atomically. It goes by way of memory, as torch can turn a full disk into a RuntimeError."""
    torch.save(content, buffer := io.BytesIO(), **options)
    with atomic_write(path) as draft:
        draft.write_bytes(buffer.getbuffer())
