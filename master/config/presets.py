"""Defaults that depend on the kind of run. Settings that are given override them all."""

from collections.abc import Callable
from typing import Any

from fortattack.envs.venue import MAX_STEPS
from fortattack.game.openness import Openness
from fortattack.game.rules import TEAMS
from fortattack.utils.plugins import is_plugin
from fortattack.utils.settings import names_of
from master.config.team_flags import is_frozen

Values = dict[str, Any]
# When it applies, in words and as a test of the settings so far, and what it sets.
Preset = tuple[str, Callable[[Values], Any], Values]

# The paper pays for an episode's end to survivors alone, so its agents learn to save themselves, and its attackers
# never to shoot. Here the end is left to `team_reward`, and an agent's own reward says what it did towards it.
_TEAM_REWARDS: Values = {
    "wipeout_reward": 0.0,
    "fort_reward": 0.0,
    "post_reward": 0.0,
    "death_cost": 2.0,
    "attacker_shot_cost": 0.1,
}
_PAPER_REWARDS: Values = {"team_reward": 0.0}
# Under the paper's rewards these keep attackers from giving up. Under any others they have shown no benefit.
_CURES: Values = {"entropy_floor": 1.0, "handicap": 0.5}
_NO_FLOOR: Values = {"entropy_floor": 0.0}
_LEAGUE: Values = {"num_frames": 15_000_000, "save_interval": 100}
# Twice the games in twice the minibatches learn as well by the step, and share the Python of a step among more.
# The intervals are halved, to come as often in steps.
DOUBLED_MINIBATCHES = 8
_BY_PPO: Values = {"num_mini_batch": DOUBLED_MINIBATCHES, "save_interval": 25}
# The recipe, which docs/performance.md weighs part by part.
_LEAGUE_BY_PPO: Values = {
    "save_interval": 50,
    "snapshot_interval": 20,
    "exploiter_interval": 100,
    "mirror": True,
    "optimiser": "muon",
    "entropy_coef": 0.03,
    "entropy_decay": 1.0,
    "value_loss_coef": 1.0,
    "pool_share": 0.15,
    "exploiter_share": 0.03,
}
# Attackers who are paid well for kills keep to shoot-outs, and their guards never learn to watch the door.
_LEAGUE_REWARDS: Values = {"kill_reward": 1.0, "team_reward": 0.5}
# Slower by the step, but stronger after a few minutes.
_LONG_RUN_NETWORK: Values = {"heads": 4}
# Scripts bring strategies that self-play does not find by itself.
_SCRIPTS: Values = {
    "guards": ("bot:hold", "bot:patrol", "bot:hunt"),
    "attackers": ("bot:rush", "bot:flank", "bot:decoy", "bot:snipe"),
}
# The published network reads raw rows, and stays stable only under the paper's gentle learner.
_PAPER_LEARNER: Values = {
    "team_reward": 0.0,
    "lr": 1e-4,
    "lr_schedule": "constant",
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_param": 0.2,
    "entropy_coef": 0.01,
    "value_loss_coef": 0.5,
    "max_grad_norm": 0.5,
    "ppo_epoch": 4,
    "num_mini_batch": 32,
    "normalize_values": False,
    "advantage_norm": "agent",
    "clipped_value_loss": True,
}
_PAPER: Values = {
    "network": "published",
    "num_games": 1,
    "num_steps": 1000,
    "num_frames": 2_600_000,
    "save_interval": 10,
}
# The setting of Rahman and others (2021), with the published checkpoints where the original keeps them. Random play
# stands in for their untrained network.
_GPL_POOL = "bot:random", *(f"tmp_1@{update}" for update in (220, 650, 1240, 1600, 2520)), "tmp_2@5050"
_GPL: Values = {
    "ad_hoc": True,
    "respawn_steps": 80,
    "max_guards": 3,
    "max_attackers": 3,
    "rewards": "paper",
    "post_reward": 0.0,
    "train_guards_only": True,
    "attackers": _GPL_POOL,
    "guard_slots": tuple(f"rest={player}" for player in _GPL_POOL),
}
# Steps are dear in a game written in Python, so each is learnt from more often.
_OUTSIDE: Values = _NO_FLOOR | {
    "num_frames": 500_000,
    "num_steps": 32,
    "num_env_steps": MAX_STEPS,
    "lr": 2e-3,
    "ppo_epoch": 4,
    "gae_lambda": 0.95,
    "value_loss_coef": 0.5,
    "team_reward": 0.0,
}
# Steps are as cheap as FortAttack's. The team's reward was tuned for FortAttack alone.
_BATCHED: Values = _NO_FLOOR | {"num_env_steps": MAX_STEPS, "team_reward": 0.0}
# For `exploit` in FortAttack, by PPO. A trained start needs the entropy to leave its strategy. Pay for kills draws
# attackers into shoot-outs, and then they never find out that the door can be reached without one.
EXPLOITER: Values = {
    "kill_reward": 0.0,
    "team_reward": 0.7,
    "optimiser": "muon",
    "lr": 4e-3,
    "entropy_coef": 0.03,
    "entropy_decay": 1.0,
    "value_loss_coef": 0.5,
    "num_mini_batch": DOUBLED_MINIBATCHES,
}
# Only the open game shows that it is one. Self-play soon settles on one line of play,
# and then knows nothing of the positions off it.
TURN_BASED: Values = {"entropy_coef": 0.14}


def _both_learn(values: Values) -> bool:
    return not any(is_frozen(values, team) for team in TEAMS)


def _is_published(values: Values) -> bool:
    return values.get("network") == "published" or values.get("preset") == "paper"


def _may_collapse(values: Values) -> bool:
    is_open = any(values.get(name) for name in names_of(Openness))  # which takes no handicap
    return values.get("rewards") == "paper" and _both_learn(values) and not (_is_published(values) or is_open)


def is_like_ppo(algo: str) -> bool:
    """A user's learner has PPO's defaults, so that an idea is compared with PPO on equal terms."""
    return algo == "ppo" or is_plugin(algo)


def _by_ppo(values: Values) -> bool:
    algorithms = {(values | values.get("teams", {}).get(team, {})).get("algo", "ppo") for team in TEAMS}
    return _both_learn(values) and all(map(is_like_ppo, algorithms)) and not _is_published(values)


def _is_paid_for_wins(values: Values) -> bool:
    return bool(values.get("league")) and _by_ppo(values) and values.get("rewards") != "paper"


OF_FORTATTACK: list[Preset] = [
    ("FortAttack", lambda _: True, _NO_FLOOR),
    ("`--preset gpl`", lambda values: values.get("preset") == "gpl", _GPL),
    ("`--league`", lambda values: values.get("league"), _LEAGUE),
    ("`--league`, both teams learning", lambda values: values.get("league") and _both_learn(values), _SCRIPTS),
    ("Both teams learning by PPO", _by_ppo, _BY_PPO),
    ("The same, with `--league`", lambda values: values.get("league") and _by_ppo(values), _LEAGUE_BY_PPO),
    (
        "`--league`, default network",
        lambda values: values.get("league") and not _is_published(values),
        _LONG_RUN_NETWORK,
    ),
    ("`--preset paper`", lambda values: values.get("preset") == "paper", _PAPER),
    ("`--preset paper`, or the published network", _is_published, _PAPER_LEARNER),
    ("`--team-reward 0`", lambda values: values.get("team_reward") == 0, {"rewards": "paper"}),
    ("`--rewards team`", lambda values: values.get("rewards") != "paper", _TEAM_REWARDS),
    ("The same, in a league of two PPO learners", _is_paid_for_wins, _LEAGUE_REWARDS),
    ("`--rewards paper`", lambda values: values.get("rewards") == "paper", _PAPER_REWARDS),
    ("The same, both teams learning with the default network", _may_collapse, _CURES),
]
OF_BATCHED: list[Preset] = [("A batched game, to which no row above applies", lambda _: True, _BATCHED)]
OF_PETTINGZOO: list[Preset] = [("A PettingZoo game, to which no row above applies", lambda _: True, _OUTSIDE)]
OF_ANY_GAME: list[Preset] = [
    ("`--algo a2c`", lambda values: values.get("algo") == "a2c", {"lr": 3e-3}),
    ("`--algo dqn`", lambda values: values.get("algo") == "dqn", {"lr": 1e-3, "max_grad_norm": 10.0}),
]


def under_presets(given: Values, presets: list[Preset]) -> Values:
    values = given
    for _, applies, defaults in presets:
        if applies(values):
            values = values | defaults | given
    return values
