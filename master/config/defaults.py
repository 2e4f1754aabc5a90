"""Every default that depends on the game or on the kind of run. The others are declared in settings.py.
recipe.py has those for any game but FortAttack.

A setting that the user gives overrides them all.
"""

import math

from fortattack.game.openness import Openness
from fortattack.game.rules import ATTACKERS, GUARDS, TEAMS
from fortattack.utils.settings import group_of, names_of
from master.config.algorithms import base_algorithm, is_like_ppo
from master.config.facts import GameFacts
from master.config.recipe import Defaults, Values, is_frozen, planned_steps, recipe_for
from master.config.settings import DEFAULTS, PER_TEAM, LearnerSettings

# Agents' moves in a rollout. It is the same on every device, so that an interval of updates means the same on each.
MOVES_PER_UPDATE = 40_960
_FEWEST_AGENTS = 10  # a smaller game counts as this large, so that its updates come as often in steps
# Held-out matches take this share of the training's steps, and each has about so many.
_JUDGING_SHARE, _STEPS_IN_A_MATCH = 0.03, 1600
_FEWEST_RENEWALS = 3
_FORTATTACK_HELD_OUT = 13  # scripts and zoo players

# The setting of Rahman and others (2021), with the published checkpoints where the original keeps them. Random play
# stands in for their untrained network.
_GPL_POOL = "bot:random", *(f"tmp_1@{update}" for update in (220, 650, 1240, 1600, 2520)), "tmp_2@5050"
GPL = Defaults(
    "`--preset gpl`",
    {
        "ad_hoc": True,
        "respawn_steps": 80,
        "max_guards": 3,
        "max_attackers": 3,
        "rewards": "paper",
        "post_reward": 0.0,
        "teams": {GUARDS: {"slots": tuple(f"rest={name}" for name in _GPL_POOL)}, ATTACKERS: {"players": _GPL_POOL}},
    },
)
FORT_LEAGUE = Defaults("FortAttack with `--league`", {"num_frames": 15_000_000, "save_interval": 100})
# Four heads are slower by the step, but stronger after a few minutes.
LEAGUE_NETWORK = Defaults("The same, with any network but the published one", {"heads": 4})
# Scripts bring strategies that self-play does not find by itself.
LEAGUE_SCRIPTS = Defaults(
    "FortAttack with `--league`, both teams learning",
    {
        "teams": {
            GUARDS: {"pool": ("bot:hold", "bot:patrol", "bot:hunt")},
            ATTACKERS: {"pool": ("bot:rush", "bot:flank", "bot:decoy", "bot:snipe")},
        }
    },
)
# Twice the games in twice the minibatches learn as well by the step, and share the Python of a step among more.
# The intervals are halved, to come as often in steps.
PPO_SELF_PLAY = Defaults("FortAttack, both teams learning by PPO", {"num_mini_batch": 8, "save_interval": 25}, batch=2)
# Plain self-play can double its batch again. Few moves decide a fight, so a third of them teach as much as all.
PPO_QUICK = Defaults(
    "The same, with `--rewards team` and no league",
    {"num_mini_batch": 16, "save_interval": 12, "learn_share": 0.35},
    batch=2,
)
# In short leagues with one change each, Muon mattered most, and then the entropy and the mirror.
PPO_LEAGUE = Defaults(
    "FortAttack with `--league`, both teams learning by PPO",
    {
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
    },
)
# Attackers who are paid well for kills keep to shoot-outs, and their guards never learn to watch the door.
# The rest of the gap is imprecise play, so the network is wider, and the entropy bonus ends just past halfway.
PPO_LEAGUE_REWARDS = Defaults(
    "The same, with `--rewards team`",
    {
        "kill_reward": 1.0,
        "team_reward": 0.8,
        "width": 128,
        "num_steps": 32,
        "ppo_epoch": 2,
        "learn_share": 0.5,
        "entropy_coef": 0.025,
        "entropy_decay": 1.8,
    },
)
# The rate that suits a fresh network would undo much of a trained one in its first update.
TRAINED_START = Defaults(
    "FortAttack, where a team has a `start` and any network but the published one", {"target_kl": 0.03}
)
PAPER = Defaults(
    "`--preset paper`",
    {"network": "published", "num_games": 1, "num_steps": 1000, "num_frames": 2_600_000, "save_interval": 10},
)
# The published network reads raw rows, and stays stable only under the paper's gentle learner.
PAPER_LEARNER = Defaults(
    "`--preset paper`, or the published network",
    {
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
    },
)
# The paper pays for an episode's end to survivors alone, so its agents learn to save themselves, and its attackers
# never to shoot. Here the end is left to `team_reward`, and an agent's own reward says what it did towards it.
TEAM_REWARDS = Defaults(
    "`--rewards team`",
    {"wipeout_reward": 0.0, "fort_reward": 0.0, "post_reward": 0.0, "death_cost": 2.0, "attacker_shot_cost": 0.1},
)
PAPER_REWARDS = Defaults("`--rewards paper`, or `--team-reward 0`", {"rewards": "paper", "team_reward": 0.0})
# Under the paper's rewards these keep attackers from giving up. Under any others they have shown no benefit.
AGAINST_COLLAPSE = Defaults(
    "The same, with both teams learning, closed teams and any network but the published one",
    {"entropy_floor": 1.0, "handicap": 0.5},
)
# Its learners and exploiters share the batch out.
LEAGUE = Defaults("`--league`", {}, batch=2)
A2C = Defaults("`--algo a2c`", {"lr": 3e-3})
DQN = Defaults("`--algo dqn`", {"optimiser": "adam", "lr": 1e-3, "max_grad_norm": 10.0})
VDN = Defaults(
    "`--algo vdn` or `qmix`",
    {
        "optimiser": "muon",
        "lr": 3e-3,
        "max_grad_norm": 1.0,
        "gae_lambda": 0.85,
        "ppo_epoch": 2,
        "num_mini_batch": 8,
        "final_epsilon": 0.02,
        "exploration_share": 0.1,
    },
)
SAC = Defaults(
    "`--algo sac`",
    {
        "optimiser": "muon",
        "lr": 2e-3,
        "max_grad_norm": 10.0,
        "replay_size": 100_000,
        "replay_ratio": 2.0,
        "priority_exponent": 0.0,
        "target_interval": 50,
    },
)
_OF_ALGORITHMS = {"a2c": A2C, "dqn": DQN, "vdn": VDN, "qmix": VDN, "sac": SAC}
# The target never changes, so each step can be learnt from more often. The pay is training's usual one, as kills teach
# a team to fight far sooner than wins do.
EXPLOITER = Defaults(
    "`fortattack exploit` in FortAttack, by PPO",
    {
        "optimiser": "muon",
        "lr": 3.5e-3,
        "target_kl": 0.03,
        "entropy_coef": 0.015,
        "entropy_decay": 1.25,
        "value_loss_coef": 1.0,
        "num_steps": 32,
        "ppo_epoch": 3,
        "num_mini_batch": 16,
        "learn_share": 0.5,
    },
    batch=4,
)
FRESH_EXPLOITER = Defaults("The same, from a fresh network", {"heads": 4})
# It must first loosen, or it only polishes the strategy that it has. It loses for a while, and then wins more.
TRAINED_EXPLOITER = Defaults("The same, from a trained fighter", {"entropy_coef": 0.03})
# A team that is not paid for kills finds ways round the fight. A fresh one that is charged for deaths only hides.
TRAINED_RUNNER = Defaults("The same, from a runner, for the win", {"kill_reward": 0.0, "team_reward": 0.7})
FRESH_RUNNER = Defaults(
    "The same, from a fresh network, for the win",
    FRESH_EXPLOITER.values | {"kill_reward": 0.0, "death_cost": 0.0, "team_reward": 0.5},
)


def defaults_for(given: Values, game: GameFacts) -> list[Defaults]:
    """The rows that apply. A later one overrides an earlier one."""
    rows = _fortattack_defaults(given) if game.kind == "fortattack" else recipe_for(given, game)
    if given.get("league"):
        rows.append(LEAGUE)
    if row := _OF_ALGORITHMS.get(base_algorithm(given.get("algo", "ppo"))):
        rows.append(row)
    return rows


def _fortattack_defaults(given: Values) -> list[Defaults]:
    preset, league = given.get("preset"), given.get("league")
    tables = [(preset_tables(given).get(team, {}) | given.get("teams", {}).get(team, {})) for team in TEAMS]
    published = preset == "paper" or given.get("network") == "published"
    both_learn = not any(is_frozen(table) for table in tables)
    by_ppo = both_learn and not published and all(is_like_ppo((given | table).get("algo", "ppo")) for table in tables)
    is_open = preset == "gpl" or any(given.get(name) for name in names_of(Openness))
    pays_no_win = given["team_reward"] == 0 if "team_reward" in given else published
    pays_no_win &= not given.get("team_reward_rise")
    paper_rewards = given["rewards"] == "paper" if "rewards" in given else pays_no_win or preset == "gpl"

    rows = []
    if preset == "gpl":
        rows.append(GPL)
    if league:
        rows.append(FORT_LEAGUE)
    if league and not published:
        rows.append(LEAGUE_NETWORK)
    if league and both_learn:
        rows.append(LEAGUE_SCRIPTS)
    if by_ppo:
        rows.append(PPO_SELF_PLAY)
    if by_ppo and not league and not paper_rewards:
        rows.append(PPO_QUICK)
    if by_ppo and league:
        rows.append(PPO_LEAGUE)
    if by_ppo and league and not paper_rewards:
        rows.append(PPO_LEAGUE_REWARDS)
    if not published and any(table.get("start") for table in tables):
        rows.append(TRAINED_START)
    if preset == "paper":
        rows.append(PAPER)
    if published:
        rows.append(PAPER_LEARNER)
    rows.append(PAPER_REWARDS if paper_rewards else TEAM_REWARDS)
    if paper_rewards and both_learn and not published and not is_open:
        rows.append(AGAINST_COLLAPSE)
    return rows


def fill_defaults(given: Values, game: GameFacts) -> Values:
    """Every setting of the run: as it was given, or else as the rows that apply have it, or else as it is declared."""
    values, batch = dict(DEFAULTS), 1
    tables: dict[str, Values] = {}
    for row in defaults_for(given, game):
        values |= row.values
        batch *= row.batch
        tables = merge_tables(tables, row.values.get("teams", {}))
    usual_games = values["num_games"]
    values |= {"num_frames": planned_steps(given) or values["num_frames"]} | given
    agents = values["num_guards"] + values["num_attackers"] if game.kind == "fortattack" else game.agents
    values["num_games"] = values["num_games"] or usual_games or _games_in(batch, agents, values["num_steps"])
    if "kl_interval" not in given:
        values |= _renewals(values, game)
    if "eval_interval" not in given:
        values |= _judging(given, values, game)
    return values | {"teams": merge_tables(tables, _without_blanks(given.get("teams", {}), tables))}


def _renewals(values: Values, game: GameFacts) -> Values:
    """How often to renew the reference of `kl_coef`. If that were never, it would hold a short run at its start."""
    if not (game.sample and values["kl_coef"]) or values["time_limit"]:
        return {}
    updates = values["num_frames"] // (values["num_games"] * values["num_steps"])
    return {"kl_interval": min(values["kl_interval"], max(updates // _FEWEST_RENEWALS, 1))}


def _judging(given: Values, values: Values, game: GameFacts) -> Values:
    """How often to play held-out matches, and how many episodes, so that they take little of the run's time."""
    if game.kind == "fortattack":
        length, opponents = values["num_env_steps"] / 2, _FORTATTACK_HELD_OUT
    elif game.sample:
        length, opponents = game.sample.episode_steps, max(game.scripts, len(game.sample.choices))
    else:
        return {}
    episodes = given.get("num_eval_episodes") or min(max(round(_STEPS_IN_A_MATCH / length / opponents), 32), 1000)
    batch = values["num_games"] * values["num_steps"]
    games = max(map(_count_games, values.get("stages", ())), default=1)  # each game of a mixture is judged
    intervals = [games * max(episodes * length * opponents / _JUDGING_SHARE / batch, 10)]
    # A stage that may end at a score is judged ten times, however short it is.
    lengths = [stage.get("num_frames") for stage in values.get("stages", ()) if "until_score" in stage]
    intervals += [steps / batch / 10 for steps in lengths if isinstance(steps, int | float) and steps > 0]
    return {"num_eval_episodes": episodes, "eval_interval": math.ceil(min(intervals))}


def _count_games(entry: object) -> int:
    """How many games a stage's table, or one entry of it, mixes."""
    if isinstance(entry, dict):
        return math.prod(map(_count_games, entry.values()))
    return max(len(entry), 1) if isinstance(entry, list) else 1


def _without_blanks(given: dict[str, Values], defaults: dict[str, Values]) -> dict[str, Values]:
    """Leave out the entries that name nobody, unless they override a default that does."""
    tables: dict[str, Values] = {}
    for team, table in given.items():
        for name, value in table.items():
            if value or name in PER_TEAM or name in defaults.get(team, {}):
                tables.setdefault(team, {})[name] = value
    return tables


def default_learner(algo: str) -> LearnerSettings:
    """For a learner made by hand: what a training gives this algorithm in FortAttack, against frozen players."""
    given = {"algo": algo, "teams": {ATTACKERS: {"players": ("bot:random",)}}}
    return group_of(LearnerSettings, fill_defaults(given, GameFacts()))


def exploiter_settings(agents: int, start: Defaults = FRESH_EXPLOITER) -> Values:
    """`EXPLOITER` and the row of its start, as settings to give to a training."""
    games = _games_in(EXPLOITER.batch, agents, EXPLOITER.values["num_steps"])
    return EXPLOITER.values | start.values | {"num_games": games}


def _games_in(batch: int, agents: int, num_steps: int) -> int:
    """How many games fill a batch. Larger teams get fewer, so that memory does not grow with them."""
    return max(1, batch * MOVES_PER_UPDATE // (max(agents, _FEWEST_AGENTS) * num_steps))


def preset_tables(given: Values) -> dict[str, Values]:
    """The teams' tables that come with the preset."""
    return GPL.values["teams"] if given.get("preset") == "gpl" else {}


def merge_tables(earlier: dict[str, Values], later: dict[str, Values]) -> dict[str, Values]:
    return {team: earlier.get(team, {}) | later.get(team, {}) for team in earlier | later}
