import pytest

from master import Player, load_policy
from master.callbacks.handicap import Handicap


def settle(master, attackers_win, progress=0.0):
    handicap = Handicap(most=0.6)
    handicap.on_start(master)
    for _ in range(80):
        metrics = {"guards/score": 1 - attackers_win, "attackers/score": attackers_win, "progress": progress}
        handicap.on_update(master, metrics)
    return master.arena.handicaps


@pytest.mark.parametrize(
    ("attackers_win", "guards", "attackers"), [(0, 0.6, 0), (0.25, 0.3, 0), (0.5, 0, 0), (1, 0, 0.6)]
)
def test_a_dominant_team_is_handicapped(contest, attackers_win, guards, attackers):
    assert settle(contest(), attackers_win) == pytest.approx({"guards": guards, "attackers": attackers}, abs=1e-3)


@pytest.mark.parametrize(("attackers_win", "progress"), [(0.5, 0), (0, 1)])
def test_it_fades_as_the_loser_learns_or_the_budget_ends(contest, attackers_win, progress):
    master = contest()
    assert settle(master, attackers_win=0)["guards"] > 0.5
    assert settle(master, attackers_win, progress)["guards"] < 1e-3


def test_a_frozen_loser_gets_no_help(contest):
    master = contest(attackers=Player("idle", load_policy("bot:idle", "attackers")))
    assert settle(master, attackers_win=0) == {"guards": 0, "attackers": 0}


def test_handicapped_games_are_learned_from_but_never_counted(contest, collect):
    master = contest(games=16, steps=9, max_steps=3, league={})
    master.arena.handicaps["guards"] = 0.5
    rollout = collect(master).rollouts["guards"]
    at_full_strength = (rollout.done & rollout.alive.all(axis=-1)).sum()
    assert len(master.rosters["guards"].players[0].learner.batch["weight"]) == 16 * 9
    metrics = master.update()
    assert metrics["episodes"] == at_full_strength < rollout.done.sum()
    assert metrics["outcome/guards_alive"] == 3
    assert master.matchmaker.summary()["games"] == [[at_full_strength]]
