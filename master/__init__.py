"""Training: the Master, its learners and matchmakers, players, checkpoints and runs."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fortattack.lazy import lazy_exports

if TYPE_CHECKING:
    from master.a2c import A2C
    from master.cloning.clones import clone
    from master.demonstration_files import load_demonstrations, save_demonstrations
    from master.dqn import DQN
    from master.master import Budget, Callback, Master
    from master.matchmaker import Matchmaker
    from master.players import load_policy
    from master.policy import Decision, Insight, NetworkPolicy, Policy
    from master.ppo import PPO
    from master.roster import Player, Roster
    from master.settings import LearnerSettings
    from master.training import Training

__all__ = [
    "A2C",
    "DQN",
    "PPO",
    "Budget",
    "Callback",
    "Decision",
    "Insight",
    "LearnerSettings",
    "Master",
    "Matchmaker",
    "NetworkPolicy",
    "Player",
    "Policy",
    "Roster",
    "Training",
    "clone",
    "load_demonstrations",
    "load_policy",
    "save_demonstrations",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "a2c": ["A2C"],
        "cloning.clones": ["clone"],
        "demonstration_files": ["load_demonstrations", "save_demonstrations"],
        "dqn": ["DQN"],
        "master": ["Budget", "Callback", "Master"],
        "matchmaker": ["Matchmaker"],
        "players": ["load_policy"],
        "policy": ["Decision", "Insight", "NetworkPolicy", "Policy"],
        "ppo": ["PPO"],
        "roster": ["Player", "Roster"],
        "settings": ["LearnerSettings"],
        "training": ["Training"],
    },
)

_models = getattr(find_spec("models"), "origin", None)
if _models and Path(_models).resolve().parents[1] != Path(__file__).resolve().parents[1]:
    raise ImportError(f"{_models} hides FortAttack's own `models` package: rename it, or run from another folder")
