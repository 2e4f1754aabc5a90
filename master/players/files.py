"""Writing policies to a checkpoint file. docs/formats.md describes it, and master/runs/checkpoint.py reads it."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from fortattack.utils.files import atomic_write
from fortattack.utils.plugins import PluginError
from fortattack.utils.sources import digest_of
from master.config.trust import plugins_in
from master.players.encoding import encode

FORMAT, VERSION = "fortattack", 2
ANY_TEAM = "*"  # in place of a team's name


def save_checkpoint(
    path: Path,
    policies: dict[str, Any],
    settings: dict[str, Any],
    training: dict[str, Any],
    plugins: Mapping[str, str] | None = None,
    earlier_plugins: Sequence[str] = (),
) -> None:
    """`plugins` are digests that were taken when the code was imported. Any others are taken from the files now."""
    architectures = [policy["architecture"] for policy in policies.values()]
    for architecture in architectures:
        if architecture.get("made_with", ()) is None:
            cure = "give its constructor only numbers, text, lists and dicts"
            raise PluginError(f"{architecture['plugin']} could not be made again from a file: {cure}")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "policies": policies,
        "settings": _with_lists(settings),
        "training": training,
        "plugins": plugin_digests(settings, architectures) | dict(plugins or {}),
        "earlier_plugins": list(earlier_plugins),
    }
    save_tensors(encode(content), path)


def plugin_digests(settings: Mapping[str, Any], architectures: Iterable[Mapping[str, Any]] = ()) -> dict[str, str]:
    """By name, the digest of the game and of each plug-in that these use, where it has a file of source."""
    names = [settings.get("env_name"), *plugins_in(settings), *(each.get("plugin") for each in architectures)]
    return {name: digest for name in filter(None, names) if (digest := digest_of(name))}


def _with_lists(value: Any) -> Any:
    """Settings are stored as params.json has them, with no tuples."""
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value


def save_tensors(content: dict[str, Any], path: Path, **options: Any) -> None:
    """`torch.save`, atomically. It goes by way of memory, as torch can turn a full disk into a RuntimeError."""
    torch.save(content, buffer := io.BytesIO(), **options)
    with atomic_write(path) as draft:
        draft.write_bytes(buffer.getbuffer())
