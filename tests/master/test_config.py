import json

import numpy as np
import pytest

from fortattack.utils.errors import InputError
from master.config.config import Config, canonical
from master.config.files import read_settings


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        ({"num_agents": 6}, (3, 3)),
        ({"num_agents": 7}, (4, 3)),
        ({"num_agents": 7, "num_guards": 2}, (2, 5)),
        ({"num_agents": 7, "num_attackers": 1}, (6, 1)),
    ],
)
def test_num_agents_is_the_total_and_an_odd_one_guards(given, sizes):
    game = Config.of(**given).game
    assert (game.num_guards, game.num_attackers) == sizes


def test_the_paper_preset_has_the_published_settings_under_those_given():
    paper = {"network": "published", "num_games": 1, "num_steps": 1000, "save_interval": 10, "handicap": 0}
    paper |= {"lr": 1e-4, "lr_schedule": "constant", "gamma": 0.99, "gae_lambda": 0.95, "clip_param": 0.2}
    paper |= {"value_loss_coef": 0.5, "entropy_coef": 0.01, "max_grad_norm": 0.5, "ppo_epoch": 4, "num_mini_batch": 32}
    paper |= {"clipped_value_loss": True, "normalize_values": False, "advantage_norm": "agent", "team_reward": 0}
    flat = Config.of(preset="paper").flat()
    assert {name: flat[name] for name in paper} == paper
    assert Config.of(preset="paper", lr=0.5).learner.lr == 0.5


def test_the_originals_spellings_and_numbers_as_text():
    given = {"num-processes": "1e2", "tau": np.float32(0.5), "no_cuda": True, "guard_ckpt": 2520, "arena_size": 1}
    assert canonical(given) == {"num_games": 100, "gae_lambda": 0.5, "device": "cpu", "guard_ckpts": ("2520",)}


def test_flat_settings_come_back_through_json():
    config = Config.of(league=True, attackers=["bot:rush"], num_agents=3, lr=0.25)
    assert Config.of(**json.loads(json.dumps(config.flat()))) == config


def test_each_team_has_its_own_learner_with_that_learners_defaults():
    teams = {"red": {"algo": "dqn", "width": 32}, "blue": {"lr": "1e-2"}}
    config = Config.of(env_name="game", env_args=["size=3", "fog=true", "map=a b"], gamma=0.5, teams=teams)
    red, blue = config.for_team("red"), config.for_team("blue")
    assert (red.learner.algo, red.learner.lr, red.learner.gamma, red.network.width) == ("dqn", 1e-3, 0.5, 32)
    assert (blue.learner.algo, blue.learner.lr, blue.learner.gamma, blue.network.width) == ("ppo", 1e-2, 0.5, 64)
    assert config.outside.env_args == {"size": 3, "fog": True, "map": "a b"}
    assert Config.of(**json.loads(json.dumps(config.flat()))) == config


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"gama": 0.9}, "did you mean gamma"),
        ({"gamma": 1.5}, "gamma"),
        ({"lr": float("nan")}, "lr"),
        ({"num_agents": 4, "num_guards": 4}, "num_agents"),
        ({"entity_mp": True}, "entity_mp="),
        ({"mask_dist": 0.5}, "masking="),
        ({"env_name": "game", "num_guards": 3}, "num_guards is a setting of FortAttack"),
        ({"env_args": ["size=3"]}, "env_args is a setting of an outside game"),
        ({"env_name": "game", "env_args": ["size"]}, "KEY=VALUE"),
        ({"teams": {"guards": {"gama": 1}}}, "did you mean gamma"),
        ({"teams": {"guards": {"seed": 1}}}, "for the whole run"),
        ({"teams": {"guards": {"replay_size": 9}}}, "guards learns by ppo, and replay_size is for dqn"),
        ({"teams": {"guards": {"algo": "a2c", "ppo_epoch": 2}}}, "ppo_epoch is for ppo"),
        ({"algo": "dqn", "teams": {"guards": {"tau": 0.5}}}, "gae_lambda is for ppo or a2c or vdn"),
        ({"network": "published", "unshared": True}, "fixed shape"),
        ({"pool_share": 0.8, "exploiter_share": 0.8}, "pool_share"),
    ],
)
def test_wrong_settings_are_refused_by_name(given, named):
    with pytest.raises(InputError, match=named):
        Config.of(**given)


def test_a_toml_file_may_sort_its_settings_into_tables(tmp_path):
    (tmp_path / "c.toml").write_text("seed = 3\n[learner]\ntau = 0.5\n[league]\npool_size = 2\n")
    assert read_settings(tmp_path / "c.toml") == {"seed": 3, "gae_lambda": 0.5, "league": True, "pool_size": 2}


@pytest.mark.parametrize(("name", "text"), [("a.toml", "lr ="), ("a.toml", "lr = -1"), ("a.json", "[]"), ("a", None)])
def test_a_bad_file_is_named(tmp_path, name, text):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=str(tmp_path / name)):
        read_settings(tmp_path / name)


def test_something_always_pays_for_the_outcome():
    assert Config.of(team_reward=0).rules.fort_reward == 10
    with pytest.raises(InputError, match="rewards='paper'"):
        Config.of(preset="paper", rewards="team")


def test_a_record_holds_no_default_that_its_teams_algorithm_would_refuse():
    config = Config.of(rewards="paper", teams={"guards": {"network": "published", "algo": "dqn"}})
    assert Config.of(**config.flat()) == config
