from dataclasses import replace

import numpy as np
import pytest

from eval.analysis.fort import tracks
from eval.analysis.fort.clusters import cluster
from eval.analysis.fort.features import FEATURES
from eval.analysis.fort.player_roles import role_names
from eval.analysis.fort.roles import find_roles
from fortattack.game.rules import Action, X
from fortattack.utils.errors import InputError

EPISODES = 200


def cast_of(team, guards, attackers, episodes=EPISODES, **options):
    (cast,) = find_roles(f"bot:{guards}", f"bot:{attackers}", episodes, team=team, max_steps=30, **options).casts
    return cast


@pytest.mark.parametrize(
    ("team", "guards", "attackers", "seed"),
    [
        ("attackers", "hold", "rush", 0),  # those in the middle die early
        ("attackers", "patrol", "flank", 1),  # half go left and half go right
        ("attackers", "hunt", "snipe", 2),
        ("guards", "hunt", "random", 3),
        ("guards", "hold", "decoy", 4),  # posts a little apart
    ],
)
def test_a_team_on_one_script_has_one_role(team, guards, attackers, seed):
    assert len(cast_of(team, guards, attackers, seed=seed).roles) == 1


@pytest.mark.parametrize(
    ("team", "guards", "attackers", "planted", "names"),
    [
        ("attackers", "hold", "rush", {1: "bot:flank", 3: "bot:flank"}, ["rusher", "flanker"]),
        ("attackers", "patrol", "snipe", {4: "bot:idle"}, ["skirmisher", "lurker"]),
        ("guards", "hold", "random", {0: "bot:hunt", 2: "bot:hunt"}, ["keeper", "chaser"]),
    ],
)
def test_two_planted_roles_are_found_named_and_shown(team, guards, attackers, planted, names):
    cast = cast_of(team, guards, attackers, slots={team: planted}, seed=5)
    assert [role.name for role in cast.roles] == names
    assert (cast.labels == np.isin(range(5), list(planted))).mean() > 0.93
    assert [(role.agent - 5 * (team == "attackers")) in planted for role in cast.roles] == [False, True]


def test_maps_and_replays_show_the_role(monkeypatch, tmp_path):
    monkeypatch.setattr(tracks, "_ROWS_PER_WAVE", 45 * 10 * 30)
    slots = {"attacker_slots": {0: "bot:idle", 1: "bot:idle"}, "max_steps": 30}
    found = find_roles(["bot:idle", "bot:hold"], "bot:flank", 75, team="attackers", **slots)
    flanker, lurker = found.casts[0].roles
    assert flanker.occupancy.sum() == pytest.approx(1)
    assert flanker.occupancy[10:30, 15:35].sum() < 0.01 < 0.2 < flanker.occupancy[10:30].sum()
    assert lurker.occupancy[:10].sum() > 0.95  # flankers shove them a little
    assert (lurker.replay.actions[:, lurker.agent] == Action.WAIT).all()
    path = flanker.replay.states[:-1, flanker.agent]
    assert np.abs(path[path[:, 0] == 1, X]).mean() == pytest.approx(flanker.features["width"], abs=0.05)
    assert found.casts[0].spread["speed"][0] > found.casts[0].spread["speed"][1]
    assert [(row["role"], round(row["agents"]), row["episodes"]) for row in found.rows()] == [
        ("flanker", 3, 150),
        ("lurker", 2, 150),
    ]
    assert [row["feature"] for row in found.spread_rows()] == list(FEATURES)
    found.plot(tmp_path / "roles.svg")
    assert "with stand-ins has 2 roles" in (tmp_path / "roles.svg").read_text()


STARTS = np.random.default_rng(2).uniform(-1, 1, (EPISODES, 5))


def walks(pace, lifetime=20):
    """Agents that walk up the field from STARTS, with a `pace` and a `lifetime` [E, N], as `stepwise` gives them."""
    pace, time = pace + np.random.default_rng(0).normal(0, 0.03, STARTS.shape), np.arange(20)[:, None, None]
    values = np.stack(np.broadcast_arrays(STARTS, np.abs(STARTS), pace * time / 20, pace, 0), axis=-1)
    return values.swapaxes(0, 1), np.broadcast_to(time < lifetime, values.shape[:-1]).swapaxes(0, 1)


def test_a_role_belongs_to_an_episode_and_not_to_a_slot():
    kinds = np.random.default_rng(1).choice(3, (EPISODES, 5), p=[0.5, 0.3, 0.2])
    labels, _ = cluster(*walks(kinds / 2))
    assert labels.max() == 2
    assert (labels == kinds).mean() > 0.9


def test_a_role_that_always_dies_early_is_still_a_role():
    runs = np.broadcast_to(np.arange(5) < 2, STARTS.shape)
    assert (cluster(*walks(runs, lifetime=np.where(runs, 5, 20)))[0] == runs).all()


def test_a_role_that_the_start_decides_is_found_but_a_pace_that_grows_with_it_is_none():
    labels, _ = cluster(*walks(STARTS > 0.2))
    assert (labels == (STARTS > 0.2)).mean() > 0.97
    assert cluster(*walks((STARTS + 1) / 2))[0].max() == 0


def test_guards_on_like_paths_are_told_apart_by_their_choices(tmp_path):
    slots = {"guard_slots": {0: "bot:patrol", 1: "bot:patrol"}}
    found = find_roles("bot:hunt", "bot:rush", 300, team="guards", **slots)
    assert (found.casts[0].labels == (np.arange(5) < 2)).mean() > 0.95
    found.plot(tmp_path / "roles.svg")
    assert "They choose by different rules" in (tmp_path / "roles.svg").read_text()


def test_early_death_and_kinds_of_episode_are_no_roles():
    coins = np.random.default_rng(1).random(STARTS.shape) < 0.5
    assert cluster(*walks(coins))[0].max() == 1
    assert cluster(*walks(1, lifetime=np.where(coins, 4, 20)))[0].max() == 0
    assert cluster(*walks(coins[:, :1]))[0].max() == 0


@pytest.mark.parametrize(("episodes", "size", "max_steps"), [(1, 1, 1), (1, 2, 1), (3, 3, 2)])
def test_too_little_play_gives_one_role(episodes, size, max_steps, tmp_path):
    found = find_roles("zoo:guards", "bot:idle", episodes, num_guards=size, num_attackers=size, max_steps=max_steps)
    assert [len(cast.roles) for cast in found.casts] == [1, 1]
    assert "guards" in found.casts[0].roles[0].replay.attention
    assert np.isfinite([value for row in found.rows() for value in row.values() if isinstance(value, float)]).all()
    if size == 1:
        found.plot(tmp_path / "roles.pdf")


@pytest.mark.parametrize("distance", [0.1, 1.0])
def test_a_deep_gap_that_may_be_chance_is_claimed_nowhere(distance, tmp_path):
    found = find_roles("bot:idle", "bot:rush", 4, team="attackers", max_steps=5)
    (cast,) = found.casts
    found = replace(found, casts=[replace(cast, cut=replace(cast.cut, depth=0.8, evidence=2.0, distance=distance))])
    assert [row["gap_verdict"] for row in found.rows()] == ["No gap beyond chance"]
    figure = found.plot(tmp_path / "roles.svg")
    (panel,) = (axes for axes in figure.axes if "gap" in axes.get_title("left"))
    assert panel.get_title("left") == "No gap beyond chance" and not panel.patches
    assert figure.subfigs[0].get_suptitle() == "Attackers: the roles of bot:rush cannot be counted from 4 episodes"


def test_one_role_is_claimed_only_from_enough_episodes():
    (cast,) = find_roles("bot:idle", "bot:rush", 4, team="attackers", max_steps=5).casts
    few = replace(cast, cut=replace(cast.cut, depth=0.1))
    many = replace(few, labels=np.zeros((40, 5), int))
    doubtful = replace(many, cut=replace(cast.cut, depth=0.8, evidence=2.0))
    assert [each.needs_more_episodes for each in (few, many, doubtful)] == [True, False, True]


def test_roles_that_share_a_noun_get_different_names():
    roles = [{"width": width, "advance": 0.3, "speed": 0.5, "shooting": 0} for width in (0.5, 0.9, 0.1, 0.3)]
    assert role_names("attackers", roles) == ["outer skirmisher", "flanker", "inner skirmisher", "middle skirmisher"]


def test_an_unknown_team_is_refused():
    with pytest.raises(InputError, match="no team referees"):
        find_roles("bot:idle", "bot:idle", team="referees")
