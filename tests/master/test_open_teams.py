"""Teams whose members are drawn, differ in number, and come back."""

import json
import math
from contextlib import closing

import numpy as np
import pytest
import torch

from eval import exploit, find_roles, knock_out, match, measure_behaviour, record, render, write_report
from fortattack import parallel_env
from fortattack.game.arena import FortVenue
from fortattack.game.openness import Openness
from fortattack.game.rules import ALIVE, HEADING, Action, Outcome, X, Y
from fortattack.game.sight import Sight
from fortattack.utils.errors import InputError
from fortattack_cli import main
from master import Training, load_policy, load_team

SMALL = {"num_games": 16, "width": 16, "threads": 1, "num_env_steps": 20}
POOL = ["rest=bot:idle", "rest=bot:hunt"]


def duel(distance, max_steps=100, **openness):
    """A guard and an attacker who face each other."""
    game = FortVenue(1, 1, max_steps, openness=Openness(**openness)).for_judging().open(1).game
    game.state[0, :, X], game.state[0, :, Y] = 0, (0.3, 0.3 - distance)
    return game


def test_sizes_are_drawn_for_each_episode_and_the_absent_never_come():
    arena = FortVenue(5, 5, openness=Openness(min_guards=2, max_guards=4, max_attackers=3, respawn_steps=2)).open(600)
    guards, attackers = (arena.observe(team)["alive"] for team in arena.team_sizes)
    assert np.bincount(guards.sum(axis=1), minlength=6) == pytest.approx([0, 0, 200, 200, 200, 0], abs=40)
    assert (attackers == [True] * 3 + [False] * 2).all()
    rng, ever = np.random.default_rng(0), guards.copy()
    for _ in range(60):
        arena.step({team: rng.integers(8, size=(600, 5)) for team in arena.team_sizes})
        ever |= arena.observe("guards")["alive"]
    assert (ever == guards).all()


@pytest.mark.parametrize(("distance", "wait"), [(0.2, 63), (0.7, 21)])
def test_the_dead_come_back_at_their_start_and_the_sooner_the_longer_the_shot(distance, wait):
    game = duel(distance, respawn_steps=80)
    shot = game.step([[Action.SHOOT, Action.WAIT]])
    assert (shot.outcome[0], shot.reward[0, 0]) == (Outcome.PLAYING, pytest.approx(2.9))
    alive = [game.step([[Action.WAIT] * 2]) and game.state[0, 1, ALIVE] for _ in range(wait)]
    assert alive == [0] * (wait - 1) + [1]
    assert game.state[0, 1, Y] <= -0.64
    assert game.state[0, 1, HEADING] == math.pi / 2


def test_an_ad_hoc_guard_is_paid_for_lasting_and_loses_by_its_death():
    game = duel(0.3, max_steps=2, respawn_steps=80, ad_hoc=True)
    game.step([[Action.SHOOT, Action.WAIT]])
    assert game.step([[Action.WAIT] * 2]).outcome[0] == Outcome.TIME_UP
    assert game.first_return[0] == pytest.approx(3 - 0.1 + 10)
    game = duel(0.3, respawn_steps=80, ad_hoc=True)
    assert game.step([[Action.WAIT, Action.SHOOT]]).outcome[0] == Outcome.FIRST_GUARD_DEAD
    assert duel(0.3, ad_hoc=True).step([[Action.SHOOT] * 2]).outcome[0] == Outcome.FIRST_GUARD_DEAD
    (cell,) = match("bot:idle", "bot:snipe", 50, game={"ad_hoc": True}).cells
    assert cell.guard_win == 0 < cell.facts["first_guard_dead"]


def test_sight_hides_a_teammate_who_is_behind():
    rows = np.array([[[1, 0, 0, 0, 0, 0], [1, 0.5, 0, 0, 0, 0]]], float)  # both face right
    seen = Sight(sight_angle=math.pi / 3, hide_teammates=True).masks(rows, rows, None)["sees_team"]
    assert seen.tolist() == [[[True, True], [False, True]]]
    assert "sees_team" not in Sight(sight_angle=1).masks(rows, rows, None)


def test_each_free_slot_draws_its_own_teammate_and_keeps_it_for_the_episode():
    games = record("bot:hold", "bot:idle", 2, guard_slots=["1=bot:patrol", *POOL], max_steps=3)
    assert games.teams["guards"].header.stand_ins == {1: "bot:patrol"} | dict.fromkeys(
        (2, 3, 4), "bot:idle or bot:hunt"
    )
    replays = render("bot:hold", "bot:idle", episodes=20, guard_slots=POOL, max_steps=3).replays
    for replay in replays:
        assert sorted(replay.stand_ins) == [1, 2, 3, 4]
        for slot, name in replay.stand_ins.items():
            assert (replay.actions[:, slot] == Action.WAIT).all() == (name == "bot:idle")
    assert len({tuple(replay.stand_ins.values()) for replay in replays}) > 8


def test_a_run_keeps_its_pool_resumes_exactly_and_brings_it_to_any_size(tmp_path):
    settings = SMALL | {"guard_slots": [*POOL, "rest=zoo:guards"], "min_guards": 2, "respawn_steps": 5, "ad_hoc": True}
    whole = Training(**settings, num_frames=768, save_interval=3, save_dir=tmp_path / "run").run()
    fork = Training(continue_training=True, load_dir=whole, ckpt=3, save_dir=tmp_path / "fork", threads=1).run()
    assert all(map(torch.equal, *(load_policy(run, "guards").network.parameters() for run in (whole, fork))))
    table = match(whole, "bot:rush", 10, num_guards=7)
    assert "2 to 7 of the guards play" in table.conditions[0]
    assert "a draw of bot:idle or bot:hunt or zoo:guards" in table.conditions[1]
    assert knock_out(whole, "bot:rush", episodes=4).rows()


def test_a_player_in_an_empty_slot_gets_no_win_rate():
    with pytest.raises(InputError, match="bot:hunt would never play"):
        match("bot:hunt", "bot:rush", 2, guard_slots=["0=bot:hold"], game={"max_guards": 1})


def test_empty_slots_have_no_role_and_no_behaviour():
    game = {"game": {"max_guards": 3}, "max_steps": 10}
    (cast,) = find_roles("bot:idle", "bot:rush", 10, team="guards", **game).casts
    assert ([role.agents for role in cast.roles], cast.labels[0].tolist()) == ([3], [0, 0, 0, -1, -1])
    assert np.isfinite([*cast.spread.values()]).all()
    assert len(measure_behaviour("bot:idle", "bot:rush", 10, **game).rows()) == 10 * (3 + 5)


def test_a_report_credits_no_learner_with_its_teammates_and_exploit_takes_open_teams(tmp_path, monkeypatch, no_charts):
    monkeypatch.setattr("eval.report.writing._PLAYED", {})
    players = {"guard_slots": "rest=zoo:guards", "teams": {"attackers": {"players": ["bot:rush"]}}, "min_attackers": 4}
    run = Training(**SMALL | {"num_env_steps": 100}, **players, num_frames=128, save_dir=tmp_path / "run").run()
    assert "script? Yes" not in write_report(run, tmp_path / "x.html", episodes=30).answers[2]
    assert "fresh" in exploit(run, num_frames=64, episodes=4, starts="bot:rush", num_games=8, threads=1).candidates


def test_a_pool_serves_any_game(tmp_path):
    with closing(Training(env_name="examples/capture_the_flag.py:CaptureTheFlag", test=True, num_games=64, threads=1,
                          teams={"red": {"slots": ["rest=bot:idle", "rest=bot:raid"]}})) as training:  # fmt: skip
        seats = training.master.collector.decide()["red"].seats
    assert (seats[:, 0] == 2).all()
    assert set(seats[:, 1:].flat) == {0, 1}


def test_the_gpl_preset_plays_the_published_checkpoints(reference, tmp_path, monkeypatch, capsys, no_pictures):
    monkeypatch.chdir(tmp_path)
    line = "train --preset gpl --num-games 8 --num-frames 64 --threads 1 --save-dir ./run"
    assert main(line.split()) == 2
    assert "tmp_1" in capsys.readouterr().err
    (tmp_path / "marlsave").symlink_to(reference / "marlsave")
    assert main(line.split()) == 0
    capsys.readouterr()
    line = "match --guards ./run --attackers tmp_1@2520 --max-guards 5 --max-attackers 5 --num-eval-episodes 4 --json"
    assert main(line.split()) == 0
    assert "first_guard_return" in json.loads(capsys.readouterr().out)["cells"][0]["facts"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_guards": 4, "max_guards": 3}, "at most 3 play"),
        ({"max_attackers": 6}, "there are 5 slots"),
        ({"hide_teammates": True}, "does nothing by itself"),
        ({"respawn_steps": 9, "handicap": 0.5}, "handicap=0"),
        ({"guard_slots": ["rest="]}, "rest=PLAYER"),
        ({"guard_slots": ["0=bot:hold"], "max_guards": 1}, "would never play"),
        ({"preset": "gpl"}, "the paper's checkpoints"),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        Training(**settings, test=True)


def test_a_deployed_team_draws_its_teammates_from_the_pool(tmp_path):
    run = Training(**SMALL, guard_slots=["rest=bot:idle"], num_frames=16, save_dir=tmp_path / "run").run()
    team, env, moved = load_team(run, "guards", seed=0), parallel_env(), set()
    observations, _ = env.reset(seed=0)
    for _ in range(20):
        moved |= {agent for agent, action in team.act(observations).items() if action}
    assert moved == {env.possible_agents[0]}
