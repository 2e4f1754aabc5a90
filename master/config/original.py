"""The original program's `params.json`, as settings."""

from pathlib import PurePosixPath
from typing import Any

# These were derived, never read, wrong, or about one launch.
_IGNORED = {
    *("cuda", "num_updates", "clipped_value_loss", "num_agents", "eval_interval", "num_eval_episodes"),
    *("masking", "mask_dist", "dropout_masking", "entity_mp", "identity_size", "arena_size", "dist_threshold"),
    *("save_dir", "log_dir", "load_dir", "ckpt", "continue_training", "test"),
    *("render", "record", "record_video", "video_format", "out_file"),
}
_ENSEMBLE = {"attacker_load_dir", "attacker_ckpts", "pretrained_guard"}
_START = {"guard_load_dir", "guard_ckpt"}


def is_original(params: dict[str, Any]) -> bool:
    return {"num_updates", "num_processes"} <= params.keys()


def translate_original(params: dict[str, Any]) -> dict[str, Any]:
    """Settings for a new run that does what that one really did: 5 against 5, with the published network."""
    unused = set(_IGNORED)
    if not params.get("train_guards_only"):
        unused |= _ENSEMBLE | _START
    elif not params.get("pretrained_guard"):
        unused |= _START
    settings = {name: value for name, value in params.items() if name not in unused}
    for name in settings.keys() & {"guard_load_dir", "attacker_load_dir"}:
        if str(settings[name]).endswith(".pt"):  # the original had added the checkpoint's name
            settings[name] = f"{PurePosixPath(settings[name]).parent}/"
    return {"preset": "paper"} | settings
