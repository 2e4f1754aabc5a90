import numpy as np
import pytest

from eval.play.matchup import open_matchup
from master.cluster import using_threads
from master.players.policy import Decision, Policy
from master.players.roster import Player
from master.rollout.waves import play


def played(guards, attackers, episodes, **options):
    with open_matchup(guards, attackers, episodes, **options) as matchup:
        return list(play(matchup, episodes))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("master.rollout.eval_envs._AGENTS_PER_WAVE", 70)


def test_each_pairing_gets_its_episodes_once_however_short_they_are(small_batches):
    batches = played(["bot:idle", "bot:hold"], ["bot:rush", "bot:idle"], 5, max_steps=40)
    assert [len(batch.numbers) for batch in batches] == [7, 7, 6]
    assert np.concatenate([batch.numbers for batch in batches]).tolist() == list(range(20))
    guards, attackers = (np.concatenate([b.episodes.players[t] for b in batches]) for t in ("guards", "attackers"))
    assert (2 * guards + attackers).tolist() == np.repeat(range(4), 5).tolist()
    lengths = np.concatenate([batch.episodes.length for batch in batches])
    assert (lengths[:5] < 40).all() and (lengths[5:10] == 40).all()


def test_an_ended_game_earns_nothing_more():
    (batch,) = played("bot:idle", ["bot:rush", "bot:idle"], 20, num_guards=1, num_attackers=1)
    assert batch.episodes.length[:20].max() < batch.episodes.length[20:].min()
    assert set(batch.returns[:20, 0]) == {-3, -10}  # the guard is shot, or sees the fort fall once
    np.testing.assert_allclose(batch.returns[:, 1], batch.episodes.returns["attackers"])


def test_nobody_is_asked_to_move_in_an_ended_game():
    class Waiter(Policy):
        asked = 0
        explain = None

        def act(self, seen, memory, rng):
            self.asked += len(seen["alive"])
            return Decision(np.zeros(seen["alive"].shape, int), memory)

    waiter = Waiter()
    (batch,) = played(Player("waiter", waiter), "bot:rush", 30)
    assert waiter.asked == batch.episodes.length.sum() < 30 * batch.episodes.length.max()


def test_no_two_episodes_are_the_same_game_even_between_scripts(small_batches):
    batches = played("bot:idle", ["bot:rush", "bot:rush"], 10)
    assert len(np.unique(np.concatenate([batch.returns for batch in batches]), axis=0)) == 20


def test_results_follow_the_seed_and_not_the_threads(make_run):
    run = make_run()

    def returns(seed, threads):
        with using_threads(threads):
            return played(run, "bot:random", 200, max_steps=4, seed=seed)[0].returns

    np.testing.assert_array_equal(returns(0, threads=1), returns(0, threads=3))
    assert not np.array_equal(returns(0, threads=1), returns(1, threads=1))


def test_large_teams_play_in_small_batches_and_episodes_are_not_held():
    with open_matchup("bot:idle", "bot:idle", 10**7, num_guards=256, num_attackers=256, max_steps=1) as matchup:
        first = next(play(matchup, 10**7))
    assert 1 <= len(first.numbers) <= 20
