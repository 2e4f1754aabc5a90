"""Checkpoints in the original's layout, for other research code."""

from collections import OrderedDict
from pathlib import Path

import torch

from fortattack.game.rules import TEAMS
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from master.config.config import Config
from master.players.policy import NetworkPolicy
from master.runs.checkpoint import Checkpoint, refused_as_damaged, save_tensors
from master.runs.loading import checkpoint_of, load_policy


def export(player: str | Path, out: str | Path, attackers: str | Path | None = None) -> Path:
    """Write both teams of `player`, or its guards and other `attackers`. They must have the published network."""
    out, source = expanded(out), checkpoint_of(player)
    if out.exists():
        raise InputError(f"{out} exists, and a checkpoint is never overwritten: choose another --out")
    weights = [_weights(who, team) for who, team in zip((player, attackers or player), TEAMS, strict=True)]
    assert source  # a script has no weights
    settings = Checkpoint.load(source).settings
    with refused_as_damaged(source, "settings"):
        game = Config.of(**settings).game
    models = [weights[0]] * game.num_guards + [weights[1]] * game.num_attackers
    save_tensors({"models": models, "ob_rms": (None, None)}, out, _use_new_zipfile_serialization=False)  # as in 2020
    return out


def _weights(player: str | Path, team: str) -> OrderedDict[str, torch.Tensor]:
    policy = load_policy(player, team)
    if not isinstance(policy, NetworkPolicy) or policy.network.architecture["kind"] != "published":
        cure = "train with --preset paper" + ", or name others with --attackers" * (team == TEAMS[1])
        raise InputError(f"the {team} of {player} do not have the published network: {cure}")
    return OrderedDict(policy.state_dict()["weights"])
