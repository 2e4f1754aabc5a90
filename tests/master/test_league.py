import copy
import gc
import tracemalloc
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from torch.testing import assert_close

from fortattack.utils.errors import InputError
from master import PPO, Budget, Player, Roster, Training, load_policy
from master.config.settings import LeagueSettings
from master.league.league import League
from master.league.matchmaker import most_redundant
from master.league.payoffs import Payoffs
from master.master import Clock
from master.rollout.episodes import Episodes


def results(guards, attackers, wins, fair=True):
    """Episodes between these players, in which the winner always has the worse return."""
    guards, attackers, wins = np.broadcast_arrays(guards, attackers, np.asarray(wins, float))
    count, scores = len(wins), {"guards": wins, "attackers": 1 - wins}
    returns = {team: -100 * score for team, score in scores.items()}
    players = {"guards": guards, "attackers": attackers}
    return Episodes(np.arange(count), np.ones(count), np.full(count, fair), players, scores, returns, {})


def victories(master, lineup, counts):
    """Episodes of one line-up, of which each team wins its count."""
    teams, winners = list(master.rosters), np.repeat(range(len(counts)), counts)
    count, lineup = len(winners), np.broadcast_to(lineup, len(teams))
    players = {team: np.full(count, player) for team, player in zip(teams, lineup, strict=True)}
    scores = {team: (winners == side).astype(float) for side, team in enumerate(teams)}
    return Episodes(np.arange(count), np.ones(count), np.ones(count, bool), players, scores, scores, {})


def record(master, update, episodes=None):
    master.clock.update = update
    return master.matchmaker.record(master, episodes or victories(master, 0, [0] * len(master.rosters)))


def pairings(master, count=20_000):
    """The share of new episodes that each line-up gets, with an axis for each team."""
    drawn = master.matchmaker.draw(master.rosters, count, np.random.default_rng(master.clock.update))
    shares = np.zeros([len(roster.players) for roster in master.rosters.values()])
    np.add.at(shares, tuple(drawn[team] for team in master.rosters), 1 / count)
    return shares


def names(master, team):
    return [player.name for player in master.rosters[team].players]


def weights(player):
    return player.policy.state_dict()["weights"]


def outsiders(count):
    return [Player(f"outsider{number}", load_policy("bot:idle", "attackers")) for number in range(count)]


@pytest.fixture
def melee(learner):
    """Makes a league of any teams, with as much of a Master as it needs. A team is its players, or else a learner."""

    def make(seed=0, league=None, **teams):
        rosters = {team: Roster(players or [learner()]) for team, players in teams.items()}
        settings = {"matchmaker": "uniform", "snapshot_interval": 10**6, "pool_share": 0.6, "exploiter_share": 0}
        matchmaker = League(rosters, LeagueSettings(**settings | (league or {})), lambda _, p, *__: PPO(p), seed)
        return SimpleNamespace(rosters=rosters, matchmaker=matchmaker, clock=Clock())

    return make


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


def test_100_000_short_episodes_leave_nothing_behind(contest, collect):
    master = contest(*(Player(t, load_policy("bot:idle", t)) for t in ("guards", "attackers")), 1000, max_steps=1)

    def memory_after(updates):
        assert sum(collect(master).update()["episodes"] for _ in range(updates)) == 4000 * updates
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = memory_after(2), memory_after(25)
    finally:
        tracemalloc.stop()
    assert after - before < 50_000  # half a byte for each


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
    np.testing.assert_array_equal(master.collector.state_dict()["spoiled"], swapped)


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


def test_a_lone_team_is_refused(melee):
    with pytest.raises(InputError, match=r"crew has nobody to play against: drop league="):
        melee(crew=[])


def test_three_teams_are_rated_by_their_odds_of_winning(melee):
    master = melee(red=[], green=[], blue=[])
    metrics = record(master, 16, victories(master, 0, [600, 300, 100]))
    ratings = np.array([metrics[f"{team}/rating"] for team in master.rosters])
    np.testing.assert_allclose(10 ** ((ratings - ratings[2]) / 400), [6, 3, 1], rtol=0.01)
    pairs = {tuple(pair["players"]): (pair["value"], pair["games"]) for pair in master.matchmaker.summary()["pairs"]}
    assert pairs == {
        ("red", "green"): (pytest.approx(2 / 3, abs=0.001), [[900]]),
        ("red", "blue"): (pytest.approx(6 / 7, abs=0.001), [[700]]),
        ("green", "blue"): (pytest.approx(3 / 4, abs=0.001), [[400]]),
    }


def test_three_teams_share_the_games_as_set_and_the_losers_get_more(melee):
    master = melee(red=[], green=[], blue=[], league={"snapshot_interval": 1, "exploiter_share": 0.3})
    record(master, 1, victories(master, 0, [800, 100, 100]))
    expected, needs = np.zeros((3, 3, 3)), np.array([2, 5, 5]) / 12
    expected[0, 0, 0] = 0.1
    expected[[1, 0, 0], [0, 1, 0], [0, 0, 1]] = 0.3 * needs  # an exploiter, and the other learners
    expected[[0, 2, 2], [2, 0, 2], [2, 2, 0]] = 0.6 * needs  # a learner, and the other pools
    np.testing.assert_allclose(pairings(master), expected, atol=0.015)


def test_a_frozen_third_team_fields_all_its_players_against_the_two_learners(melee):
    master, shares = melee(red=[], green=outsiders(2), blue=[], league={"exploiter_share": 0.2}), []
    for shift in range(1, 21):
        record(master, 16 * shift)
        shares.append(pairings(master, 300))
    assert (np.mean(shares, axis=0)[[1, 0], :, [0, 1]] > 0.01).all()
    assert names(master, "green") == ["outsider0", "outsider1"]


def test_nash_takes_the_hardest_player_of_each_rival(melee):
    master = melee(red=outsiders(2), green=[], blue=outsiders(2), league={"matchmaker": "nash"})
    record(master, 1, victories(master, [1, 0, 0], [40, 20, 40]))
    record(master, 2, victories(master, [0, 0, 1], [10, 80, 10]))
    shares = []
    for shift in range(1, 6):
        record(master, 16 * shift)
        shares.append(pairings(master, 100)[1, 0, 0])
    assert np.mean(shares) > 0.75


def test_a_snapshot_that_is_strong_against_only_the_third_team_stays(melee):
    master = melee(red=[], green=outsiders(1), blue=outsiders(1), league={"snapshot_interval": 2, "pool_size": 3})
    for update in (2, 4, 6):
        record(master, update)
    for snapshot, counts in enumerate([[100, 900, 10], [400, 100, 400], [300, 100, 600]], start=1):
        record(master, 7, victories(master, [snapshot, 0, 0], counts))
    record(master, 8)
    assert names(master, "red") == ["learner", "ep2", "ep4", "ep8"]


def test_a_league_of_twelve_teams_is_restored_exactly(melee):
    """A table of all their line-ups would have over a hundred million cells."""
    teams, league = [f"team{side}" for side in range(12)], {"snapshot_interval": 1, "pool_size": 1}
    original, restored = (
        melee(seed, league, **{team: outsiders(side) if side > 2 else [] for side, team in enumerate(teams)})
        for seed in (0, 1)
    )
    record(original, 1, victories(original, 0, range(12)))
    restored.matchmaker.load_state_dict(copy.deepcopy(original.matchmaker.state_dict()))

    def next_shift(master):
        drawn = master.matchmaker.draw(master.rosters, 50, np.random.default_rng(0))
        metrics = record(master, 2, victories(master, 1, range(12)))
        return drawn, metrics, [master.matchmaker.state_dict()[key] for key in ("payoffs", "lineups", "odds")]

    np.testing.assert_equal(next_shift(restored), next_shift(original))


@pytest.mark.parametrize("damage", [{"born": [[0], []]}, {"odds": np.array([np.nan])}, {"lineups": np.array([[0, 1]])}])
def test_a_state_that_does_not_fit_the_players_is_refused_at_once(melee, damage):
    league = melee(red=[], blue=[]).matchmaker
    with pytest.raises(ValueError, match="does not fit"):
        league.load_state_dict(league.state_dict() | damage)


def test_three_teams_learn_a_game_in_a_league_and_are_rated_as_they_deserve(no_workers, tmp_path):
    """Who names the cue beats two random players outright in 4 games of 9, and shares the others with at least one.

    So it scores 13/18 to the 3/18 of each. The tables keep a trace of the games before it learnt.
    """
    teams = ["red", "green", "blue"]
    game = f"{Path(__file__).with_name('tiny_games.py')}:Echo"
    settings = {"num_games": 64, "num_steps": 1, "num_frames": 64 * 60, "width": 16, "threads": 1, "workers": 1}
    settings |= {"lr": 0.02, "ppo_epoch": 2, "num_mini_batch": 1}
    settings |= {"league": True, "pool_share": 0.9, "exploiter_share": 0, "snapshot_interval": 10**6}
    agents, pools = [f"{team}_0" for team in teams], {team: {"pool": ["bot:random"]} for team in teams}
    run = Training(
        env_name=game, env_args={"possible_agents": agents}, teams=pools, save_dir=tmp_path, **settings
    ).run()
    league = run.read("league.json")
    assert [pair["score"][0][1] for pair in league["pairs"]] == pytest.approx([13 / 16] * 3, abs=0.07)
    assert [pair["score"][1][0] for pair in league["pairs"]] == pytest.approx([3 / 16] * 3, abs=0.07)
    for trained, random in league["players"].values():
        assert trained["rating"] > random["rating"] + 100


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


def test_the_summary_counts_only_games_that_were_played(contest):
    master = contest(league={"snapshot_interval": 2, "pool_size": 1})
    record(master, 2, results(0, 0, [1] * 7 + [0] * 3))
    summary = master.matchmaker.summary()
    assert summary["games"] == [[10, 0], [0, 0]]
    assert summary["win_rate"][1][1] == summary["win_rate"][0][0] > 0.6  # snapshots still start from what is known
    record(master, 3, results([0, 1, 1], [1, 0, 0], 1))
    master.matchmaker.load_state_dict(master.matchmaker.state_dict())
    assert master.matchmaker.summary()["games"] == [[10, 1], [2, 0]]
    record(master, 4)  # new snapshots replace those two
    assert master.matchmaker.summary()["games"] == [[10, 0], [0, 0]]


def test_a_budget_that_ends_before_any_exploiter_joins_a_pool_is_noted():
    def notes(**settings):
        return Training(league=True, test=True, width=16, **settings).notes

    assert not notes()
    assert "the run has 58 updates, and --exploiter-interval is" in notes(num_games=8 * 1024)[0]


@pytest.mark.parametrize("league", [False, True])
def test_the_first_update_does_not_undo_a_trained_start(league):
    def first_kl(**settings):
        history, start = [], {"guards": {"start": "zoo:guards-2"}}
        settings |= {"num_games": 128, "num_steps": 16, "num_frames": 1, "threads": 1, "test": True}
        Training(league=league, teams=start, **settings).run(history.append, progress=False)
        return history[0]["guards/kl"]

    assert first_kl() < 0.1 < 0.3 < first_kl(target_kl=0)


def test_a_leagues_win_rates_leave_out_its_draws():
    payoffs, scores = Payoffs([1, 1]), np.repeat([1, 0.5, 0], [400, 3300, 1300])
    payoffs.add([np.zeros(5000, int)] * 2, [scores, 1 - scores])
    payoffs.inherit(0, heir=1, source=0)
    payoffs = Payoffs.from_state_dict([2, 1], payoffs.state_dict())
    standings = payoffs.standings()
    assert standings.scores(0, 1) == pytest.approx(0.41, abs=1e-3)
    assert payoffs.win_rates(standings, 0, 1) == pytest.approx(np.full((2, 1), 0.08), abs=1e-3)
    assert payoffs.win_rates(standings, 1, 0) == pytest.approx(np.full((1, 2), 0.26), abs=1e-3)
