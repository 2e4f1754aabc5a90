"""Players as files for other programs: a team in ONNX, or a checkpoint in the original's layout."""

from collections import OrderedDict
from pathlib import Path

import torch

from fortattack.game.rules import TEAMS
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
from fortattack.utils.settings import group_of
from master.config.config import Config
from master.players.files import save_tensors
from master.players.graph import PolicyGraph
from master.players.policy import NetworkPolicy
from master.players.roster import place_of
from master.runs.checkpoint import Checkpoint, refused_as_damaged, stored_settings
from master.runs.loading import checkpoint_of, load_player, load_policy, slots_in, split_temperature, trained_game


def export_onnx(player: str | Path, out: str | Path, team: str | None = None, *, overwrite: bool = False) -> list[str]:
    """Write a team's network, which need not be named if `player` has only one. Returns lines that describe it."""
    out, source = expanded(out), checkpoint_of(player, team or "")
    outputs = Outputs(overwrite=overwrite)
    outputs.check(out)
    teams = [team] if team else list(Checkpoint.load(source).policies) if source else [""]
    if len(teams) != 1:
        raise InputError(f"{player} has the teams {', '.join(teams)}: name one with --team")
    loaded = load_player(player, teams[0]) if source else None
    if not (source and loaded and isinstance(loaded.policy, NetworkPolicy)):
        raise InputError(f"{loaded.name if loaded else player} is a script, which has no network: choose a checkpoint")
    try:
        from master.runs.onnx_file import onnx_model, signature
    except ModuleNotFoundError as error:
        raise InputError(f"an ONNX file needs {error.name}: pip install onnx onnxscript onnxruntime") from None
    with refused_as_damaged(source, "settings"):
        sight = group_of(Sight, trained_game(player, teams[0]))
        slots = slots_in(stored_settings(source), teams[0])
    model = onnx_model(PolicyGraph(loaded.policy, sight.mask_names), player)
    outputs.write_bytes(out, model.SerializeToString())
    return signature(model) + [
        f"It trained beside {name} {place_of(slot)}, which is left out." for slot, name in slots.items()
    ]


def is_for_the_original(player: str | Path) -> bool:
    """Whether it has the published network and no temperature, which the original program's layout can then hold."""
    source = checkpoint_of(player)
    if source is None or split_temperature(player)[1] is not None or (checkpoint := Checkpoint.load(source)).card:
        return False
    return all(policy["architecture"]["published"] for policy in checkpoint.policies.values())


def export(
    player: str | Path, out: str | Path, attackers: str | Path | None = None, *, overwrite: bool = False
) -> Path:
    """Write both teams of `player`, or its guards and other `attackers`. They must have the published network."""
    out, source = expanded(out), checkpoint_of(player)
    outputs = Outputs(overwrite=overwrite)
    outputs.check(out)
    weights = [_weights(who, team) for who, team in zip((player, attackers or player), TEAMS, strict=True)]
    assert source  # a script has no weights
    settings = stored_settings(source)
    with refused_as_damaged(source, "settings"):
        game = Config.of(**settings).game
    models = [weights[0]] * game.num_guards + [weights[1]] * game.num_attackers
    with outputs.write(out) as draft:  # in the format that torch had in 2020
        save_tensors({"models": models, "ob_rms": (None, None)}, draft, _use_new_zipfile_serialization=False)
    return out


def _weights(player: str | Path, team: str) -> OrderedDict[str, torch.Tensor]:
    policy = load_policy(player, team)
    if not isinstance(policy, NetworkPolicy) or not policy.network.architecture.published:
        cure = "name one team with --team, or train with --preset paper" + ", or name others with --attackers" * (
            team == TEAMS[1]
        )
        raise InputError(f"the {team} of {player} do not have the published network: {cure}")
    if policy.network.mirror:
        raise InputError(f"the {team} of {player} play in a mirror, which the original cannot: write FILE.onnx")
    if policy.temperature != 1:
        raise InputError(f"the {team} of {player} have a temperature, which the original has not: drop it")
    return OrderedDict(policy.state_dict()["weights"])
