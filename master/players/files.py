"""Writing policies to a checkpoint file. docs/formats.md describes it, and master/runs/checkpoint.py reads it."""

import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from fortattack.utils.files import atomic_write
from fortattack.utils.plugins import PluginError
from fortattack.utils.sources import digest_of, is_plugin, unpinned
from master.config.trust import plugins_in
from master.players.encoding import encode

FORMAT, VERSION = "fortattack", 3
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
        if architecture["made_with"] == []:
            cure = "give its constructor only numbers, text, lists and dicts"
            raise PluginError(f"{architecture['plugin']} could not be made again from a file: {cure}")
    content = {
        "format": FORMAT,
        "version": VERSION,
        "policies": policies,
        "settings": _with_lists(settings),
        "training": training,
        "plugins": plugin_digests(settings, [each.get("plugin") for each in architectures]) | dict(plugins or {}),
        "earlier_plugins": list(earlier_plugins),
    }
    save_tensors(encode(content), path)


def save_player(
    path: Path, policies: dict[str, Any], game: dict[str, Any], plugins: Mapping[str, str], card: dict[str, Any]
) -> None:
    """A checkpoint with only weights and a `card`. Its digests are those of the training, and not of today's files."""
    content = {"policies": policies, "settings": _with_lists(game), "training": {}, "plugins": dict(plugins)}
    save_tensors(encode({"format": FORMAT, "version": VERSION, **content, "card": _with_lists(card)}), path)


def plugin_digests(settings: Mapping[str, Any], others: Iterable[str | None] = ()) -> dict[str, str]:
    """By name, the digest of the game, of each plug-in in `settings` and of `others`, where it has a file of source."""
    scenarios = [value for value in settings.get("env_args", {}).values() if is_plugin(value) and ".py:" in value]
    names = [settings.get("env_name"), *scenarios, *plugins_in(settings), *others]
    return {unpinned(name): digest for name in filter(None, names) if (digest := digest_of(name))}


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
