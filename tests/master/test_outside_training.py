"""Runs on games that are not FortAttack: teams, leagues, failures and resuming."""

import json
from pathlib import Path

import pytest

from fortattack.utils.errors import GameError, InputError
from fortattack_cli import main
from master import A2C, DQN, Training, load_policy
from master.runs.folder import Run

DUEL = f"{Path(__file__).with_name('tiny_games.py')}:Duel"
SMALL = {"env_name": DUEL, "num_games": 4, "num_steps": 4, "num_frames": 64, "width": 16, "threads": 1}


@pytest.mark.usefixtures("no_workers", "no_pictures")
def test_one_file_gives_each_team_its_own_learner_or_script(tmp_path, capsys):
    (tmp_path / "game.toml").write_text(
        f"env_name = '{DUEL}'\nnum_games = 4\nnum_steps = 4\nnum_frames = 48\nthreads = 1\n"
        "[env_args]\npossible_agents = ['a', 'b', 'c', 'd']\n"
        "[teams.first]\nagents = ['a', 'b']\nalgo = 'dqn'\nreplay_batch = 8\nslots = ['1=bot:idle']\n"
        "[teams.second]\nagents = ['c']\nalgo = 'a2c'\nwidth = 8\nrecurrent = true\n"
        "[teams.third]\nagents = ['d']\nplayers = ['bot:random']\n"
    )
    run, config = tmp_path / "run", ["train", "--config", str(tmp_path / "game.toml")]
    assert main([*config, "--save-dir", str(run)]) == 0
    assert "failed" not in capsys.readouterr().err
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert {"first/epsilon", "second/entropy", "third/return"} <= last.keys()
    assert (load_policy(run, "first").greedy, load_policy(run, "second").memory_size) == (True, 8)
    assert main([*config, "--continue-training", "--load-dir", str(run)]) == 0
    assert max(Run(run).checkpoints()) == 3  # the file's budget is spent
    assert main([*config, "--continue-training", "--load-dir", str(run), "--num-frames", "1"]) == 0
    assert max(Run(run).checkpoints()) == 4


@pytest.mark.usefixtures("no_workers")
def test_a_league_runs_with_each_teams_own_kind_of_learner(tmp_path):
    teams = {"red": {"algo": "a2c", "pool": ["bot:random"]}, "blue": {"algo": "dqn", "replay_batch": 8}}
    league = {"league": True, "snapshot_interval": 2, "exploiter_interval": 4, "exploiter_share": 0.3}
    training = Training(**SMALL | league, teams=teams, save_dir=tmp_path)
    names = [player["name"] for player in training.run().read("league.json")["players"]["red"]]
    assert names == ["learner", "exploiter", "bot:random", "ep2", "ep4", "exploiter4"]
    assert [type(roster.players[1].learner) for roster in training.master.rosters.values()] == [A2C, DQN]


def test_a_crash_gives_the_games_traceback_and_leaves_a_checkpoint_to_resume(tmp_path):
    with pytest.raises(GameError, match=r"(?s)tiny_games\.py.*the referee has left"):
        Training(**SMALL, env_args={"fails_at": 10}, save_dir=tmp_path).run()
    assert list(Run(tmp_path).checkpoints()) == [0, 2]
    Training(env_name=DUEL, continue_training=True, load_dir=tmp_path).run()
    assert list(Run(tmp_path).checkpoints()) == [0, 2, 4]


def test_a_checkpoint_starts_no_game_that_the_user_has_not_named(tmp_path):
    Training(**SMALL | {"num_frames": 1}, env_args={"program": "/bin/anything"}, save_dir=tmp_path).run()
    resume = {"continue_training": True, "load_dir": tmp_path, "num_frames": 1, "test": True}
    with pytest.raises(InputError, match="env_name="):
        Training(**resume)
    with pytest.raises(InputError, match="env_args="):
        Training(**resume, env_name=DUEL)
    with pytest.raises(InputError, match="/bin/anything"):
        Training(**resume, env_name=DUEL, env_args={"length": 1})
    training = Training(**resume, env_name=DUEL.replace("/tiny", "/./tiny"), env_args={"program": "mine"})
    training.close()
    assert training.config.outside.env_args == {"program": "mine"}


@pytest.mark.usefixtures("no_workers")
def test_a_start_keeps_its_central_critic_learning_and_its_shape(tmp_path):
    Training(**SMALL | {"num_frames": 1}, critic="state", normalize_observations=True, save_dir=tmp_path).run()
    training = Training(**SMALL, teams={"red": {"start": tmp_path}}, test=True)
    training.run()
    before, after = load_policy(tmp_path, "red"), training.master.rosters["red"].players[0].policy
    assert not next(before.network.critic.parameters()).equal(next(after.network.critic.parameters()))
    with pytest.raises(InputError, match="width= cannot change"):
        Training(**SMALL, teams={"red": {"start": tmp_path, "width": 24}}, test=True)


def test_a_function_makes_the_game_and_the_run_repeats_on_any_number_of_workers():
    def factory():
        from mpe2 import simple_push_v3

        return simple_push_v3.parallel_env(max_cycles=3, continuous_actions=True)

    weights = []
    for workers in (1, 2):
        training = Training(**SMALL | {"env_name": factory, "threads": 2}, workers=workers, test=True)
        training.run()
        weights.append([p.tolist() for p in training.master.rosters["agent"].players[0].policy.network.parameters()])
    assert weights[0] == weights[1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"teams": {"green": {"lr": 0.1}}}, "no team green"),
        ({"teams": {"red": {"players": ["bot:rush"]}}}, "bot:random"),
        ({"teams": {"red": {"players": ["bot:idle"]}, "blue": {"players": ["bot:idle"]}}}, "nobody to train"),
        ({"num_games": 10**5}, "4096"),
        ({"width": 4096, "heads": 64, "rounds": 16, "league": True, "pool_size": 256}, "width="),
        ({"algo": "dqn", "critic": "state"}, "state"),
        ({"league": True, "env_args": {"possible_agents": ["red_0"]}}, "two teams"),
        (
            {
                "teams": {"guards": {"start": "zoo:guards"}},
                "width": None,
                "env_args": {"possible_agents": ["guards_0"]},
            },
            "another game",
        ),
    ],
)
@pytest.mark.usefixtures("no_workers")
def test_what_does_not_fit_is_refused_before_anything_is_written(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        Training(**SMALL | settings, save_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
