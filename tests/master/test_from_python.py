"""Whatever the command can do, Python can."""

import builtins
import pickle
import sys

import pytest
import torch

import eval
from fortattack import InputError
from fortattack.utils.errors import flags_in_errors
from fortattack_cli import main
from master import NetworkPolicy, Training, load_policy, load_team
from master.runs.loading import load_player
from models import TeamNetwork

TINY = {
    "num_agents": 4,
    "num_env_steps": 4,
    "num_games": 2,
    "num_steps": 4,
    "num_frames": 16,
    "width": 16,
    "threads": 1,
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, one_thread):
    monkeypatch.chdir(tmp_path)


def test_a_run_is_a_player_and_results_are_rows():
    run = Training(**TINY, save_dir="./run").run()
    assert [row["env_steps"] for row in run.rows()] == [8, 16]
    assert load_policy(run, "guards").memory_size == 0
    assert load_team(f"{run}@0", "guards").act({}) == {}
    assert (
        Training(**TINY, attackers=run, train_guards_only=True, test=True).master.rosters["attackers"].players[0].name
        == "./run"
    )

    table = eval.match(run, ["bot:idle", run], 3)
    rows = table.rows()
    assert [(row["guards"], row["attackers"]) for row in rows] == [("./run", "bot:idle"), ("./run", "./run")]
    assert [row["attackers/return"] for row in rows] == table.returns("attackers")[0].tolist()
    assert all(row["guards/low"] < row["guards/win_rate"] == 1 for row in rows)

    swept = eval.sweep(run, ["bot:idle", "bot:rush"], 2)
    last = {"team": "guards", "checkpoint": 2, "opponent": "bot:rush", "win_rate": 1, "return": swept.returns[-1, 1]}
    last |= {"wins": 2, "draws": 0, "losses": 0, "draw_rate": 0, "score": 1}
    assert swept.rows()[-1] == last


def test_a_policy_is_a_player():
    policy = load_policy("zoo:guards", "guards")
    table, named = (
        eval.match(player, "bot:rush", 2, max_steps=4, paper_game=True) for player in (policy, "zoo:guards")
    )
    assert table.players["guards"] != [load_player(policy.snapshot(), "guards").name]
    assert table.returns("guards") == named.returns("guards")
    assert load_team(policy, "guards").act({}) == {}


def test_a_lone_callback_and_slots_by_number():
    def still(obs, rng):
        return 0 * obs["alive"]

    training, updates = Training(**TINY, guard_slots={1: still}, attacker_slots={0: "bot:rush"}, test=True), []
    training.run(lambda metrics: updates.append(metrics["update"]))
    assert updates == [1, 2]
    assert "still" in training.master.rosters["guards"].stand_ins[1].name
    assert training.master.rosters["attackers"].stand_ins[0].name == "bot:rush"


def test_a_saved_policy_plays_for_any_team_unless_one_is_named():
    policy = NetworkPolicy(TeamNetwork(16, seed=3))
    for team in ("guards", "attackers"):
        loaded = load_policy(policy.save("any.pt", overwrite=True), team)
        torch.testing.assert_close(loaded.network.state_dict(), policy.network.state_dict(), atol=0, rtol=0)
    assert eval.match("any.pt", "any.pt", 1, max_steps=2).guard_win == 1
    started = Training(**TINY, teams={"guards": {"start": "any.pt"}}, test=True).master.rosters["guards"].players[0]
    assert torch.equal(started.policy.network.mix.weight, policy.network.mix.weight)
    with pytest.raises(InputError, match="holds no attackers, only guards"):
        load_policy(policy.save("one.pt", "guards"), "attackers")
    with pytest.raises(InputError, match="give overwrite=True"):
        policy.save("one.pt")


def test_seeds_are_the_runs_that_each_would_be_alone_and_take_objects():
    seen, settings = [], TINY | {"reward": lambda team, obs, reward, next_obs: 2 * reward}
    runs = Training(**settings, seeds=range(2), save_dir="study").run([seen.append])
    alone = Training(**settings, seed=1).run()
    assert [run.path.name for run in runs] == ["seed0", "seed1"]
    assert len(seen) == 4
    first, second, expected = (load_policy(run, "guards").network.mix.weight for run in (*runs, alone))
    assert torch.equal(second, expected)
    assert not torch.equal(first, second)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seeds": 3}, "expected a list"),
        ({"seeds": [1, 1]}, "seeds= names a seed twice"),
        ({"seeds": [1], "seed": 1}, "seed= and seeds="),
    ],
)
def test_bad_seeds_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Training(**settings)


def test_eval_interval_is_heeded_and_callbacks_see_its_figures():
    seen, held_out = [], {"eval_guards": "bot:hold", "eval_attackers": "bot:rush", "num_eval_episodes": 1}
    run = Training(**TINY, **held_out, eval_interval=2).run([seen.append])
    assert ["guards/held_out" in metrics for metrics in seen] == [False, True]
    assert run.checkpoint("best").name == "ep2.pt"


@pytest.mark.parametrize("place", ["terminal", "notebook", "log"])
def test_a_bar_shows_where_someone_watches(place, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setattr(builtins, "get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    Training(**TINY, test=True).run()
    out, err = capsys.readouterr()
    assert ("\r████████████ 100%" in out, "100%" in err) == (place == "notebook", place == "terminal")
    assert place != "log" or out == err == ""


def test_errors_name_keywords_in_python_and_flags_in_the_command(capsys):
    with pytest.raises(InputError, match=r"^continue_training= needs load_dir=RUN$"):
        Training(continue_training=True)
    assert main(["train", "--continue-training"]) == 2
    assert capsys.readouterr().err == "fortattack: --continue-training needs --load-dir RUN\n"


@pytest.mark.parametrize(
    "text",
    [
        "runs/my --lr run exists",
        "a--lr and --lr=3 and --lr.pt",
        "there is no player 'my --lr run'",
        "pip install lz4 && pip install --no-deps x",
        "run fortattack match --guards x",
    ],
)
def test_paths_and_shell_commands_are_never_rewritten(text):
    error = pickle.loads(pickle.dumps(InputError(f"{text}: use --device cpu, or --x", python={"--x": "y"})))
    assert str(error) == f"{text}: use device='cpu', or y"
    with flags_in_errors():
        assert str(error) == f"{text}: use --device cpu, or --x"
