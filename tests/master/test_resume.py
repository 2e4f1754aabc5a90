import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

from eval import sweep
from fortattack.utils.errors import InputError
from master import Callback, Training, load_policy
from master.config.trust import check_game_is_named
from master.runs.checkpoint import Checkpoint
from master.runs.folder import Run
from master.runs.seeds import settings_for_seeds

TINY = {"num_games": 8, "num_steps": 4, "num_frames": 64, "num_agents": 4, "num_env_steps": 6, "threads": 1}
TINY |= {"device": "cpu", "save_interval": 1}
LEAGUE = {"league": True, "snapshot_interval": 2, "exploiter_interval": 3, "pool_size": 3, "attackers": ["bot:rush"]}
LEAGUE |= {"pool_share": 0.4, "exploiter_share": 0.2, "handicap": 0.8, "team_reward": 0.5, "entropy_floor": 2}


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiny(**settings):
    return Training(**TINY | settings)


def resumed(run, **settings):
    return Training(continue_training=True, load_dir=run, threads=1, device="cpu", **settings)


class StopAt(Callback):
    def __init__(self, update):
        self.update = update

    def on_update(self, master, metrics):
        if master.clock.update == self.update:
            master.stop()


@contextmanager
def dying_at(name):
    """End the block as a kill would, just when a file of this name is half written."""

    def replace(draft, path, replace=Path.replace):
        if path.name == name:
            draft.with_name(draft.name.replace(str(os.getpid()), "1")).write_text("half")
            raise SystemExit
        return replace(draft, path)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", replace)
        yield


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def plain(value):
    """With arrays as bytes and times left out, so that == compares it exactly."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "seconds"}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return np.asarray(value).tobytes() if isinstance(value, np.ndarray | torch.Tensor) else value


def outcome(run):
    last, lines = Checkpoint.load(run.checkpoint()), (run.path / "metrics.jsonl").read_text().splitlines()
    metrics = [json.loads(line) for line in lines]
    return plain({**last.policies, **last.training, "metrics": metrics, "league": run.read("league.json")})


@pytest.mark.parametrize("more", [{}, {"exploiters": ["runner", "copy", "fighter"], "team_reward_rise": 0.4}])
def test_a_league_ends_the_same_whether_or_not_it_was_stopped_or_forked(more):
    league = LEAGUE | more | {"num_frames": 320, "save_interval": 5}
    whole = outcome(tiny(**league, save_dir="whole").run())
    assert [len(pool) for pool in whole["matchmaker"]["snapshots"]] == [3, 3]
    assert whole["metrics"][4]["guards/handicap"] > 0

    halted = tiny(**league, save_dir="halves").run([StopAt(5)])
    assert list(halted.checkpoints()) == [0, 5]
    assert resumed("halves").run() == halted
    assert outcome(halted) == whole

    before = contents(halted.path)
    fork = resumed("halves", ckpt=5).run([StopAt(7)])
    assert outcome(resumed(fork.path).run()) == whole
    assert contents(halted.path) == before


def test_dqn_ends_the_same_whether_or_not_it_was_stopped():
    dqn = {"algo": "dqn", "replay_size": 80, "replay_batch": 32, "target_interval": 3, "num_frames": 192}
    whole = outcome(tiny(**dqn, dropout_masking=True, save_dir="whole").run())
    with dying_at("ep4.pt"):  # when that update's replay is already saved
        tiny(**dqn, dropout_masking=True, save_dir="halves").run()
    halted = Run.find("halves")
    assert outcome(resumed("halves").run()) == whole
    assert not list(halted.path.glob(".ep*"))
    assert [path.name for path in halted.path.glob("replay*")] == ["replay6.pt"]


FROZEN = {"train_guards_only": True, "attackers": ["zoo:attackers"], "num_frames": 32}


@pytest.mark.parametrize("file", ["attackers-0.pt", "params.json", "ep0.pt"])
def test_a_run_that_dies_before_its_first_checkpoint_can_be_repeated_or_resumed(file):
    whole = tiny(**FROZEN, save_dir="whole").run()
    for name in ("repeated", "resumed"):
        with dying_at(file):
            tiny(**FROZEN, save_dir=name).run()
    for run in (tiny(**FROZEN, save_dir="repeated").run(), resumed("resumed").run()):
        assert outcome(run) == outcome(whole)
        assert {path.name for path in run.path.iterdir()} == {path.name for path in whole.path.iterdir()}


def test_another_run_may_take_the_folder_of_one_that_never_began():
    for file in (".launch.json", "ep0.pt"):
        with dying_at(file):
            tiny(**FROZEN, league=True, save_dir="run").run()
    Path("marlsave/run/notes.txt").write_text("mine")
    run = tiny(save_dir="run").run()
    assert (run.read("opponents.json"), run.read("league.json")) == ({}, {})
    assert (run.path / "notes.txt").read_text() == "mine"

    for path in run.checkpoints().values():  # this one did begin, and its metrics are worth keeping
        path.unlink()
    with pytest.raises(InputError, match="exists"):
        tiny(save_dir="run")


def test_a_fork_that_dies_before_its_first_checkpoint_resumes_as_that_fork():
    whole = outcome(tiny(save_dir="run").run())
    with dying_at("ep1.pt"):
        resumed("run", ckpt=1, save_dir="fork").run()
    fork = resumed("fork").run()
    assert (fork.path.name, list(fork.checkpoints()), outcome(fork)) == ("fork", [1, 2], whole)


def test_a_launch_alone_starts_no_game():
    Run(Path("run")).write(".launch.json", {"env_name": "strangers_game"})
    with pytest.raises(InputError, match="if you trust that game"):
        resumed("run")


def test_a_handicap_ends_when_a_resumed_run_has_none():
    assert tiny(**LEAGUE, num_frames=320, save_dir="run").run([StopAt(5)])
    for settings, is_kept in [({}, True), ({"handicap": 0}, False)]:
        training = resumed("run", test=True, **settings)
        training.run([StopAt(6)])
        assert any(training.master.arena.handicaps.values()) == is_kept


def test_seeds_that_had_not_begun_start_when_their_study_resumes():
    tiny(**settings_for_seeds({"save_dir": "study"}, [0, 1])[0], lr=0.123).run([StopAt(1)])
    first, second = (
        Training(**run) for run in settings_for_seeds({"continue_training": True, "load_dir": "study"}, [0, 1])
    )
    assert (first.master.clock.update, second.master.clock.update) == (1, 0)
    assert (second.config.run.seed, second.config.learner.lr, second.run().path.name) == (1, 0.123, "seed1")


def test_a_games_name_gives_a_folder_name_that_windows_accepts():
    assert Run.create("", 'pkg:Env/v1 <"a">|?*\\ .').path.name.endswith("-pkg-Env-v1-a")


def test_a_new_budget_counts_from_the_checkpoint_and_nothing_is_overwritten():
    run = tiny(save_dir="run").run()
    before = {path: path.read_bytes() for path in run.checkpoints().values()}
    assert resumed("run").is_finished
    assert resumed("run", num_frames=96).run() == run
    assert [m["env_steps"] for m in outcome(run)["metrics"]] == [32, 64, 96, 128, 160]
    assert run.read("params.json")["num_frames"] == 160
    assert all(path.read_bytes() == content for path, content in before.items())
    timed = resumed("run", time_limit=7)
    assert timed.budget.seconds == timed.master.clock.seconds + 7


def test_metrics_past_the_last_checkpoint_are_replaced_after_a_crash():
    run = tiny(save_dir="run").run()
    whole = outcome(run)
    run.checkpoint().unlink()
    with (run.path / "metrics.jsonl").open("a") as file:
        file.write('{"update": 3, "env')
    assert outcome(resumed("run").run()) == whole


@pytest.mark.parametrize("change", [{"num_agents": 6}, {"train_guards_only": True}, {"league": True}])
def test_other_games_or_players_fork(change):
    source = tiny(save_dir="run", teams={"attackers": {"algo": "a2c"}}).run()
    before = contents(source.path)
    assert list(resumed("run", num_frames=1, **change).run().checkpoints()) == [2, 3]
    assert contents(source.path) == before


def test_a_fork_with_another_seed_plays_other_games():
    whole = outcome(tiny(save_dir="run").run())
    assert outcome(resumed("run", ckpt=1, seed=99).run())["guards"] != whole["guards"]


def test_a_checkpoint_of_the_original_forks_under_the_papers_settings(reference):
    Path("tmp_1").mkdir()
    shutil.copy(reference / "marlsave/tmp_1/ep220.pt", "tmp_1")
    before = contents("tmp_1")
    training = resumed("tmp_1", ckpt=220, num_steps=4, num_frames=4, ppo_epoch=1, num_mini_batch=1)
    run = training.run()
    assert (list(run.checkpoints()), training.config.learner.lr, training.config.game.num_guards) == (
        [220, 221],
        1e-4,
        5,
    )
    first, source = (load_policy(path, "attackers").state_dict() for path in (run.checkpoint(220), "tmp_1"))
    assert plain(first) == plain(source)
    assert contents("tmp_1") == before


def test_a_moved_run_resumes_and_sweeps_without_the_sources_of_its_opponents():
    tiny(save_dir="source").run()
    frozen = {"train_guards_only": True, "attackers": ["source@1", "bot:rush"], "guard_slots": ["0=source"]}
    whole = outcome(tiny(**frozen, save_dir="whole").run())
    tiny(**frozen, save_dir="run").run([StopAt(1)]).path.rename("moved")
    shutil.rmtree("marlsave")
    assert outcome(resumed("moved").run()) == whole
    result = sweep("moved", episodes=2)
    assert (list(result.attackers), np.load(result.array_file).shape) == (["source@1", "bot:rush"], (3, 4, 5))

    Path("moved/opponents.json").unlink()
    with pytest.raises(InputError, match=r"lost its opponents\.json"):
        resumed("moved")


@pytest.fixture(scope="module")
def league_run(tmp_path_factory):
    return tiny(**LEAGUE, save_dir=tmp_path_factory.mktemp("league")).run()


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["settings", "lr"], "fast"),
        (["settings", 7], 7),
        (["training", "clock", "update"], "two"),
        (["training", "budget"], None),
        (["training", "learners"], 3),
        (["training", "learners", "guards/learner", "adam", "steps"], "many"),
        (["training", "learners", "guards/learner", "adam", "mean"], torch.zeros(1)),
        (["training", "matchmaker", "payoffs", "numpy"], torch.zeros(1, 1, 2)),
        (["training", "matchmaker", "odds", "numpy"], torch.ones(9, 9)),
        (["training", "matchmaker", "snapshots", 0, 0, "policy", "architecture", "width"], 10**6),
        (["training", "collectors", 0, "drawn", "guards", "numpy"], torch.full((8,), 99)),
        (["training", "collectors", 0, "arena", "rng"], {}),
    ],
)
def test_damage_inside_a_checkpoint_is_refused_before_training(league_run, place, value):
    shutil.copytree(league_run.path, "run")
    part = content = torch.load("run/ep2.pt", weights_only=True)
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    torch.save(content, "run/ep2.pt")
    with pytest.raises(InputError, match=r"ep2\.pt is damaged"):
        resumed("run", num_frames=1)


def test_a_resumption_that_another_has_overtaken_changes_nothing():
    run = tiny(save_dir="run").run([StopAt(1)])
    late = resumed("run")
    resumed("run").run()
    before = contents(run.path)
    with pytest.raises(InputError, match="meanwhile"):
        late.run()
    assert contents(run.path) == before


@pytest.mark.parametrize(
    ("stored", "given"),
    [("a.env", "a.env:parallel_env"), ("a.env", "env"), ("a.env:make", "new/env.py:make"), (r"C:\a\env.py", "env.py")],
)
def test_a_game_may_move_or_be_named_another_way(stored, given):
    check_game_is_named({"env_name": stored}, {"env_name": given}, "run")
    with pytest.raises(InputError, match="was trained on"):
        check_game_is_named({"env_name": stored}, {}, "run")


@pytest.mark.parametrize(
    ("stored", "given"), [("a.env", "b.env"), ("a.py", "b.py"), ("a:Red.make", "a:Blue.make"), ("a:make", "a")]
)
def test_another_game_is_not_taken_for_the_one_that_was_trained_on(stored, given):
    with pytest.raises(InputError, match="was trained on"):
        check_game_is_named({"env_name": stored}, {"env_name": given}, "run")


@pytest.mark.parametrize("kept", [0, 2000])
def test_a_cut_off_newest_checkpoint_names_the_one_before_and_each_cure_works(kept):
    run = tiny(save_dir="run").run()
    whole, newest = outcome(run), run.checkpoint()
    newest.write_bytes(newest.read_bytes()[:kept])
    for attempt in (lambda: resumed("run"), lambda: load_policy("run", "guards")):
        with pytest.raises(InputError, match=r"ep2\.pt is .*: delete it, .* with ckpt=1 or as marlsave.run@1"):
            attempt()
    assert outcome(resumed("run", ckpt=1).run()) == whole
    newest.unlink()
    assert outcome(resumed("run").run()) == whole


def test_repeating_the_team_flags_resumes_in_place_whatever_became_of_their_source():
    tiny(save_dir="source").run()
    flags = {"train_guards_only": True, "attacker_load_dir": "source", "pretrained_guard": True}
    run = tiny(**flags, guard_load_dir="source", save_dir="run").run([StopAt(1)])
    shutil.rmtree("marlsave/source")
    assert resumed("run", **flags).home == resumed("run", train_guards_only=True).home == run


def test_a_self_play_run_forks_into_a_league_with_its_network_and_the_settings_that_were_given():
    tiny(save_dir="run", value_loss_coef=0.2).run()
    training = resumed("run", league=True, num_frames=1)
    training.run()
    config = training.config
    assert (config.network.heads, config.network.mirror) == (2, False)
    assert (config.learner.value_loss_coef, config.learner.entropy_coef, config.run.num_games) == (0.2, 0.025, 8)
