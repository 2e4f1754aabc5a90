"""Every training setting, declared once. Flags, config keys, `params.json` and docs/settings.md derive from here."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from fortattack.envs.signals import COINS
from fortattack.game.openness import Openness
from fortattack.game.rules import MAX_TEAM_SIZE, NAME, Rules
from fortattack.game.sight import Sight
from fortattack.utils.settings import Settings, declared, names_of

Names = tuple[str, ...]
MOST_EPISODES = 10**7  # of one pairing


def _only(algorithms: str, description: str, **limits: Any) -> Meta:
    """For a setting of the learner that only some algorithms read."""
    return Meta(description=f"{algorithms}: {description}", extra={"algorithms": algorithms.split(", ")}, **limits)


def _or_plugin(description: str) -> Meta:
    """For a setting that may also be file.py:NAME, package.module:NAME, or from Python the object itself."""
    return Meta(description=description, extra={"plugin": True})


class RunSettings(Settings, frozen=True, kw_only=True):
    """How long to train, on what, and where to write."""

    preset: Annotated[
        Literal["default", "paper", "gpl"],
        Meta(description="paper: the published network and its settings; gpl: the open teams of GPL"),
    ] = "default"
    seed: Annotated[int, Meta(ge=0, lt=2**62, description="the seed of every random number")] = 0
    num_frames: Annotated[int, Meta(ge=1, le=10**15, description="steps to train for; further steps when resuming")] = (
        4_000_000
    )
    symmetric: Annotated[bool, Meta(description="one policy, learner and pool play every team")] = False
    time_limit: Annotated[float, Meta(ge=0, description="seconds to train for, in place of steps (0: off)")] = 0.0
    num_games: Annotated[
        int,
        Meta(ge=0, le=2**24, description="games played at once, in each process (0: enough to fill a batch)"),
    ] = 0
    num_steps: Annotated[int, Meta(ge=1, le=10**6, description="steps of each game between updates")] = 8
    openings: Annotated[
        int,
        Meta(ge=0, le=10**6, description="the most steps for which learners open an episode with one random action"),
    ] = 0
    device: Annotated[
        Literal["auto", "cpu", "cuda"],
        Meta(description="where networks run; auto is any GPU, unless CPU kernels apply"),
    ] = "auto"
    threads: Annotated[int, Meta(ge=0, le=1024, description="CPU threads (0: the cores that are allowed)")] = 0
    save_dir: Annotated[str, Meta(description="a new run: a name under marlsave/ or a path (default: by date)")] = ""
    log_dir: Annotated[str, Meta(min_length=1, description="TensorBoard's folder, inside the run")] = "logs"
    save_interval: Annotated[int, Meta(ge=1, description="updates between checkpoints")] = 50
    log_interval: Annotated[int, Meta(ge=1, description="updates between TensorBoard entries")] = 1
    eval_interval: Annotated[
        int, Meta(ge=0, description="updates between held-out matches (0: never); a new run derives it")
    ] = 0
    num_eval_episodes: Annotated[
        int, Meta(ge=1, le=MOST_EPISODES, description="episodes against each held-out opponent")
    ] = 100
    wandb: Annotated[str, Meta(description="a Weights & Biases project to log to as well")] = ""
    callback: Annotated[
        Names, _or_plugin("your own callbacks: each a Callback, or a function of an update's metrics")
    ] = ()
    plugin: Annotated[Names, Meta(description="files or modules to import, for the plug-ins that checkpoints use")] = ()
    test: Annotated[bool, Meta(description="save nothing")] = False
    render: Annotated[bool, Meta(description="watch one game in a window while training")] = False
    continue_training: Annotated[bool, Meta(description="resume the run named by load_dir")] = False
    load_dir: Annotated[str, Meta(description="the run to resume")] = ""
    ckpt: Annotated[str, Meta(description="the checkpoint to resume from (default: the newest)")] = ""


class GameSettings(Settings, frozen=True, kw_only=True):
    """What is played."""

    env_name: Annotated[
        str,
        Meta(
            min_length=1,
            description="FortAttack, file.py:NAME of an Arena, or package.module[:factory] of a PettingZoo game",
        ),
    ] = NAME
    rewards: Annotated[
        Literal["team", "paper"], Meta(description="what training pays for; evaluation always pays as the paper does")
    ] = "team"
    num_guards: Annotated[int, Meta(ge=1, le=MAX_TEAM_SIZE, description="guards in a game")] = 5
    num_attackers: Annotated[int, Meta(ge=1, le=MAX_TEAM_SIZE, description="attackers in a game")] = 5
    num_env_steps: Annotated[
        int,
        Meta(
            ge=1,
            le=10**9,
            description="an episode's most steps; then guards win, or it is truncated",
        ),
    ] = 100


class OutsideSettings(Settings, frozen=True, kw_only=True):
    """A game that env_name names. A batched game reads only env_args."""

    env_args: Annotated[dict[str, Any], Meta(description="keywords for the game's class or factory")] = {}  # noqa: RUF012
    winner: Annotated[
        str,
        Meta(
            description="return: the highest mean; TEAM>X: by that team's return; auto: the game's score, else return"
        ),
    ] = "auto"
    channels: Annotated[
        Literal["auto", "first", "last"], Meta(description="where a map has its channels (auto: by its shape)")
    ] = "auto"
    workers: Annotated[
        int, Meta(ge=0, le=1024, description="processes that run the games (0: one for each thread)")
    ] = 0
    worker_timeout: Annotated[float, Meta(gt=0, description="seconds after which a game counts as hung")] = 60.0


class TeamSettings(Settings, frozen=True, kw_only=True):
    """A config file's table for one team, which may also hold any setting of the network and the learner."""

    agents: Annotated[Names, Meta(description="its agents' names, with * as a wildcard (default: by their names)")] = ()
    players: Annotated[Names, Meta(description="frozen PLAYERs that play in place of a learner")] = ()
    ensemble: Annotated[str, Meta(description="a RUN, five of whose checkpoints join those players")] = ""
    pool: Annotated[Names, Meta(description="frozen PLAYERs that join its pool in a league")] = ()
    start: Annotated[str, Meta(description="the PLAYER that its learner starts from")] = ""
    slots: Annotated[Names, Meta(description="SLOT=PLAYER: frozen teammates; rest=PLAYER joins a pool")] = ()
    held_out: Annotated[
        Names, Meta(description="PLAYERs that play for it against other teams at each eval_interval")
    ] = ()


class NetworkSettings(Settings, frozen=True, kw_only=True):
    """A fresh network. One that starts from a checkpoint keeps that checkpoint's architecture."""

    network: Annotated[
        Literal["default", "mean", "mlp", "published"],
        _or_plugin("mean and mlp are baselines with no attention; published is the paper's; or your own"),
    ] = "default"
    network_args: Annotated[dict[str, Any], Meta(description="keywords for your own network")] = {}  # noqa: RUF012
    width: Annotated[int, Meta(ge=2, le=4096, description="width of the hidden layers")] = 64
    heads: Annotated[int, Meta(ge=1, le=64, description="attention heads, for teammates and for opponents")] = 2
    rounds: Annotated[
        int,
        Meta(
            ge=0,
            le=16,
            description="rounds of attention among teammates; past any over the game's rows, they are messages",
        ),
    ] = 1
    unshared: Annotated[bool, Meta(description="give each agent weights of its own")] = False
    recurrent: Annotated[bool, Meta(description="give agents memory, trained on sequences of num_steps")] = False
    critic: Annotated[
        Literal["own", "state"],
        Meta(description="state: a separate critic that sees the global state, as in MAPPO"),
    ] = "own"
    normalize_observations: Annotated[
        bool, Meta(description="standardise an outside game's observations by their running moments")
    ] = False
    mirror: Annotated[bool, Meta(description="show the team the game's mirror image in half of its episodes")] = False
    signal: Annotated[
        int,
        Meta(ge=0, le=COINS - 1, description="random bits, new for each episode, that all of a team's agents see"),
    ] = 0


class LearnerSettings(Settings, frozen=True, kw_only=True):
    """The learner. A setting that names algorithms has no effect on the others."""

    algo: Annotated[
        Literal["ppo", "a2c", "dqn", "vdn", "qmix", "sac"], _or_plugin("the learning algorithm, or your own")
    ] = "ppo"
    algo_args: Annotated[dict[str, Any], _only("a learner of your own", "keywords for its class")] = {}  # noqa: RUF012
    reward: Annotated[Literal[""], _or_plugin("your own function that changes the rewards, for training only")] = ""
    optimiser: Annotated[
        Literal["adam", "muon"], Meta(description="muon steps the hidden matrices along orthogonalised momentum")
    ] = "adam"
    lr: Annotated[float, Meta(gt=0, description="the learning rate at the start")] = 6e-3
    lr_schedule: Annotated[Literal["linear", "constant"], Meta(description="linear falls to zero")] = "linear"
    gamma: Annotated[float, Meta(ge=0, le=1, description="the discount")] = 0.99
    gae_lambda: Annotated[float, _only("ppo, a2c, vdn, qmix", "the decay of λ-returns and advantages", ge=0, le=1)] = (
        0.9
    )
    clip_param: Annotated[float, _only("ppo", "how far a probability ratio or value may move", gt=0)] = 0.2
    entropy_coef: Annotated[float, _only("ppo, a2c", "weight of the entropy bonus", ge=0)] = 0.01
    entropy_decay: Annotated[
        float,
        _only("ppo, a2c", "that weight falls linearly by this share over the budget (2: to zero by halfway)", ge=0),
    ] = 0.0
    entropy_floor: Annotated[
        float, _only("ppo, a2c", "the entropy bonus grows while the entropy is below this (0: off)", ge=0, le=2)
    ] = 0.0
    kl_coef: Annotated[float, _only("ppo, a2c", "weight of the KL penalty towards a reference policy", ge=0)] = 0.0
    kl_interval: Annotated[int, _only("ppo, a2c", "updates before the policy replaces that reference", ge=1)] = 100
    target_kl: Annotated[
        float, _only("ppo, a2c", "the rate is cut while updates move the policy further (0: off)", ge=0)
    ] = 0.0
    value_loss_coef: Annotated[float, _only("ppo, a2c", "weight of the value loss", ge=0)] = 0.2
    max_grad_norm: Annotated[float, Meta(gt=0, description="gradients are scaled down to this norm")] = 0.5
    ppo_epoch: Annotated[int, _only("ppo, vdn, qmix", "passes over each rollout", ge=1, le=1000)] = 1
    num_mini_batch: Annotated[int, _only("ppo, vdn, qmix", "minibatches in a pass", ge=1)] = 4
    learn_share: Annotated[
        float, _only("ppo, a2c", "learn from about this share of the moves, drawn by their advantages", gt=0, le=1)
    ] = 1.0
    clipped_value_loss: Annotated[bool, _only("ppo", "clip the value's update, as the policy's is")] = False
    normalize_values: Annotated[bool, Meta(description="predict returns in units of their running size")] = True
    least_spread: Annotated[
        float, _only("ppo, a2c", "returns count as varying by at least this (0: free of their scale)", ge=0)
    ] = 0.1
    advantage_norm: Annotated[
        Literal["team", "agent", "run"],
        _only("ppo, a2c", "standardise advantages over a team, for each agent, or by the run's widest spread"),
    ] = "team"
    shared_return: Annotated[
        bool, _only("ppo, a2c", "a team's agents share one return, of their mean reward, which goes on after a death")
    ] = False
    team_reward: Annotated[
        float, Meta(ge=0, le=1, description="share of the reward that is for the team's win, paid to the dead too")
    ] = 0.25
    team_reward_rise: Annotated[
        float, _only("ppo, a2c", "how much is added to that share over the first half of the budget", ge=0, le=1)
    ] = 0.0
    win_reward: Annotated[float, Meta(gt=0, description="what a win is worth over a loss in that share")] = 20.0
    n_step: Annotated[int, _only("dqn, sac", "rewards in a target before it bootstraps", ge=1, le=100)] = 3
    replay_size: Annotated[int, _only("dqn, sac", "steps that the replay keeps", ge=1)] = 50_000
    replay_batch: Annotated[int, _only("dqn, sac", "steps in a minibatch", ge=1, le=2**20)] = 256
    replay_ratio: Annotated[float, _only("dqn, sac", "how often a step is replayed, on average", gt=0, le=1000)] = 4.0
    priority_exponent: Annotated[float, _only("dqn, sac", "how far replay favours errors", ge=0, le=1)] = 0.6
    target_interval: Annotated[int, _only("dqn, sac", "minibatches by which the target network lags", ge=1)] = 100
    final_epsilon: Annotated[
        float, _only("dqn, vdn, qmix", "the chance of a random action once exploration has fallen", ge=0, le=1)
    ] = 0.05
    exploration_share: Annotated[
        float, _only("dqn, vdn, qmix", "share of the budget over which that chance falls from 1", gt=0, le=1)
    ] = 0.3

    @property
    def trained_values(self) -> tuple[bool, bool]:
        """Whether an actor-critic's loss reaches the value of an agent's own return, and that of its team's score."""
        return bool(self.value_loss_coef and self.team_reward < 1), bool(self.value_loss_coef and self.pays_win)

    @property
    def pays_win(self) -> bool:
        """At any time in the run."""
        return bool(self.team_reward or self.team_reward_rise)

    def team_reward_at(self, progress: float) -> float:
        return min(self.team_reward + self.team_reward_rise * min(2 * progress, 1), 1)

    def lr_share(self, progress: float) -> float:
        """What is left of `lr` at this `progress`, which runs from 0 to 1 over the budget."""
        return 1 - progress if self.lr_schedule == "linear" else 1


class PlayerSettings(Settings, frozen=True, kw_only=True):
    """Who learns in FortAttack, from what start, and against whom.

    All but `handicap` are other spellings of the teams' tables, into which team_flags.py turns them.
    """

    train_guards_only: Annotated[bool, Meta(description="freeze the attackers: one is drawn for each episode")] = False
    train_attackers_only: Annotated[bool, Meta(description="freeze the guards: one is drawn for each episode")] = False
    guards: Annotated[Names, Meta(description="frozen PLAYERs: the guards' ensemble, or members of their pool")] = ()
    attackers: Annotated[Names, Meta(description="the same for the attackers")] = ()
    pretrained_guard: Annotated[bool, Meta(description="the guards start from guard_load_dir")] = False
    pretrained_attacker: Annotated[bool, Meta(description="the attackers start from attacker_load_dir")] = False
    guard_load_dir: Annotated[str, Meta(description="the run, or PLAYER, of pretrained or frozen guards")] = ""
    attacker_load_dir: Annotated[str, Meta(description="the same for the attackers")] = ""
    guard_ckpts: Annotated[
        Names, Meta(description="checkpoints of that run (default: the paper's; else its newest, or five if frozen)")
    ] = ()
    attacker_ckpts: Annotated[Names, Meta(description="the same for the attackers")] = ()
    guard_slots: Annotated[
        Names, Meta(description="SLOT=PLAYER: frozen teammates, such as 0=bot:hold; rest=PLAYER joins a pool")
    ] = ()
    attacker_slots: Annotated[Names, Meta(description="the same for the attackers")] = ()
    eval_guards: Annotated[
        Names, Meta(description="held-out PLAYERs for eval_interval (default: bots, first zoo)")
    ] = ()
    eval_attackers: Annotated[Names, Meta(description="the same for the attackers")] = ()
    handicap: Annotated[
        float, Meta(ge=0, lt=1, description="the largest share of games that a dominant team starts short of agents")
    ] = 0.0


class LeagueSettings(Settings, frozen=True, kw_only=True):
    """Training against pools of past and outside players."""

    league: Annotated[bool, Meta(description="keep a pool for each team")] = False
    matchmaker: Annotated[
        Literal["latest", "uniform", "prioritised", "nash"],
        _or_plugin("how opponents are drawn from a pool, or your own"),
    ] = "prioritised"
    pool_size: Annotated[int, Meta(ge=1, le=256, description="the most snapshots that a team's pool keeps")] = 8
    snapshot_interval: Annotated[int, Meta(ge=1, description="updates between snapshots")] = 40
    pool_share: Annotated[float, Meta(ge=0, le=1, description="share of the games played against pools")] = 0.5
    exploiters: Annotated[
        tuple[Literal["copy", "fighter", "runner"], ...],
        Meta(min_length=1, description="the kinds of exploiter that each team has"),
    ] = ("copy",)
    exploiter_share: Annotated[
        float, Meta(ge=0, le=1, description="share of the games played by exploiters (0: none)")
    ] = 0.1
    exploiter_interval: Annotated[int, Meta(ge=1, description="updates before an exploiter joins its pool")] = 200


# A config file may sort its settings into tables of these names. No setting's name is in two groups.
GROUPS: dict[str, Any] = {
    "run": RunSettings,
    "game": GameSettings,
    "outside": OutsideSettings,
    "players": PlayerSettings,
    "league": LeagueSettings,
    "network": NetworkSettings,
    "learner": LearnerSettings,
    "sight": Sight,
    "rules": Rules,
    "openness": Openness,
}
SETTINGS = {setting.name: setting for group in GROUPS.values() for setting in declared(group)}
TEAM_FLAGS = names_of(PlayerSettings) - {"handicap"}
DEFAULTS = {name: setting.default for name, setting in SETTINGS.items() if name not in TEAM_FLAGS}
PER_TEAM = names_of(NetworkSettings, LearnerSettings)  # a team's table may override these
