import json
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from eval import sweep
from fortattack.utils.errors import InputError
from master import Callback, Training, load_policy
from master.config.resolve import merge_settings

TINY = {"num_games": 8, "num_steps": 4, "num_frames": 128, "num_agents": 4, "num_env_steps": 3, "threads": 1}
TINY |= {"device": "cpu", "handicap": 0}
PAPER_ENSEMBLE = (220, 650, 1240, 1600, 2520)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tiny(**settings):
    return Training(**TINY | settings)


def metrics_of(run):
    lines = (run.path / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


def names(training, team):
    return [player.name for player in training.master.rosters[team].players]


def same_weights(first, second):
    return all(map(torch.equal, first.network.parameters(), second.network.parameters()))


class OnUpdate(Callback):
    def __init__(self, work):
        self.on_update = work


def test_a_run_folder_holds_checkpoints_metrics_and_tensorboard_logs():
    training = tiny(save_dir="run", save_interval=3, log_interval=2, log_dir="board", lr=np.float32(0.001))
    assert not Path("marlsave").exists()
    run = training.run([OnUpdate(lambda _, metrics: metrics.update(odd=float("nan")))])
    assert (run.path, list(run.checkpoints())) == (Path("marlsave/run"), [0, 3, 4])
    assert torch.load(run.checkpoint(), weights_only=True)["settings"]["lr"] == pytest.approx(0.001)
    metrics = metrics_of(run)
    assert [(m["update"], m["env_steps"], m["odd"]) for m in metrics] == [(n, 32 * n, None) for n in (1, 2, 3, 4)]

    board = EventAccumulator(str(run.path / "board")).Reload()
    tags = {f"agent{agent}/training_reward" for agent in range(4)}
    tags |= {"all/value_loss", "all/action_loss", "all/dist_entropy"}
    tags |= {"outcome/attackers_dead", "outcome/time_up", "outcome/fort_reached"}
    for team in ("guards", "attackers"):
        tags |= {f"{team}/{key}" for key in ("win_rate", "kl", "clip_fraction", "explained_variance")}
    assert tags <= set(board.Tags()["scalars"])
    logged = {event.step: event.value for event in board.Scalars("all/value_loss")}
    assert logged == pytest.approx({n: metrics[n - 1]["guards/value_loss"] for n in (2, 4)})


def test_runs_with_no_name_get_folders_of_their_own(monkeypatch):
    monkeypatch.setattr("master.runs.folder.dated_name", lambda label: label)
    paths = [tiny(save_dir="", num_frames=1, seed=7).run().path.as_posix() for _ in range(2)]
    assert paths == ["marlsave/2v2-seed7", "marlsave/2v2-seed7-2"]


def test_two_runs_aimed_at_one_folder_never_both_write():
    first, during, after = (tiny(save_dir="run", seed=seed, num_frames=1) for seed in (1, 2, 3))

    def intrude(*_):
        with pytest.raises(InputError, match="exists"):
            during.run()
        with pytest.raises(InputError, match="another process"):
            Training(continue_training=True, load_dir="run").run()

    run = first.run([OnUpdate(intrude)])
    with pytest.raises(InputError, match="exists"):
        after.run()
    assert (run.read("params.json")["seed"], len(metrics_of(run))) == (1, 1)


def test_a_time_limit_replaces_the_steps_and_drives_the_schedule():
    def pass_time(master, _):
        master.clock.seconds += 4000

    metrics = metrics_of(
        tiny(num_frames=1, time_limit=10_000, lr=0.01, lr_schedule="linear").run([OnUpdate(pass_time)])
    )
    assert [m["guards/lr"] for m in metrics] == pytest.approx([0.01, 0.006, 0.002], abs=1e-4)


def test_unshared_agents_have_weights_of_their_own():
    run = tiny(unshared=True, num_agents=5, num_frames=1).run()
    guards, attackers = (load_policy(run.path, team).network for team in ("guards", "attackers"))
    assert (len(guards.members), len(attackers.members)) == (3, 2)
    assert not torch.equal(guards.members[0].last.weight, guards.members[1].last.weight)


def test_the_originals_ensemble_defaults(reference):
    source = str(reference / "marlsave/tmp_1")
    training = tiny(train_guards_only=True, pretrained_guard=True, guard_load_dir=source, attacker_load_dir=source)
    assert names(training, "attackers") == [f"{source}@{update}" for update in PAPER_ENSEMBLE]
    assert same_weights(training.master.rosters["guards"].players[0].policy, load_policy(f"{source}@2520", "guards"))
    assert training.config.learner.lr == 1e-4


def test_one_team_may_start_from_load_dir_but_keeps_its_architecture():
    tiny(save_dir="source", width=32, num_frames=1).run()
    training = tiny(load_dir="source", pretrained_guard=True)
    guards, attackers = (roster.players[0].policy for roster in training.master.rosters.values())
    assert same_weights(guards, load_policy("source", "guards"))
    assert attackers.network.architecture.width == 32
    assert not same_weights(attackers, load_policy("source", "attackers"))
    with pytest.raises(InputError, match="width= cannot change"):
        tiny(load_dir="source", pretrained_guard=True, train_guards_only=True, width=16)


@pytest.mark.parametrize(
    "freezing",
    [{"train_guards_only": True, "attackers": ["bot:rush"]}, {"teams": {"attackers": {"players": ["bot:rush"]}}}],
)
def test_a_frozen_team_takes_no_settings_of_a_learner_unless_a_flag_froze_it(freezing):
    table = {"algo": "a2c"}
    with pytest.raises(InputError, match="attackers is frozen, so its algo would have no effect"):
        tiny(**freezing | {"teams": {"attackers": freezing.get("teams", {}).get("attackers", {}) | table}})
    assert names(tiny(**merge_settings({"teams": {"attackers": table}}, freezing)), "attackers") == ["bot:rush"]


def test_settings_of_the_run_that_nothing_reads_are_noted():
    assert tiny(replay_size=9, matchmaker="nash").notes == [
        "Of no effect with ppo: --replay-size.",
        "Of no effect without --league: --matchmaker.",
    ]
    assert not tiny(replay_size=9, teams={"guards": {"algo": "dqn"}}).notes
    assert not Training(**tiny(algo="dqn", preset="paper").config.flat()).notes


def test_a_stand_in_plays_its_slot_alone():
    played = []

    class Watch(Callback):
        def on_step(self, master, actions):
            played.append(actions["guards"])

    tiny(guard_slots=["1=bot:idle"], test=True).run([Watch()])
    assert np.concatenate(played).any(axis=0).tolist() == [True, False]


def test_a_league_takes_bots_published_checkpoints_and_other_runs(reference):
    tiny(save_dir="other", num_frames=1).run()
    outsiders = ["bot:rush", str(reference / "marlsave/tmp_1/ep220.pt"), "other"]
    league = {"league": True, "snapshot_interval": 3, "exploiter_share": 0.2, "exploiter_interval": 4, "pool_size": 4}
    players = tiny(**league, pool_share=0.4, attackers=outsiders).run().read("league.json")["players"]
    assert [p["name"] for p in players["attackers"]] == ["learner", "exploiter", *outsiders, "ep3", "exploiter4"]
    scripts = ["bot:hold", "bot:patrol", "bot:hunt"]  # where no others are named
    assert [p["name"] for p in players["guards"]] == ["learner", "exploiter", *scripts, "ep3", "exploiter4"]


def test_a_league_is_swept_against_its_own_attackers():
    run = tiny(league=True, save_interval=1).run()
    attackers = sweep(run.path, episodes=1, checkpoints=[0]).attackers
    assert attackers and all("@" in name for name in attackers)


def test_a_league_with_one_team_frozen_trains_only_the_other():
    training = tiny(league=True, train_attackers_only=True, guards=["bot:hold", "bot:hunt"], snapshot_interval=3)
    last = metrics_of(training.run())[-1]
    assert (names(training, "guards"), names(training, "attackers")) == (["bot:hold", "bot:hunt"], ["learner", "ep3"])
    assert ("guards/kl" in last, "attackers/kl" in last) == (False, True)
