"""One policy, learner and pool for every team."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from eval import match
from fortattack import FortArena, InputError
from master import Callback, NetworkPolicy, Player, Training, load_policy
from master.league.payoffs import SymmetricPayoffs
from master.rollout.joining import joined_rollout
from master.runs.checkpoint import Checkpoint

pytestmark = pytest.mark.usefixtures("no_workers")

HERE = Path(__file__).parent
SIDES, SKIRMISH = f"{HERE / 'tiny_games.py'}:Sides", str(HERE.parent / "skirmish.py")
TINY = {"symmetric": True, "num_games": 8, "num_steps": 4, "width": 16, "threads": 1, "num_frames": 32 * 6}
LEAGUE = {"league": True, "snapshot_interval": 2, "exploiter_interval": 4, "pool_size": 2}
THREE = {"possible_agents": ["red_0", "blue_0", "blue_1", "green_0"]}


class StopAt(Callback):
    def __init__(self, update):
        self.update = update

    def on_update(self, master, metrics):
        if metrics["update"] == self.update:
            master.stop()


def history(**settings):
    seen = []
    Training(**TINY | {"test": True} | settings).run([lambda metrics: seen.append(dict(metrics))])
    return seen


@pytest.mark.parametrize(
    "settings",
    [
        {"algo": "ppo", "env_args": THREE},
        {"algo": "a2c", "recurrent": True},
        {"algo": "dqn", "replay_batch": 128, "final_epsilon": 0},
        {"algo": f"{HERE.parents[1]}/examples/plugins/learners.py:Myopic"},
    ],
    ids=["ppo", "a2c", "dqn", "plugin"],
)
def test_one_policy_learns_every_teams_answer(settings):
    quick = {"num_games": 16, "num_frames": 64 * 30, "width": 32, "lr": 1e-2, "num_mini_batch": 1}
    last = history(env_name=SIDES, **quick, **settings)[-1]
    assert min(value for name, value in last.items() if name.endswith("/return")) > 0.8  # chance earns a third


def test_a_player_given_to_both_teams_by_hand_learns_from_both_in_one_update(contest, learner, collect):
    both = learner()
    master = collect(contest(both, both))  # 4 steps of 4 games, with 3 guards and 2 attackers, all alive
    assert both.learner.batch["weight"].sum(-1).tolist() == ([3] * 4 + [2] * 4) * 4
    metrics = master.update()
    assert metrics["guards/decisions"] == metrics["attackers/decisions"] == 4 * 4 * 5
    assert both.learner.state_dict()["adam"]["steps"] == 2


def test_so_does_a_learner_that_two_players_share(contest, learner, collect):
    one = learner()
    assert collect(contest(one, Player("twin", one.policy, one.learner))).update()["guards/decisions"] == 80


@pytest.mark.parametrize(("red", "blue"), [(3, 2), (1, 3)])
def test_a_smaller_team_is_padded_without_changing_what_the_policy_does(red, blue, collect, one_thread):
    training = Training(**TINY, env_name=SKIRMISH, env_args={"red": red, "blue": blue}, rounds=2, test=True)
    master = collect(training.master)
    training.close()
    whole = joined_rollout(list(master.rollouts.values()))
    assert whole.alive.shape == whole.following()["alive"].shape == (4, 16, 3)
    policy, obs = master.rosters["red"].players[0].policy, {key: x[2] for key, x in whole.observations.items()}
    values = policy.explain(obs, policy.blank_memory(16, 3)).values
    np.testing.assert_allclose(values[obs["alive"]], whole.values[2][obs["alive"]], atol=1e-5)


def test_teams_of_one_size_take_one_forward_pass(monkeypatch):
    training, games, act = Training(**TINY, env_name=SIDES, test=True), [], NetworkPolicy.act
    monkeypatch.setattr(NetworkPolicy, "act", lambda *given: games.append(len(given[2])) or act(*given))
    training.master.act()
    training.close()
    assert games == [16]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env_name": "fortattack"}, "guards and attackers have opposite goals"),
        ({"env_name": f"{HERE / 'tiny_games.py'}:Echo"}, "crew is the only team"),
        (
            {"env_name": f"{HERE / 'tiny_games.py'}:Unlike", "env_args": {"possible_agents": ["crew_0", "foe_0"]}},
            "crew and foe differ in their actions",
        ),
        ({"teams": {"blue": {"players": ["bot:random"]}}}, "blue is frozen"),
        ({"teams": {"blue": {"lr": 0.5}}}, "red and blue differ in lr"),
        ({"env_name": SKIRMISH, "unshared": True}, "one network of symmetric= does not fit blue"),
    ],
)
def test_what_contradicts_it_is_refused_by_name(settings, cause):
    with pytest.raises(InputError, match=cause):
        Training(**TINY | {"env_name": SIDES, "test": True} | settings)


def test_a_start_is_for_everyone_and_two_different_ones_are_refused(tmp_path):
    Training(**TINY | {"symmetric": False}, env_name=SIDES, save_dir=tmp_path).run()
    start = {"start": str(tmp_path)}
    training = Training(**TINY, env_name=SIDES, teams={"blue": start}, test=True)
    training.close()
    taken, blue = training.master.rosters["red"].players[0].policy, load_policy(tmp_path, "blue")
    torch.testing.assert_close(taken.state_dict()["weights"], blue.state_dict()["weights"])
    with pytest.raises(InputError, match="start from different ones"):
        Training(**TINY, env_name=SIDES, teams={"red": start, "blue": start}, test=True)


def test_results_from_either_side_meet_in_one_table():
    payoffs = SymmetricPayoffs([2, 2])
    payoffs.add([np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0])], [np.array([1.0, 1, 0, 1]), np.zeros(4)])
    assert payoffs.counts[0, 1][[0, 1], [1, 0]].tolist() == [[3, 4], [1, 4]]
    payoffs.add([np.array([0])] * 2, [np.ones(1), np.zeros(1)])
    payoffs.inherit(0, 2, 0)
    assert payoffs.games((0, 1)).tolist() == [[1, 4, 0], [4, 0, 0], [0, 0, 0]]
    standings = payoffs.standings()
    np.testing.assert_allclose(standings.tables[0, 1] + standings.tables[0, 1].T, 1)
    assert standings.ratings[0][0] == pytest.approx(standings.ratings[1][2])


@pytest.mark.parametrize("arguments", [{}, THREE], ids=["two", "three"])
def test_a_league_has_one_pool_and_one_scale_and_resumes(arguments, tmp_path):
    game = {"env_name": SIDES, "env_args": arguments}
    run = Training(**TINY, **LEAGUE, **game, teams={"blue": {"pool": ["bot:random"]}}, save_dir=tmp_path).run(
        [StopAt(3)]
    )
    training = Training(continue_training=True, load_dir=tmp_path, threads=1, **game)
    training.run()
    red, *others = (roster.players for roster in training.master.rosters.values())
    assert all(
        ours is theirs
        for other in others
        for ours, theirs in zip(red[:2] + red[3:], other[:2] + other[3:], strict=True)
    )
    league = json.loads((run.path / "league.json").read_text())
    assert [player["name"] for player in league["players"]["red"]][:3] == ["learner", "exploiter", "bot:random"]
    assert list(league["players"].values()) == [league["players"]["red"]] * (1 + len(others))
    np.testing.assert_allclose(np.add(league["score"], np.transpose(league["score"])), np.ones((5, 5)), atol=2e-4)
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["red/rating"] == last["blue/rating"] == pytest.approx(league["players"]["red"][0]["rating"], abs=0.06)


def test_the_weights_are_stored_once_and_play_for_every_team(tmp_path):
    run = Training(**TINY, env_name=SIDES, save_dir=tmp_path).run()
    red, blue = (policy["weights"] for policy in Checkpoint.load(run.checkpoint()).policies.values())
    assert [weight.data_ptr() for weight in red.values()] == [weight.data_ptr() for weight in blue.values()]


@pytest.mark.parametrize("settings", [{"recurrent": True}, {"algo": "dqn", "replay_batch": 16}], ids=["ppo", "dqn"])
def test_a_league_resumes_bit_for_bit(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(FortArena, "roles", "")  # for a game that saves its state
    game = {"num_agents": 5, "num_env_steps": 5, "guards": ["bot:random"], "attackers": ["bot:idle"]}
    whole = Training(**TINY, **LEAGUE, **game, **settings, save_dir=tmp_path / "whole").run()
    parts = Training(**TINY, **LEAGUE, **game, **settings, save_dir=tmp_path / "parts").run([StopAt(3)])
    Training(continue_training=True, load_dir=parts.path, threads=1).run()
    ours, theirs = (load_policy(run.path, "attackers").state_dict()["weights"] for run in (whole, parts))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert whole.read("league.json") == parts.read("league.json")


def test_a_match_gives_a_player_of_both_teams_one_rating():
    def ratings(red, blue):
        table = match(teams={"red": red, "blue": blue}, episodes=20, game={"env_name": SKIRMISH, "workers": 1})
        return [{each.player: (each.elo, each.elo_ci) for each in own} for own in table.ratings.values()]

    red, blue = ratings(["bot:random", "bot:idle"], ["bot:idle", "bot:random"])
    assert red == blue
    assert red["bot:random"][0] == pytest.approx(-red["bot:idle"][0])
    assert red["bot:random"][0] > 0  # red, with an agent more, wins most games whoever plays it
    red, blue = ratings(["bot:random", "bot:idle"], ["bot:idle"])
    assert red["bot:idle"][0] > blue["bot:idle"][0] + 100
