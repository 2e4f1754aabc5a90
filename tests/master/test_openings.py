"""Exploring starts, in which the learners open an episode by repeating one random action."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from torch.testing import assert_close

from examples.solved.kuhn import Kuhn
from fortattack import Arena, TeamStep, Transition
from master import Callback, Training, load_policy
from tests.master.tiny_games import Locked
from tests.skirmish import Skirmish

pytestmark = pytest.mark.usefixtures("no_workers", "no_pictures")

LENGTH = 10
SMALL = {"num_games": 32, "num_steps": LENGTH, "width": 18, "threads": 1, "num_mini_batch": 2, "eval_interval": 0}


class Detour(Arena):
    """Action 0 pays a little at once. Action 1 pays up to 1, but only once three agents have taken it six times."""

    def __init__(self, num_games, rng, teams=("crew",), actions="discrete"):
        self.team_sizes = dict.fromkeys(teams, 3)
        self.action_space = {"discrete": Discrete(4), "multi": MultiDiscrete([4, 3]), "box": Box(-1, 1, (2,))}[actions]
        self.walked, self.time = np.zeros((num_games, 3)), np.zeros(num_games)

    def reset(self, mask):
        self.walked[mask], self.time[mask] = 0, 0

    def observe(self, team):
        own = np.stack(np.broadcast_arrays(self.walked, self.time[:, None]), axis=-1)
        return {"alive": np.ones(self.walked.shape, bool), "own": own}

    def step(self, actions):
        moves = actions["crew"].reshape(*self.walked.shape, -1)[..., 0]
        self.walked += moves == 1
        self.time += 1
        done = self.time == LENGTH
        reward = 0.02 * (moves == 0).mean(1) + done * np.maximum(self.walked.mean(1) - 6, 0) / 4
        return Transition(dict.fromkeys(actions, TeamStep(reward, done, np.zeros_like(done), 0.5 * done)), done)

    def state_dict(self):
        return {"walked": self.walked, "time": self.time}

    def load_state_dict(self, state):
        self.walked, self.time = state["walked"], state["time"]


def train(updates, callbacks=(), **settings):
    settings = SMALL | {"env_name": Detour, "test": "save_dir" not in settings} | settings
    history = []
    training = Training(**settings, num_frames=updates * settings["num_games"] * settings["num_steps"])
    training.run([*callbacks, history.append], progress=False)
    return history


class Rollouts(Callback, list):
    """Each update's actions [T, B, N, ...] and seats [T, B, N], by team."""

    def on_update(self, master, metrics):
        self.append({team: (each.actions.copy(), each.seats.copy()) for team, each in master.rollouts.items()})


def test_a_prize_past_a_long_detour_is_found_only_with_openings():
    settings = {"num_games": 128, "lr": 0.01, "num_mini_batch": 4}
    found, missed = (train(100, openings=steps, **settings)[-1]["crew/return"] for steps in (LENGTH, 0))
    assert found > 0.9 and missed < 0.21


@pytest.mark.parametrize("actions", ["discrete", "multi", "box"])
def test_a_team_repeats_one_action_which_is_neither_learnt_from_nor_counted(actions):
    rollouts = Rollouts()
    history = train(8, [rollouts], openings=4, env_args={"actions": actions})
    played, seats = rollouts[2]["crew"]
    opening = seats[..., 0] < 0  # [T, B], and each rollout is one episode of each game
    lengths = opening.sum(0)
    assert set(lengths) == {0, 1, 2, 3, 4} and (opening == (np.arange(LENGTH)[:, None] < lengths)).all()
    assert (played == played[:1, :, :1])[opening].all() and len(np.unique(played[0, lengths > 0])) > 2
    assert history[2]["crew/decisions"] == 3 * (~opening).sum()
    assert history[2]["episodes"] == (lengths == 0).sum()
    assert [metrics["opening_share"] for metrics in history] == [0, 0.5, 0.5, 0.5, 0, 0, 0, 0]
    assert all((rollout["crew"][1] == 0).all() for rollout in rollouts[-3:])  # the second half has none


def test_frozen_players_have_no_opening():
    rollouts, teams = Rollouts(), {"foe": {"players": ["bot:idle"]}}
    train(8, [rollouts], openings=4, env_args={"teams": ["crew", "foe"]}, teams=teams)
    assert (rollouts[2]["crew"][1] < 0).any() and not any(each.any() for each in rollouts[2]["foe"])


@pytest.mark.parametrize("settings", [{"threads": 2}, {"recurrent": True}, {"algo": "dqn"}, {"league": True}], ids=str)
def test_a_game_in_workers_has_openings_under_any_learner(settings):
    rollouts = Rollouts()
    train(8, [rollouts], env_name=Skirmish, openings=3, num_games=6, **settings)
    opened = np.any([(seats < 0).any(axis=(0, 2)) for rollout in rollouts for _, seats in rollout.values()], axis=0)
    assert opened[:3].any() and opened[3:].any()  # with two threads, the games are played in halves


def test_an_opening_obeys_the_mask():
    class Check(Callback, list):
        def on_update(self, master, metrics):
            rollout = master.rollouts["crew"]
            allowed = np.take_along_axis(rollout.observations["action_mask"], rollout.actions[..., None], axis=-1)
            self.extend(allowed[rollout.seats < 0].ravel())

    train(8, [allowed := Check()], env_name=Locked, openings=1, num_games=6)
    assert len(allowed) > 50 and all(allowed)


def test_a_turn_based_game_is_learnt_from_around_its_openings():
    history = train(8, env_name=Kuhn, openings=1)
    during, after = (sum(value for key, value in history[at].items() if "decisions" in key) for at in (2, -1))
    assert 0.6 * after < during < 0.9 * after


def test_only_a_lone_learner_with_a_long_budget_has_them_by_default():
    def longest(**settings):
        return Training(env_name=Detour, test=True, threads=1, **settings).config.run.openings

    assert longest(num_frames=5e6) == LENGTH // 2
    assert longest(num_frames=4e6) == longest(num_frames=5e6, openings=0) == 0
    assert longest(num_frames=5e6, env_args={"teams": ["crew", "foe"]}) == 0


def test_openings_that_cannot_work_are_noted(tmp_path):
    def notes(**settings):
        return " ".join(Training(env_name=Detour, threads=1, test=True, **settings).notes)

    assert "can fill an episode" in notes(openings=LENGTH) and "can fill" not in notes(openings=LENGTH - 1)
    train(3, save_dir=tmp_path, openings=2)
    assert "opening" not in notes(continue_training=True, load_dir=tmp_path, num_frames=1).replace(str(tmp_path), "")
    resumed = {"continue_training": True, "load_dir": tmp_path, "openings": 4}
    assert "past half" in notes(**resumed, num_frames=1) and "past half" not in notes(**resumed, num_frames=1e4)


def test_a_run_resumes_in_the_middle_of_its_openings(tmp_path):
    def stop(metrics):
        if metrics["update"] == 4:
            raise KeyboardInterrupt

    settings = {"openings": 8, "num_steps": 4, "save_interval": 1}
    train(12, save_dir=tmp_path / "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        train(12, [stop], save_dir=tmp_path / "cut", **settings)
    Training(continue_training=True, load_dir=tmp_path / "cut", env_name=Detour, threads=1).run(progress=False)
    whole, resumed = (load_policy(tmp_path / run, "crew").state_dict()["weights"] for run in ("whole", "cut"))
    assert_close(resumed, whole, atol=0, rtol=0)
