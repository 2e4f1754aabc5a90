"""Training: the Master, its learners and matchmakers, players, checkpoints and runs."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fortattack.utils.lazy import lazy_exports

if TYPE_CHECKING:
    from master.cloning.clones import clone
    from master.cloning.demonstration_files import load_demonstrations, save_demonstrations
    from master.config.settings import LearnerSettings
    from master.league.matchmaker import Matchmaker
    from master.learner.a2c import A2C
    from master.learner.dqn import DQN
    from master.learner.ppo import PPO
    from master.master import Budget, Callback, Master
    from master.players.policy import Decision, Insight, NetworkPolicy, Policy
    from master.players.roster import Player, Roster
    from master.runs.deploying import load_team
    from master.runs.loading import load_policy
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
    "load_team",
    "save_demonstrations",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "learner.a2c": ["A2C"],
        "cloning.clones": ["clone"],
        "cloning.demonstration_files": ["load_demonstrations", "save_demonstrations"],
        "learner.dqn": ["DQN"],
        "master": ["Budget", "Callback", "Master"],
        "league.matchmaker": ["Matchmaker"],
        "runs.deploying": ["load_team"],
        "runs.loading": ["load_policy"],
        "players.policy": ["Decision", "Insight", "NetworkPolicy", "Policy"],
        "learner.ppo": ["PPO"],
        "players.roster": ["Player", "Roster"],
        "config.settings": ["LearnerSettings"],
        "training": ["Training"],
    },
)

_models = getattr(find_spec("models"), "origin", None)
if _models and Path(_models).resolve().parents[1] != Path(__file__).resolve().parents[1]:
    raise ImportError(f"{_models} hides FortAttack's own `models` package: rename it, or run from another folder")
