"""What B-ACE, an air combat game, needs beyond the Godot RL protocol."""

import warnings
from typing import Any

from gymnasium import spaces

from fortattack.adapters.godot.settings import GodotSettings
from fortattack.utils.errors import InputError


def seed_words(settings: GodotSettings, seed: int) -> list[str]:
    """It seeds itself from its command line, before it has read the config message."""
    return [f"--seed={seed}"] if settings.b_ace and "seed" not in settings.env_config else []


def config_message(settings: GodotSettings, seed: int) -> dict[str, Any]:
    """Its own default is a script for the blue team too, which takes no notice of our actions."""
    if not isinstance(blue := settings.agents_config.get("blue_agents", {}), dict):
        raise InputError(f"blue_agents in agents_config cannot be {blue!r}: expected a table")
    if (behavior := blue.get("base_behavior", "external")) != "external":
        warnings.warn(f"B-ACE ignores all actions while blue's base_behavior is {behavior}: remove it", stacklevel=1)
    agents = settings.agents_config | {"blue_agents": blue | {"base_behavior": behavior}}
    return {"type": "config", "env_config": {"seed": seed} | settings.env_config, "agents_config": agents}


def mend_actions(actions: spaces.Dict) -> None:
    """It declares one choice for fire_input, though 0 holds fire and 1 shoots."""
    if actions.get("fire_input") == spaces.Discrete(1):
        actions["fire_input"] = spaces.Discrete(2)
