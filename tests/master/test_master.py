import random

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fortattack.utils.errors import InputError
from master import Budget, Callback, Decision, NetworkPolicy, Player, Policy, Roster
from master.cluster import using_threads
from models import GeneralNetwork


class Always(Policy):
    def __init__(self, action):
        self.action = action

    def explain(self, seen, memory):
        raise NotImplementedError

    def act(self, seen, memory, rng):
        return Decision(np.full(seen["alive"].shape, self.action), memory)


def always(action):
    return Player(f"always {action}", Always(action))


class Log(Callback):
    def __init__(self):
        self.metrics, self.events = [], []

    def on_start(self, master):
        self.events.append("start")

    def on_update(self, master, metrics):
        self.metrics.append({key: value for key, value in metrics.items() if key not in ("seconds", "progress")})

    def on_end(self, master):
        self.events.append("end")

    def close(self):
        self.events.append("close")


def weights(master):
    return {team: roster.players[0].policy.state_dict()["weights"] for team, roster in master.rosters.items()}


def test_the_loop_by_hand_equals_train(learner, contest, collect):
    trained, by_hand = (contest(learner(lr_schedule="linear")) for _ in range(2))
    trained.train(Budget(steps=64), [log := Log()])
    assert [collect(by_hand).update(progress=update / 4) for update in range(4)] == log.metrics
    assert_close(weights(by_hand), weights(trained), atol=0, rtol=0)
    assert log.events == ["start", "end", "close"]


def test_calls_out_of_turn_are_refused(contest, collect):
    master = contest()
    with pytest.raises(InputError, match="call act"):
        master.update_rollout(None)
    with pytest.raises(InputError, match="0 of its 4 steps"):
        master.wrap_horizon()
    collect(master).update()
    before = weights(master)
    with pytest.raises(InputError, match="wrap_horizon"):
        master.update()
    assert_close(weights(master), before, atol=0, rtol=0)


def test_stop_ends_training_after_the_update_in_progress(contest):
    class Stop(Log):
        def on_step(self, master, actions):
            master.stop()

    master = contest()
    master.train(Budget(steps=1000), [log := Stop()])
    assert (master.clock.update, master.clock.env_steps, log.events) == (1, 16, ["start", "end", "close"])


def test_an_error_closes_callbacks_without_ending_them(contest):
    class Fail(Log):
        def on_step(self, master, actions):
            raise KeyError

    with pytest.raises(KeyError):
        contest().train(Budget(steps=1), [log := Fail()])
    assert log.events == ["start", "close"]


def test_watching_attention_changes_no_action(contest):
    class Watch(Callback):
        def on_step(self, master, actions):
            policy = master.rosters["guards"].players[0].policy
            insight = policy.explain(master.arena.observe("guards"), policy.blank_memory(4, 3))
            np.testing.assert_allclose(insight.team_attention.sum(-1), 1, atol=1e-5)

    watched, unwatched = contest(), contest()
    watched.train(Budget(steps=48), [Watch()])
    unwatched.train(Budget(steps=48))
    np.testing.assert_array_equal(watched.rollouts["guards"].actions, unwatched.rollouts["guards"].actions)
    assert_close(weights(watched), weights(unwatched), atol=0, rtol=0)


def test_training_draws_on_no_global_random_state(contest):
    def states():
        return torch.get_rng_state().numpy(), np.random.get_state(), random.getstate()  # noqa: NPY002

    before = states()
    contest(league={"snapshot_interval": 1, "exploiter_share": 0.2, "exploiter_interval": 2}).train(Budget(steps=48))
    np.testing.assert_equal(states(), before)


def test_two_threads_play_as_one_does(contest, collect):
    rollouts = []
    for threads in (1, 2):
        with using_threads(threads):
            rollouts.append(collect(contest(attackers=[always(1), always(2)], games=700, steps=2)).rollouts)
    for team in ("guards", "attackers"):
        np.testing.assert_array_equal(rollouts[0][team].actions, rollouts[1][team].actions)


def test_stand_ins_play_exactly_their_slots_and_get_no_weight(learner, contest, collect):
    guard = learner()
    guards, attackers = Roster([guard], {2: always(5), 0: always(6)}), Roster([always(1), always(2)], {1: always(0)})
    master = collect(contest(guards, attackers, games=16))

    def used(team):
        return [set(slot.flat) for slot in master.rollouts[team].actions.T]

    assert used("guards") == [{6}, set(range(8)), {5}]
    assert used("attackers") == [{1, 2}, {0}]
    assert guard.learner.batch["weight"].tolist() == [[0, 1, 0]] * 64


def test_a_learner_takes_only_the_games_that_it_played(learner, contest, collect):
    guard = learner()
    rollout = collect(contest([guard, always(0)], games=16)).rollouts["guards"]
    mine = rollout.actions.any(axis=-1)
    assert 0 < mine.sum() < mine.size
    np.testing.assert_array_equal(guard.learner.batch["actions"], rollout.actions[mine])


def test_opponents_are_drawn_anew_for_each_episode_and_stay_within_it(contest, collect):
    master = contest(always(0), [always(action) for action in (0, 1, 2)], games=60, steps=5, max_steps=4)
    master.arena.game.steps[:] = np.arange(60) % 4  # so that episodes end at different times
    actions, done = [], []
    for _ in range(8):
        rollout = collect(master).rollouts["attackers"]
        actions.append(rollout.actions.copy())
        done.append(rollout.done.copy())
        master.update()
    actions, ended = np.concatenate(actions), np.concatenate(done)[:-1]
    assert (actions[..., 0] == actions[..., 1]).all()
    before, after = actions[:-1, :, 0], actions[1:, :, 0]
    assert (before == after)[~ended].all()
    np.testing.assert_allclose(np.bincount((3 * before + after)[ended]) / ended.sum(), 1 / 9, atol=0.05)


def test_metrics_describe_the_episodes_that_ended(contest, collect):
    master = collect(contest(always(7), always(0), games=4, steps=7, max_steps=3))
    metrics, reward = master.update(), master.rollouts["guards"].reward
    expected = {
        "episodes": 8,
        "length": 3,
        "env_steps": 28,
        "guards/win_rate": 1,
        "attackers/win_rate": 0,
        "outcome/time_up": 1,
        "guards/return": reward[:6].sum() / (8 * 3),  # the seventh step is of unfinished episodes
        "agent0/training_reward": reward[..., 0].sum() / 4,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("roster", "cause"), [(Roster([]), "no player"), (Roster([always(0)], {3: always(0)}), "slot 3")]
)
def test_a_roster_that_does_not_fit_is_refused(contest, roster, cause):
    with pytest.raises(InputError, match=cause):
        contest(roster)


def test_only_a_team_with_a_learner_stores_what_it_saw(contest, collect, learner):
    master = collect(contest(Roster([always(0)], {1: learner()}), always(0)))
    assert master.rollouts["guards"].observations["own"].any()
    assert list(master.rollouts["attackers"].following()) == ["alive"]


def test_a_network_for_maps_shares_fewer_games_between_threads_and_plays_the_same():
    def policy(shapes):
        return NetworkPolicy(GeneralNetwork([{"agents": 6, "shapes": shapes}], choices=[4], continuous=2))

    on_maps, rng = policy({"own": [0], "map0": [13, 13, 5]}), np.random.default_rng(0)
    seen = {"alive": rng.random((40, 6)) < 0.9, "map0": rng.random((40, 6, 13, 13, 5), np.float32)}
    seen["own"] = np.zeros((40, 6, 0), np.float32)
    decisions = []
    for threads in (1, 2):
        with using_threads(threads):
            assert (len(on_maps.jobs(40, 6)), len(policy({"own": [16]}).jobs(40, 6))) == (threads, 1)
            decisions.append(on_maps.act(seen, on_maps.blank_memory(40, 6), np.random.default_rng(1)))
    assert_close(*(vars(decision) for decision in decisions))
