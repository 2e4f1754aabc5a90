import copy
import gc
import weakref

import numpy as np
import pytest
from torch.testing import assert_close

from master import Budget, Player, load_policy
from master.episodes import Episodes
from master.pool import most_redundant


def results(guards, attackers, wins, fair=True):
    """Episodes between these players, in which the winner always has the worse return."""
    guards, attackers, wins = np.broadcast_arrays(guards, attackers, np.asarray(wins, float))
    count, scores = len(wins), {"guards": wins, "attackers": 1 - wins}
    returns = {team: -100 * score for team, score in scores.items()}
    players = {"guards": guards, "attackers": attackers}
    return Episodes(np.arange(count), np.ones(count), np.full(count, fair), players, scores, returns, {})


def record(master, update, episodes=None):
    master.clock.update = update
    return master.matchmaker.record(master, episodes or results(0, 0, []))


def pairings(master, count=20_000):
    """The share [guards, attackers] of new episodes that each pair of players gets."""
    drawn = master.matchmaker.draw(master.rosters, count, np.random.default_rng(master.clock.update))
    shares = np.zeros([len(roster.players) for roster in master.rosters.values()])
    np.add.at(shares, (drawn["guards"], drawn["attackers"]), 1 / count)
    return shares


def names(master, team):
    return [player.name for player in master.rosters[team].players]


def weights(player):
    return player.policy.state_dict()["weights"]


def outsiders(count):
    return [Player(f"outsider{number}", load_policy("bot:idle", "attackers")) for number in range(count)]


def test_a_snapshot_stays_as_it_was_while_training_goes_on(contest):
    master = contest(league={"snapshot_interval": 2, "exploiter_share": 0.5, "exploiter_interval": 3, "pool_size": 9})
    master.train(Budget(steps=32))
    live, _, snapshot = master.rosters["guards"].players
    kept, mean = weights(live), live.policy.scale.mean.clone()
    master.train(Budget(steps=96))
    assert_close((weights(snapshot), snapshot.policy.scale.mean), (kept, mean), atol=0, rtol=0)
    assert not weights(live)["head.weight"].equal(kept["head.weight"])
    assert snapshot.learner is None


def test_pools_stay_bounded_over_500_snapshots_and_keep_their_outsiders(learner, contest):
    master = contest(attackers=[learner(), *outsiders(1)], league={"snapshot_interval": 1, "pool_size": 2})
    networks = weakref.WeakSet()
    for update in range(1, 251):
        record(master, update)
        networks.update(p.policy.network for r in master.rosters.values() for p in r.players if p.name[:2] == "ep")
    gc.collect()
    assert len(networks) == 4
    assert names(master, "attackers")[:2] == ["learner", "outsider0"]
    assert "ep250" in names(master, "guards")
    assert np.shape(master.matchmaker.summary()["games"]) == (3, 4)


@pytest.mark.parametrize(
    ("matchmaker", "expected"),
    [("uniform", [1 / 3, 1 / 3, 1 / 3]), ("prioritised", [0.28, 0.56, 0.16]), ("nash", [0.97, 0.015, 0.015])],
)
def test_matchmakers_draw_by_the_learners_win_rates(contest, matchmaker, expected):
    """It wins 2%, 33% and 96%. Nash wants the hardest opponent, and prioritised the hard one that can be beaten."""
    master = contest(attackers=outsiders(3), league={"matchmaker": matchmaker})
    wins = np.arange(3000) % 100 < np.repeat([2, 33, 96], 1000)
    record(master, 1, results(0, np.repeat([0, 1, 2], 1000), wins))
    shares = []
    for shift in range(1, 61):
        record(master, 16 * shift)
        shares.append(pairings(master, 300)[0])
    np.testing.assert_allclose(np.mean(shares, axis=0), expected, atol=0.09)


def test_latest_draws_the_newest_snapshot_even_in_a_full_pool(contest):
    master = contest(league={"matchmaker": "latest", "snapshot_interval": 1, "pool_size": 2})
    for update in range(1, 6):
        record(master, update)
        met = np.array(names(master, "attackers"))[pairings(master)[0] > 0]
        assert met.tolist() == ["learner", f"ep{update}"]


@pytest.mark.parametrize(("wins", "need"), [([0, 1], 0.5), ([1, 1], 0.25)])
def test_games_are_shared_as_set_and_the_losing_side_gets_more(contest, wins, need):
    master = contest(league={"snapshot_interval": 1, "pool_share": 0.4, "exploiter_share": 0.2})
    record(master, 1, results(0, 0, wins * 50))
    expected = [[0.4, 0.2 * (1 - need), 0.4 * need], [0.2 * need, 0, 0], [0.4 * (1 - need), 0, 0]]
    np.testing.assert_allclose(pairings(master), expected, atol=0.015)


def test_an_exploiter_trains_then_joins_the_pool_and_another_starts(contest):
    master = contest(games=16, league={"exploiter_share": 0.5, "exploiter_interval": 3})
    main, exploiter = master.rosters["guards"].players
    start = weights(exploiter)
    master.train(Budget(steps=3 * 64))
    assert names(master, "guards") == names(master, "attackers") == ["learner", "exploiter", "exploiter3"]
    _, successor, retired = master.rosters["guards"].players
    assert_close(weights(retired), weights(exploiter), atol=0, rtol=0)
    assert not any(weights(retired)["head.weight"].equal(other["head.weight"]) for other in (start, weights(main)))
    assert retired.learner is None
    assert successor.learner not in (None, exploiter.learner)
    swapped = (master.collector.drawn["guards"] == 1) | (master.collector.drawn["attackers"] == 1)
    assert swapped.any()
    np.testing.assert_array_equal(master.collector.spoiled, swapped)


def test_ratings_follow_wins_and_not_rewards(contest):
    master = contest(league={})
    even, ahead = record(master, 16), record(master, 32, results(0, 0, [1] * 15 + [0] * 5))
    assert even["guards/rating"] == even["attackers/rating"] == 0
    assert ahead["guards/rating"] - ahead["attackers/rating"] == pytest.approx(400 * np.log10(3), abs=2)


def test_unfair_games_stay_out_of_the_table(contest):
    master = contest(league={})
    record(master, 1, results(0, 0, [1] * 9, fair=False))
    assert master.matchmaker.summary()["games"] == [[0]]


def test_a_restored_league_goes_on_as_the_original_does(contest):
    settings = {"matchmaker": "prioritised", "snapshot_interval": 1, "exploiter_share": 0.2, "pool_size": 2}
    original, restored = contest(league=settings), contest(league=settings, seed=1)
    original.train(Budget(steps=48))
    restored.matchmaker.load_state_dict(copy.deepcopy(original.matchmaker.state_dict()))
    restored.clock.update = original.clock.update
    for team in original.rosters:
        pools = ([weights(player) for player in master.rosters[team].players[2:]] for master in (original, restored))
        assert_close(*pools, atol=0, rtol=0)
    for update in (4, 5):
        np.testing.assert_array_equal(pairings(restored), pairings(original))
        episodes = results(0, [0, 2, 3], [1, 0, 1])
        assert record(restored, update, episodes) == record(original, update, episodes)
    assert restored.matchmaker.summary() == original.matchmaker.summary()


@pytest.mark.parametrize(
    ("win_rates", "redundant"),
    [
        pytest.param([[0.5]], {0}, id="alone"),
        pytest.param([[0.9, 0.9, 0.1], [0.8, 0.7, 0.1], [0, 0, 0.4]], {1}, id="dominated, though not the weakest"),
        pytest.param([[0.1, 0.9], [0.6, 0.5], [0.9, 0.1], [0.6, 0.5]], {1, 3}, id="twins"),
    ],
)
def test_the_most_redundant_player(win_rates, redundant):
    assert most_redundant(np.array(win_rates)) in redundant
