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
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fortattack.game.rules import ATTACKERS, GUARDS
from fortattack.utils.errors import InputError, is_gpu_full
from fortattack.utils.plugins import PluginError, raised_inside
from fortattack.utils.settings import check_count
from master.cluster import reads_disk
from master.config.settings import LearnerSettings
from master.players.files import ANY_TEAM, FORMAT, VERSION, save_checkpoint, source_hashes
from master.players.policy import NetworkPolicy
from models.build import count_weights
from models.kinds import current_name

_OLD_TORCH = pickle.dumps(torch.serialization.MAGIC_NUMBER, 2)  # how torch began its files before they were archives
_ARRAY = "numpy"  # marks a tensor that stands for an array, which weights_only would refuse
_PLAIN = type(None), bool, int, float, complex, str, bytes, torch.device, torch.dtype


@dataclass(frozen=True)
class Checkpoint:
    policies: dict[str, dict[str, Any]]  # by team, from NetworkPolicy.state_dict
    settings: dict[str, Any] = field(default_factory=dict)  # for Config.of
    training: dict[str, Any] = field(default_factory=dict)  # what resuming needs besides, if it was kept
    plugins: dict[str, str] = field(default_factory=dict)  # a hash of each one's source, by its name

    def save(self, path: Path, replace: bool = False) -> None:
        if path.exists() and not replace:
            raise InputError(f"{path} exists, and a checkpoint is never overwritten")
        parts = {"policies": self.policies, "settings": self.settings, "training": self.training}
        save_checkpoint(path, **_encoded(parts, {}))

    def policy_of(self, team: str) -> dict[str, Any] | None:
        return self.policies.get(team, self.policies.get(ANY_TEAM))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        content = _read(path)
        if isinstance(content, dict) and content.get("format") == FORMAT:
            version, parts = content.get("version"), [content.get(key) for key in ("policies", "settings", "training")]
            if isinstance(version, int) and version > VERSION:
                raise InputError(f"{path} has format version {version}, newer than {VERSION}: upgrade fortattack")
            if version in (1, VERSION) and all(isinstance(part, dict) for part in parts):
                with refused_as_damaged(path, "contents"):
                    policies, training = (
                        _decoded(content["policies"]),
                        _migrated(_decoded(content["training"]), version),
                    )
                    checkpoint = cls(policies, content["settings"], training, content.get("plugins", {}))
                    checkpoint._infer_trained_values()
                    checkpoint._note_changed_sources()
                    return checkpoint
        elif isinstance(content, dict) and isinstance(content.get("models"), list) and len(content["models"]) > 1:
            return cls._from_original(content["models"])
        raise InputError(f"{path} is a torch file, but not a FortAttack checkpoint")

    def _infer_trained_values(self) -> None:
        """Older checkpoints do not say which of a policy's values were trained, but their settings tell."""
        for team, policy in self.policies.items():
            if "trained_values" not in policy and "team_reward" in self.settings and not policy.get("greedy"):
                own = self.settings | self.settings.get("teams", {}).get(team, {})
                learner = LearnerSettings(
                    **{name: own[name] for name in ("team_reward", "value_loss_coef") if name in own}
                )
                policy["trained_values"] = list(learner.trained_values)

    def _note_changed_sources(self) -> None:
        for name, now in source_hashes(self.policies, self.settings).items() if self.plugins else ():
            if self.plugins.get(name) not in (None, now):
                warnings.warn(f"the source of {name} has changed since it was saved with a checkpoint", stacklevel=1)

    @classmethod
    def _from_original(cls, models: list[Any]) -> "Checkpoint":
        """It has a state dict for each agent, and does not say where the guards end."""
        ends = {GUARDS: models[0], ATTACKERS: models[-1]}
        policies = {team: {"architecture": {"kind": "published"}, "weights": weights} for team, weights in ends.items()}
        return cls(policies, {"preset": "paper", "num_agents": len(models)})


@reads_disk
def stored_settings(path: Path) -> dict[str, Any]:
    """A command asks for a player's several times, and they cannot be read without its weights and its league's."""
    _checked_head(path)
    with path.open("rb") as file:
        return copy.deepcopy(_settings_in(path, hashlib.file_digest(file, "sha256").digest()))


@functools.lru_cache(maxsize=64)
def _settings_in(path: Path, _digest: bytes) -> dict[str, Any]:
    return Checkpoint.load(path).settings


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


def _migrated(training: dict[str, Any], version: int) -> dict[str, Any]:
    """Version 2 renamed some weights. A network takes either name, but DQN's target is compared by them first."""
    for learner in training.get("learners", {}).values() if version == 1 else ():
        if "target" in learner:
            learner["target"] = {current_name(name): weight for name, weight in learner["target"].items()}
    return training


def _checked_head(path: Path) -> bytes:
    """A file's first bytes, if they may be a checkpoint's."""
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(f"cannot read the checkpoint {path}: {error.strerror}") from None
    if not head:
        raise InputError(f"{path} is empty")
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
            raise InputError(f"{path} is cut off or damaged") from None
        why = ", which holds code or objects and so is not loaded" * ("GLOBAL" in str(error))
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


def _encoded(value: Any, copies: dict[int, torch.Tensor]) -> Any:
    """A tensor that appears twice is copied once, and so stored once."""
    if isinstance(value, dict):
        return {_plain(key): _encoded(item, copies) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encoded(item, copies) for item in value]
    if isinstance(value, np.ndarray):
        return {_ARRAY: torch.from_numpy(value.copy())}
    if isinstance(value, torch.Tensor):
        return copies.setdefault(id(value), value.detach().to("cpu", copy=True))
    return _plain(value)


def _plain(value: Any) -> Any:
    """Refuse what `weights_only` would not load: one such object in a plug-in's state would lose the whole file."""
    if type(value) in (tuple, set):
        return type(value)(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) not in _PLAIN:
        cure = "a state_dict may hold only numbers, text, lists, dicts, arrays and tensors"
        raise PluginError(f"a checkpoint cannot keep a {type(value).__name__}, such as {value!r:.60}: {cure}")
    return value


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        if isinstance(value.get(_ARRAY), torch.Tensor):
            return value[_ARRAY].numpy()
        if "architecture" in value and "plugin" not in value["architecture"]:
            _check_size(value["architecture"], value["weights"])
        return {key: _decoded(item) for key, item in value.items()}
    return [_decoded(item) for item in value] if isinstance(value, list) else value


def _check_size(architecture: dict[str, Any], weights: dict[str, torch.Tensor]) -> None:
    """A network is built before its weights are loaded, so it must not be far larger than they are."""
    groups = architecture.get("groups", [architecture])
    agents, rounds = sum(check_count("agents", g.get("agents", 1)) for g in groups), architecture.get("rounds", 1)
    is_unshared = architecture.get("unshared") or architecture["kind"] == "unshared"
    layers = (agents if is_unshared else len(groups)) * max(check_count("rounds", rounds, least=0), 1)
    stored = {
        storage.data_ptr(): storage.nbytes() for storage in (tensor.untyped_storage() for tensor in weights.values())
    }
    if layers > len(weights) or _weights_in(json.dumps(architecture)) > sum(stored.values()):
        raise InputError("an architecture is larger than its weights")


@functools.lru_cache(maxsize=64)
def _weights_in(architecture: str) -> int:
    """A league's snapshots and a run's checkpoints share an architecture, so each one is measured once."""
    return count_weights(json.loads(architecture))
