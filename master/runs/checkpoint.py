"""Checkpoint files, ours and the original's. docs/formats.md describes them."""

import copy
import functools
import hashlib
import json
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import torch

from fortattack.game.rules import ATTACKERS, GUARDS
from fortattack.utils.errors import InputError, is_gpu_full
from fortattack.utils.plugins import PluginError, raised_inside
from fortattack.utils.settings import check_count
from fortattack.utils.sources import pin_all
from master.cluster import reads_disk
from master.config.resolve import merge_settings
from master.players.encoding import decode
from master.players.files import ANY_TEAM, FORMAT, VERSION, save_checkpoint
from master.players.policy import NetworkPolicy
from master.runs.migrate import migrate_policy, migrate_weights
from models.build import count_weights, read_architecture

_OLD_TORCH = pickle.dumps(torch.serialization.MAGIC_NUMBER, 2)  # how torch began its files before they were archives


@dataclass(frozen=True)
class Checkpoint:
    policies: dict[str, dict[str, Any]]  # by team, from NetworkPolicy.state_dict
    settings: dict[str, Any] = field(default_factory=dict)  # for Config.of
    training: dict[str, Any] = field(default_factory=dict)  # what resuming needs besides, if it was kept
    plugins: dict[str, str] = field(default_factory=dict)  # the digest of each one's source, by its name
    earlier_plugins: list[str] = field(default_factory=list)  # as pinned names: other versions that it trained with
    card: dict[str, Any] = field(default_factory=dict)  # of an exported player: where it came from

    def save(self, path: Path, replace: bool = False) -> None:
        if path.exists() and not replace:
            raise InputError(f"{path} exists, and a checkpoint is never overwritten")
        save_checkpoint(path, self.policies, self.settings, self.training, self.plugins, self.earlier_plugins)

    def policy_of(self, team: str) -> dict[str, Any] | None:
        return self.policies.get(team, self.policies.get(ANY_TEAM))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        return cls._parse(path)._with_pinned_plugins()

    @classmethod
    def _parse(cls, path: Path) -> "Checkpoint":
        content = _read(path)
        if isinstance(content, dict) and content.get("format") == FORMAT:
            version, parts = content.get("version"), [content.get(key) for key in ("policies", "settings", "training")]
            if isinstance(version, int) and version > VERSION:
                raise InputError(f"{path} has format version {version}, newer than {VERSION}: upgrade fortattack")
            if version in (1, 2, VERSION) and all(isinstance(part, dict) for part in parts):
                with refused_as_damaged(path, "contents"):
                    policies, settings, training = (
                        decode(parts) if version == VERSION else migrate_weights(decode(parts), version)
                    )
                    plugins = msgspec.convert(content.get("plugins", {}), dict[str, str])
                    earlier = msgspec.convert(content.get("earlier_plugins", []), list[str])
                    card = msgspec.convert(decode(content.get("card", {})), dict[str, Any])
                    checkpoint = cls(policies, settings, training, plugins, earlier, card)
                    if version < VERSION:
                        checkpoint._migrate_policies()
                    for policy in checkpoint._all_policies():
                        _check_size(policy)
                    return checkpoint
        elif isinstance(content, dict) and isinstance(content.get("models"), list) and len(content["models"]) > 1:
            return cls._from_original(content["models"])
        raise InputError(f"{path} is a torch file, but not a FortAttack checkpoint")

    def _migrate_policies(self) -> None:
        tables = self.settings.get("teams", {})
        settings = {id(policy): self.settings | tables.get(team, {}) for team, policy in self.policies.items()}
        for policy in {id(policy): policy for policy in self._all_policies()}.values():  # teams may share one
            policy |= migrate_policy(policy, settings.get(id(policy), {}))

    def _all_policies(self) -> Iterator[dict[str, Any]]:
        """Those of the teams, the exploiters and the pools. A plug-in's own state is not looked into."""
        league = {key: part for key, part in self.training.get("matchmaker", {}).items() if key != "plugin"}
        return _find_policies([self.policies, self.training.get("other_policies"), league])

    def _with_pinned_plugins(self) -> "Checkpoint":
        """Pin the name of each plug-in that has moved or changed, so that no namesake is taken for it."""
        for architecture in (policy["architecture"] for policy in self._all_policies()):
            if architecture["plugin"]:
                architecture["plugin"] = pin_all(architecture["plugin"], self.plugins)
        if "plugin_name" in (matchmaker := self.training.get("matchmaker", {})):
            matchmaker["plugin_name"] = pin_all(matchmaker["plugin_name"], self.plugins)
        return replace(self, settings=pin_all(self.settings, self.plugins))

    @classmethod
    def _from_original(cls, models: list[Any]) -> "Checkpoint":
        """It has a state dict for each agent, and does not say where the guards end."""
        ends = {GUARDS: models[0], ATTACKERS: models[-1]}
        published = {"architecture": {"kind": "published"}}
        policies = {team: migrate_policy(published | {"weights": weights}, {}) for team, weights in ends.items()}
        return cls(policies, {"preset": "paper", "num_agents": len(models)})


def stored_settings(path: Path) -> dict[str, Any]:
    return stored_header(path).settings


@reads_disk
def stored_header(path: Path) -> Checkpoint:
    """A checkpoint's settings and plug-ins alone, with the game of the stage that it was saved in and no later stage.

    They are cached, as reading them takes reading all its weights.
    """
    _checked_head(path)
    with path.open("rb") as file:
        return copy.deepcopy(_header_in(path, hashlib.file_digest(file, "sha256").digest()))._with_pinned_plugins()


@functools.lru_cache(maxsize=64)
def _header_in(path: Path, _digest: bytes) -> Checkpoint:
    checkpoint = Checkpoint._parse(path)
    with refused_as_damaged(path, "stage"):
        settings = checkpoint.settings
        if place := checkpoint.training.get("stage"):
            reached = settings["stages"][: place["index"] + 1]
            settings = merge_settings(settings, place["game"]) | {"stages": reached}
    return replace(checkpoint, policies={}, settings=settings, training={})


def restore_policy(checkpoint: Checkpoint, team: str, source: object, device: Any = "cpu") -> NetworkPolicy:
    """A team's policy. `source` names the checkpoint in errors."""
    if (state := checkpoint.policy_of(team)) is None:
        raise InputError(f"{source} holds no {team}, only {', '.join(map(str, checkpoint.policies)) or 'nothing'}")
    with refused_as_damaged(source, team):
        policy = NetworkPolicy.from_state_dict(state, device)
    if not all(tensor.isfinite().all() for tensor in (*policy.network.state_dict().values(), *policy.scale.buffers())):
        raise InputError(f"{source} is damaged: its {team} have weights that are not finite")
    return policy


@contextmanager
def refused_as_damaged(source: object, part: str) -> Iterator[None]:
    """Blame the checkpoint for whatever goes wrong while a part of it is read."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, PluginError) or raised_inside(error) or is_gpu_full(error):
            raise
        detail = f" ({error})" if isinstance(error, InputError) else ""
        raise InputError(f"{source} is damaged or foreign: its {part} cannot be read{detail}; use another") from None


def update_of(path: Path) -> int | None:
    """N, for a file named ep<N>.pt."""
    match = re.fullmatch(r"ep(0|[1-9][0-9]*)\.pt", path.name)
    return int(match[1]) if match else None


def _cure_for_damage(path: Path) -> str:
    """Names the run's checkpoint before this one, if there is one."""
    updates = (update_of(file) for file in path.parent.glob("ep*.pt"))
    earlier = [update for update in updates if update is not None and update < (update_of(path) or 0)]
    if not earlier:
        return ": copy it again from its source"
    return f": delete it, or name the one before it with --ckpt {max(earlier)} or as {path.parent}@{max(earlier)}"


def _checked_head(path: Path) -> bytes:
    """A file's first bytes, if they may be a checkpoint's."""
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(f"cannot read the checkpoint {path}: {error.strerror}") from None
    if not head:
        raise InputError(f"{path} is empty{_cure_for_damage(path)}")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer: fetch the checkpoint with git lfs pull")
    if not head.startswith((b"PK", b"\x80")):
        raise InputError(f"{path} is not a checkpoint")
    return head


@reads_disk
def _read(path: Path) -> Any:
    head = _checked_head(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch has no one error for a file that it cannot parse
        if not ("GLOBAL" in str(error) or _is_foreign(path, head)):
            raise InputError(f"{path} is cut off or damaged{_cure_for_damage(path)}") from None
        why = ", which holds code or objects and so is not loaded" if "GLOBAL" in str(error) else ""
        raise InputError(f"{path} is another program's file{why}: name a checkpoint of fortattack train") from None


def _is_foreign(path: Path, head: bytes) -> bool:
    """Whether a file that torch refused is a whole archive, or a pickle that torch did not write. Nothing is run."""
    if not head.startswith(b"PK"):
        return not (head.startswith(_OLD_TORCH) or _OLD_TORCH.startswith(head))
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # nor has zipfile
        return False


def _find_policies(state: Any) -> Iterator[dict[str, Any]]:
    """The state of each policy, however deep in `state` it is."""
    if isinstance(state, dict) and isinstance(state.get("architecture"), dict):
        yield state
    elif isinstance(state, dict | list | tuple):
        for item in state.values() if isinstance(state, dict) else state:
            yield from _find_policies(item)


def _check_size(policy: dict[str, Any]) -> None:
    """A network is built before its weights are loaded, so it must not be far larger than they are."""
    architecture, weights = read_architecture(policy["architecture"]), policy["weights"]
    if architecture.plugin:
        return
    agents = sum(check_count("agents", group.agents) for group in architecture.groups) or architecture.agents
    sets = agents if architecture.unshared else len(architecture.groups)
    layers = max(sets, 1) * max(check_count("rounds", architecture.rounds, least=0), 1)
    stored = {
        storage.data_ptr(): storage.nbytes() for storage in (tensor.untyped_storage() for tensor in weights.values())
    }
    if layers > len(weights) or _weights_in(json.dumps(policy["architecture"])) > sum(stored.values()):
        raise InputError("an architecture is larger than its weights")


@functools.lru_cache(maxsize=64)
def _weights_in(architecture: str) -> int:
    """A league's snapshots and a run's checkpoints share an architecture, so each one is measured once."""
    return count_weights(read_architecture(json.loads(architecture)))
