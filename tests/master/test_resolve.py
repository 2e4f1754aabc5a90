import json
import random
from dataclasses import replace

import pytest

from fortattack.game.rules import TEAMS
from fortattack.utils.errors import InputError
from fortattack_cli.flags import flags_over_file
from master import A2C, DQN, PPO, NetworkPolicy, Training
from master.config.config import Config, canonical
from master.config.defaults import GameFacts, exploiter_settings
from master.config.facts import Sample
from master.config.resolve import Stored, resolve
from master.config.settings import TEAM_FLAGS
from master.config.team_flags import flags_to_tables
from master.runs.migrate import migrate_settings
from models import TeamNetwork

FORT = GameFacts()
TINY = {"num_games": 4, "num_steps": 2, "num_frames": 8, "num_agents": 2, "threads": 1, "device": "cpu"}


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(config):
    return canonical(json.loads(json.dumps(config.flat())))


def resumed(config, **given):
    stored = Stored(record(config), config.given)
    return resolve(flags_to_tables(canonical(given), stored.as_context()), stored, FORT)


def test_a_training_builds_its_config_once(monkeypatch):
    built, check = [], Config.__post_init__
    monkeypatch.setattr(Config, "__post_init__", lambda config: (built.append(config), check(config)))
    training = Training(**TINY, league=True, teams={"guards": {"algo": "a2c"}}, save_dir="run")
    training.run()
    assert built == [training.config]
    training = Training(continue_training=True, load_dir="run", num_frames=8)
    assert built[1:] == [training.config]


@pytest.mark.parametrize(
    ("given", "games"),
    [
        ({}, 2048),
        ({"rewards": "paper"}, 1024),
        ({"num_mini_batch": 7}, 2048),
        ({"league": True}, 512),
        ({"league": True, "num_mini_batch": 4}, 512),
        ({"algo": "a2c"}, 512),
        ({"train_guards_only": True, "attackers": "bot:rush"}, 512),
        ({"train_guards_only": True, "attackers": "bot:rush", "num_mini_batch": 8}, 512),
        ({"num_agents": 4}, 2048),
        ({"num_agents": 40, "num_steps": 16}, 256),
        ({"preset": "paper"}, 1),
        ({"env_name": "game", "league": True}, 64),
    ],
)
def test_the_batch_follows_the_kind_of_run_and_not_the_minibatches(given, games):
    assert Config.of(**given).run.num_games == games


def test_an_exploiter_has_the_batch_of_self_play():
    exploiter, usual = exploiter_settings(agents=10), Config.of().run
    assert exploiter["num_games"] * exploiter["num_steps"] == usual.num_games * usual.num_steps


def test_defaults_follow_what_the_game_shows_unless_they_are_given():
    crowd = GameFacts("batched", agents=40, sample=Sample(20, ends_by_time=True, has_winners=False, choices={"a": 20}))
    assert resolve({"env_name": "game"}, None, crowd).run.num_games == 32
    assert resolve({"env_name": "game"}, None, crowd).learner.gamma == 0.95
    assert resolve({"env_name": "game", "gamma": 0.5}, None, crowd).learner.gamma == 0.5


@pytest.mark.parametrize(("algo", "learner"), [("ppo", PPO), ("a2c", A2C), ("dqn", DQN)])
def test_a_learner_made_by_hand_has_the_defaults_of_a_training(algo, learner):
    training = Training(**TINY, algo=algo, teams={"attackers": {"players": ["bot:rush"]}}, test=True)
    assert (
        learner(NetworkPolicy(TeamNetwork(width=8))).settings
        == training.master.rosters["guards"].players[0].learner.settings
    )


def test_team_flags_become_tables():
    flags = {"train_guards_only": True, "attackers": ["bot:rush"], "attacker_load_dir": "old", "attacker_ckpts": [1, 2]}
    flags |= {"pretrained_guard": True, "guard_load_dir": "old", "guard_ckpt": 2, "guard_slots": ["0=bot:hold"]}
    config = Config.of(**flags, eval_attackers=["bot:flank"])
    guards, attackers = config.table("guards"), config.table("attackers")
    assert (guards.start, guards.slots, guards.players) == ("old@2", ("0=bot:hold",), ())
    assert (attackers.players, attackers.held_out) == (("bot:rush", "old@1", "old@2"), ("bot:flank",))
    assert not config.flat().keys() & TEAM_FLAGS
    assert Config.of(league=True, guards=["bot:hold"]).table("guards").pool == ("bot:hold",)


CHOICES = {
    "league": [True, False],
    "rewards": ["paper", "team"],
    "algo": ["a2c", "dqn"],
    "lr": [6e-3, 1e-3],
    "num_agents": [4, 30],
    "num_steps": [8, 32],
    "entropy_coef": [0.01, 0.03],
    "num_mini_batch": [4, 8],
    "teams": [{"guards": {"algo": "a2c"}}, {"attackers": {"players": ["bot:rush"]}}, {"guards": {"width": 8}}],
}


def test_a_fork_gets_what_a_new_run_would_from_both_sets_of_settings():
    rng = random.Random(0)
    for _ in range(100):
        first, then = ({name: rng.choice(CHOICES[name]) for name in rng.sample([*CHOICES], 3)} for _ in range(2))
        then.pop("teams", None)
        config = Config.of(**first)
        assert resumed(config) == config
        guessed = resolve({}, migrate_settings(record(config)), FORT)  # as if what was given had not been stored
        assert replace(guessed, teams=config.teams) == config
        assert all(guessed.for_team(t) == config.for_team(t) and guessed.table(t) == config.table(t) for t in TEAMS)
        assert resumed(config, **then) == Config.of(**first | then), (first, then)


def test_a_setting_that_was_given_at_its_default_outlives_a_change_of_kind():
    assert resumed(Config.of(entropy_coef=0.01), league=True).learner.entropy_coef == 0.01
    assert resumed(Config.of(), league=True).learner.entropy_coef == 0.025


def test_a_run_keeps_a_default_that_has_since_changed():
    stored = Stored(record(Config.of()) | {"gamma": 0.9, "num_games": 512}, frozenset())
    config = resolve({"lr": 0.1}, stored, FORT)
    assert (config.learner.gamma, config.run.num_games, config.given) == (0.9, 512, {"lr"})


def test_a_teams_algorithm_brings_its_own_defaults_which_a_later_flag_overrides():
    config = Config.of(algo="dqn", teams={"guards": {"algo": "ppo"}, "attackers": {"algo": "a2c", "lr": 0.5}})
    assert config.for_team("guards").learner == Config.of(num_mini_batch=4, learn_share=1.0).learner
    later = resumed(config, lr=1e-5)
    assert [later.for_team(team).learner.lr for team in ("guards", "attackers")] == [1e-5, 0.5]


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({}, {"rewards": "paper"}),
        ({}, {"preset": "paper"}),
        ({}, {"league": True}),
        ({"preset": "paper"}, {"preset": "default"}),
        ({"league": True}, {"league": False}),
        ({"league": True}, {"train_guards_only": True, "attackers": ["bot:rush"]}),
    ],
)
def test_flags_for_another_kind_of_run_bring_its_defaults_over_a_params_file(before, change):
    settings = flags_over_file(record(Config.of(**before, gamma=0.5)), canonical(change))
    assert Config.of(**settings) == Config.of(**before | change, gamma=0.5)


def test_freezing_the_other_team_lets_go_of_the_old_ensemble():
    config = resumed(
        Config.of(train_guards_only=True, attackers="bot:rush"), train_attackers_only=True, guards="bot:hold"
    )
    assert (config.table("guards").players, config.table("attackers").players) == (("bot:hold",), ())


def test_a_team_flag_overrides_a_files_table():
    filed = canonical({"teams": {"attackers": {"players": ["bot:rush"]}, "guards": {"slots": ["0=bot:hold"]}}})
    config = Config.of(**flags_over_file(filed, canonical({"attackers": "bot:flank", "guard_slots": "0=bot:hunt"})))
    assert (config.table("attackers").players, config.table("guards").slots) == (("bot:flank",), ("0=bot:hunt",))


def test_a_published_start_trains_under_the_rewards_that_its_settings_say():
    Training(**TINY, network="published", save_dir="source").run()
    training = Training(**TINY, pretrained_guard=True, guard_load_dir="source", test=True)
    assert training.config.learner.team_reward == 0  # so nothing but the game's own reward pays for the fort
    assert training.venue.rules.fort_reward == training.config.rules.fort_reward == 10


def test_a_mistyped_game_in_a_params_file_is_named():
    with pytest.raises(InputError, match=r"env_name is fortatack-v1.*did you mean fortattack-v1"):
        Config.of(**flags_over_file(record(Config.of()) | {"env_name": "fortatack-v1"}, {}))
