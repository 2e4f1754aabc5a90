"""With several threads, the players act for one half of a PettingZoo game's copies while workers step the other."""

import numpy as np
import pytest

from master import Callback, Training
from tests.master.tiny_games import Tiny

pytestmark = pytest.mark.usefixtures("no_workers")


class Uneven(Tiny):
    """Each episode has its own length, and may be cut short."""

    def reset(self, seed=None, options=None):
        self.length, self.cut = 2 + seed % 3, seed % 5 < 3
        return super().reset(seed, options)

    def see(self, agent):
        return self.state() * (1 + self.time)


def trained(threads, callbacks=(), greedy=False, updates=2):
    sizes = {"num_games": 5, "num_steps": 7, "num_frames": 35 * updates, "width": 8}
    training = Training(env_name=Uneven, **sizes, recurrent=True, threads=threads, workers=2, test=True)
    training.master.rosters["crew"].players[0].policy.greedy = greedy
    training.master._set_exploration = lambda: None
    training.master.rosters["crew"].players[0].learner.update = lambda progress: {}
    training.run(callbacks, progress=False)
    return training.master


def test_the_halves_fill_the_rollout_that_one_batch_would():
    reports = [], []
    whole, halves = (trained(1 + index, reports[index].append, greedy=True) for index in range(2))
    first, second = whole.rollouts["crew"], halves.rollouts["crew"]
    assert first.truncated[:, :2].any() and first.truncated[:, 2:].any() and first.terminated.any()
    for name in ("actions", "reward", "done", "truncated", "values", "next_values", "first_memory"):
        np.testing.assert_allclose(getattr(second, name), getattr(first, name), atol=1e-5, err_msg=name)
    goes_on = ~first.terminated
    np.testing.assert_array_equal(second.following()["own"][goes_on], first.following()["own"][goes_on])
    for name in ("episodes", "length", "crew/return"):
        assert [row[name] for row in reports[1]] == [row[name] for row in reports[0]]


def test_a_callback_sees_all_actions_before_they_are_played_and_changes_none():
    class Watch(Callback):
        def on_step(self, master, actions):
            shown.append((actions["crew"], master.arena.observe("crew")["own"]))

    shown = []
    watched, unwatched = (trained(2, callbacks, updates=1).rollouts["crew"] for callbacks in ([Watch()], []))
    np.testing.assert_array_equal(watched.actions, unwatched.actions)
    np.testing.assert_equal(shown, list(zip(watched.actions, watched.observations["own"], strict=True)))
