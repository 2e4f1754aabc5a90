"""`[[stages]]` and mixtures, as one run."""

import json

import numpy as np
import pytest
import torch

from eval import match, sweep
from eval.checks.trial import run_checks
from examples.capture_the_flag import CaptureTheFlag
from fortattack import InputError
from fortattack_cli import main
from fortattack_cli.progress import closing_words
from master import Callback, Training, load_policy
from master.callbacks.progress import TrainingProgress
from master.runs.checkpoint import Checkpoint
from tests.master.test_growing import Yard
from tests.skirmish import Skirmish

pytestmark = pytest.mark.usefixtures("one_thread", "no_workers", "no_pictures")

TINY = {"num_games": 4, "num_steps": 4, "threads": 1, "eval_interval": 0, "width": 16}  # 16 steps an update
LEAGUE = {"league": True, "snapshot_interval": 1, "exploiter_interval": 3, "save_interval": 1}


def stages(*games, num_frames=32):
    return [{"num_frames": num_frames} | game for game in games]


def untimed(run):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in run.rows()]


class Saved(Yard):
    def state_dict(self):
        return {"time": self.time}

    def load_state_dict(self, state):
        self.time = state["time"]


@pytest.mark.parametrize(
    "settings",
    [
        LEAGUE | {"num_env_steps": 5, "stages": stages({"num_agents": 2}, {"num_agents": [4, 6]}, {"laser_length": 1})},
        {
            "env_name": Saved,
            "stages": stages({}, {"env_args.own": 4, "env_args.agents": [2, 3]}, {"env_args.actions": 4}),
        },
    ],
    ids=["a league", "a player that grows"],
)
def test_a_run_that_stops_after_every_update_is_the_unbroken_one(tmp_path, settings):
    whole = Training(**TINY, **settings, save_dir=tmp_path / "whole").run()
    assert [row["stage"] for row in whole.rows()] == [1, 1, 2, 2, 3, 3]
    assert [row["progress"] for row in whole.rows()] == pytest.approx(np.arange(1, 7) / 6)

    training = Training(**TINY, **settings, save_dir=tmp_path / "broken")
    while not training.is_finished:
        broken = training.run(lambda metrics, master=training.master: master.stop())
        training = Training(continue_training=True, load_dir=str(broken), threads=1)
    assert broken.path == tmp_path / "broken" and untimed(broken) == untimed(whole)
    ours, theirs = (Checkpoint.load(run.checkpoint()) for run in (broken, whole))
    for team, policy in theirs.policies.items():
        torch.testing.assert_close(ours.policies[team]["weights"], policy["weights"], atol=0, rtol=0)


def test_a_config_mixes_sizes_with_a_score_for_each_and_is_judged_as_it_last_trained(tmp_path):
    (config := tmp_path / "stages.toml").write_text(
        "num_games = 6\nnum_steps = 4\nnum_env_steps = 3\nthreads = 1\neval_interval = 50\nnum_eval_episodes = 2\n"
        "[teams.guards]\nheld_out = ['bot:hold']\n[teams.attackers]\nheld_out = ['bot:rush']\n"
        "[[stages]]\nnum_frames = 10\nnum_agents = 2\n[[stages]]\nnum_frames = 10\nnum_agents = [4, 6]\n"
    )
    assert main(["train", "--config", str(config), "--save-dir", str(tmp_path / "run")]) == 0
    first, second = Training(continue_training=True, load_dir=str(tmp_path / "run")).home.rows()
    assert "guards/held_out" in first
    for figure in ("guards/score", "attackers/return", "attackers/held_out_win_rate"):
        assert second[figure] == pytest.approx(np.mean([second[f"{figure}/num_agents={size}"] for size in (4, 6)]))
    for player, size in (("run@1", 1), ("run", 2)):
        assert match(f"{tmp_path}/{player}", "bot:rush", episodes=1).sizes == {"guards": size, "attackers": size}
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "run.pt")]) == 0
    for player, size, is_new in (("run", 3, False), ("run.pt", 3, False), ("run.pt", 4, True), ("run@1", 3, True)):
        table = match(f"{tmp_path}/{player}", "bot:rush", episodes=1, num_guards=size, num_attackers=size)
        assert any("trained in another game" in line for line in table.conditions) == is_new
    repeated = Training(**json.loads((tmp_path / "run" / "params.json").read_text()) | {"test": True})
    assert repeated.budget.steps == 48 and not any("budget" in note for note in repeated.notes)


def test_a_mixture_that_starts_with_an_earlier_stages_game_is_known_to_its_players(tmp_path, capsys):
    plan = stages({"num_agents": 2}, {"num_agents": [2, 4]}, num_frames=16)
    run = Training(**TINY, stages=plan, save_interval=1, save_dir=tmp_path / "run").run()
    for player, has_met in ((f"{run}@1", False), (str(run), True)):
        out = str(tmp_path / f"{has_met}.pt")
        assert main(["export", player, "--out", out]) == 0
        assert ("num_agents=2; num_agents=4" in capsys.readouterr().out) == has_met
        for each in (player, out):
            table = match(each, "bot:rush", episodes=1, num_guards=2, num_attackers=2)
            assert any("trained in another game" in line for line in table.conditions) != has_met


class Breaks(Yard):
    def __init__(self, num_games, rng, after=None):
        super().__init__(num_games, rng)
        self.after = after

    def step(self, actions):
        if self.after is not None:
            self.after -= 1
            assert self.after >= 0
        return super().step(actions)


def test_a_game_that_breaks_in_a_later_stage_is_found_early_and_named():
    def settings(after):
        return TINY | {"env_name": Breaks, "stages": stages({}, {"env_args.after": after}), "test": True}

    with pytest.raises(AssertionError, match="in stage 2"):
        Training(**settings(0))
    with pytest.raises(AssertionError, match="in stage 2"):
        Training(**settings(2)).run()
    with pytest.raises(AssertionError, match="in stage 2"):
        run_checks(settings(2) | {"env_name": f"{__name__}:Breaks"})


def test_a_sweep_plays_the_last_game_with_the_checkpoints_that_fit_it(tmp_path, monkeypatch):
    monkeypatch.setattr("eval.sweeps.plot_sweep", lambda *arguments, **_: arguments[3].write_bytes(b"plot"))
    plan = stages({}, {"env_args.own": 4}, {"env_args": {"own": 4, "agents": 3}}, num_frames=16)
    run = Training(env_name=Yard, stages=plan, algo="qmix", save_dir=tmp_path / "run", **TINY).run()
    swept = sweep(run, episodes=1, game={"env_name": Yard})
    assert (list(run.checkpoints()), swept.data[:, 0, 0].tolist(), swept.sizes) == ([0, 1, 2, 3], [2, 3], {"crew": 3})


def test_one_player_of_a_league_plays_both_sides_of_every_stage(tmp_path):
    plan = stages({"env_args.size": 1}, {"env_args.size": [1, 2]})
    game = {"env_name": CaptureTheFlag, "num_env_steps": 5, "symmetric": True, "teams": {"red": {"pool": ["bot:raid"]}}}
    training = Training(**game, **TINY, **LEAGUE, stages=plan, save_dir=tmp_path / "run")
    training.run()
    red, blue = (roster.players[0] for roster in training.master.rosters.values())
    assert red is blue and "teammates" in red.policy.network.architecture.groups[0].shapes


class Shown(Callback):
    """Lists its own first and last calls."""

    def __init__(self):
        self.calls = []

    def on_start(self, master):
        self.calls.append("start")

    def on_end(self, master):
        self.calls.append("end")


def test_players_and_scripts_see_each_game_of_a_mixture_as_it_is():
    teams = {"blue": {"players": ["bot:raid"]}}
    master = Training(env_name=CaptureTheFlag, teams=teams, stages=stages({"env_args.size": [1, 3]}), **TINY).master
    small = master.arena.arenas["size=1"]
    for team, rng in (("red", None), ("blue", 0)):
        policy = master.rosters[team].players[0].policy
        alone = policy if rng is None else load_policy("bot:raid", team, arena=small)
        expected = alone.explain(small.observe(team), alone.blank_memory(2, 1)).probs
        found = policy.explain(master.arena.observe(team), policy.blank_memory(4, 3)).probs
        np.testing.assert_allclose(found[:2, :1], expected, atol=1e-6)
    assert master.arena.observe("red")["alive"].sum(axis=1).tolist() == [1, 1, 3, 3]


def test_a_mixtures_script_also_plays_one_of_its_games_without_the_state():
    teams, plan = {"blue": {"players": ["bot:raid"]}}, stages({"env_args.size": [1, 3]})
    master = Training(env_name=CaptureTheFlag, teams=teams, stages=plan, critic="state", test=True, **TINY).master
    script, large = master.rosters["blue"].players[0].policy, master.arena.arenas["size=3"]
    seen = {key: array for key, array in large.observe("blue").items() if key != "state"}
    alone, memory = load_policy("bot:raid", "blue", arena=large), script.blank_memory(2, 3)
    found, expected = (each.act(seen, memory, np.random.default_rng(0)).actions for each in (script, alone))
    np.testing.assert_array_equal(found, expected)


def test_the_command_that_goes_on_with_a_stopped_run_leaves_out_its_stages_arguments(tmp_path):
    plan = stages({"env_args.points_at": "opponents"})
    training = Training(env_name=Yard, stages=plan, save_dir=tmp_path / "run", **TINY)
    run = training.run(lambda master, metrics: master.stop())
    assert "--continue-training" in (words := closing_words(training, run, [])) and "points_at" not in words


def test_a_mixture_points_only_at_rows_that_its_game_has_and_counts_only_its_agents(tmp_path):
    games = [{"rows": 1, "actions": 2, "agents": 1}, {"rows": 3, "actions": 4, "agents": 3}]
    game = {"env_name": Yard, "env_args": {"points_at": "opponents"}, "mirror": False}
    training = Training(**TINY, **game, stages=stages({"env_args": games}), save_dir=tmp_path / "run")
    assert training.master.arena.observe("crew")["action_mask"][:, 0].sum(axis=1).tolist() == [2, 2, 4, 4]
    teams = {"crew": {"slots": ["1=bot:idle", "2=bot:idle"]}}
    training = Training(**TINY, **game, stages=stages({"env_args": games}), teams=teams, test=True)
    training.master.rosters["crew"].players[0].policy.network.members[0].head.bias.data[0] = 100
    rows = []
    training.run(rows.append)
    for key in ("crew/return/rows=1,actions=2,agents=1", "crew/return"):
        assert rows[-1][key] == pytest.approx(5)  # a point a step


def test_a_stage_ends_at_its_score_and_the_run_is_that_much_shorter(tmp_path):
    plan = stages({"until_score": -1}, {"until_score": 100}, {"until_score": -1}, num_frames=64)
    settings = TINY | {"eval_interval": 2, "num_eval_episodes": 2}
    run = Training(env_name=Yard, stages=plan, save_dir=tmp_path / "run", **settings).run(shown := Shown())
    assert [row["stage"] for row in run.rows()] == [1, 1, 2, 2, 2, 2, 3, 3]
    assert run.is_finished and shown.calls == ["start", "end"]
    assert run.best()["crew"]["update"] == 8  # scores compare only within a stage


def test_a_short_stage_that_may_end_at_a_score_is_judged_unasked(tmp_path):
    settings = {name: value for name, value in TINY.items() if name != "eval_interval"}
    plan = stages({"until_score": -1}, {}, num_frames=64)
    training, lines = Training(env_name=Yard, stages=plan, save_dir=tmp_path / "run", **settings), []
    run = training.run(TrainingProgress(training.venue, lines.append))
    assert [row["stage"] for row in run.rows()] == [1, 2, 2, 2, 2]
    assert sum(line.startswith("Stage 1 ended at 16 steps.  held-out") for line in lines) == 1


def test_a_mixture_is_judged_less_often_as_each_of_its_games_is_played():
    settings = {name: value for name, value in TINY.items() if name != "eval_interval"} | {"test": True}
    one, four = ({"env_args": {"agents": sizes}} for sizes in (2, [2, 3, 4, 5]))
    lone, mixed = (Training(env_name=Yard, stages=stages({}, game), **settings).config.run for game in (one, four))
    assert mixed.eval_interval == pytest.approx(4 * lone.eval_interval, abs=4)


def test_the_slots_that_fill_a_mixture_up_do_not_change_what_is_derived():
    plans = (stages({"env_args.agents": sizes}) for sizes in (2, [2, 9]))
    lone, mixed = (Training(env_name=Yard, stages=plan, test=True, **TINY).config.learner for plan in plans)
    assert mixed.entropy_coef == lone.entropy_coef


def test_a_finished_run_takes_more_stages_in_a_fork(tmp_path):
    run = Training(env_name=Yard, stages=stages({}), save_dir=tmp_path / "run", **TINY).run()
    more = {"stages": stages({}, {"env_args.agents": 3}), "save_dir": tmp_path / "more"}
    assert [row["stage"] for row in Training(continue_training=True, load_dir=str(run), **more).run().rows()] == [
        1,
        1,
        2,
        2,
    ]


def test_a_game_in_workers_has_stages_and_its_stored_text_is_not_trusted(tmp_path):
    plan = stages({"env_args.red": [1, 3]}, {"env_args": {"red": 2, "render_mode": "rgb_array"}}, num_frames=16)
    run = Training(env_name=Skirmish, stages=plan, algo="dqn", save_dir=tmp_path / "run", **TINY).run()
    assert [row["stage"] for row in run.rows()] == [1, 2]
    with pytest.raises(InputError, match="render_mode"):
        Training(env_name=Skirmish, continue_training=True, load_dir=str(run))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"stages": [{"num_agents": 4}]}, "stage 1: it has no num_frames"),
        ({"stages": {"num_frames": 4}}, r"\[\[stages\]\]"),
        ({"stages": stages({}, {"lr": 0.1})}, "stage 2: lr is no setting of the game: set it for the whole run"),
        ({"stages": stages({"num_agent": 4})}, "did you mean num_agents"),
        ({"stages": stages({"num_agents": [4, 1]})}, "stage 1: num_agents cannot be 1"),
        ({"stages": stages({"env_name": "os:system"})}, "one env_name"),
        ({"stages": stages({"until_score": 0.5})}, "eval.interval"),
        ({"stages": stages({"num_agents": [4, 6]}), "network": "mlp"}, "with num_agents=4, learner is an MLP"),
        (
            {"stages": stages({}, {"num_agents": 2}), "guard_slots": ["3=bot:hold"]},
            "stage 2: the guards have no slot 3",
        ),
        ({"stages": stages({"num_agents": 4}), "env_name": Yard}, "a setting of FortAttack"),
        ({"stages": stages({"env_args.own": [3, 4]}), "env_name": Yard}, "own=3 and own=4 at once.*`own`"),
    ],
)
def test_a_bad_stage_is_refused_before_anything_is_written(tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        Training(**TINY, **settings, save_dir=tmp_path / "run")
    assert not list(tmp_path.iterdir())
