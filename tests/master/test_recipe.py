"""The defaults for a game that we have never seen: free of its units, derived from a sample, and judged unasked."""

import warnings

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import fortattack
from examples.solved.biased_rps import BiasedRps
from master import Training
from master.callbacks.progress import TrainingProgress

QUICK = {"num_games": 16, "width": 18, "threads": 1, "num_mini_batch": 2, "test": True}


class Guess(fortattack.Arena):
    """Each agent names its cue, or with `bound` steers to it. A `blind` one is not shown it."""

    def __init__(self, num_games, rng, size=1.0, shift=0.0, prize=1.0, bound=0.0, length=1, **traits):
        self.team_sizes = dict.fromkeys(traits.get("teams", ["crew"]), 2)
        self.action_space = Box(-bound, bound, (1,)) if bound else Discrete(2)
        self.size, self.shift, self.prize, self.bound, self.length = size, shift, prize, bound, length
        self.traits, self.cue, self.time = traits, np.zeros((num_games, 2), int), np.zeros(num_games, int)

    def reset(self, mask):
        self.cue[mask], self.time[mask] = self.rng.integers(2, size=(mask.sum(), 2)), 0

    def observe(self, team):
        cue = 0 * self.cue if self.traits.get("blind") else self.cue
        return {"alive": np.ones(cue.shape, bool), "own": self.shift + self.size * cue[..., None]}

    def step(self, actions):
        self.time += 1
        done, cut, teams = self.time == self.length, self.traits.get("cut", False), {}
        for team, moves in actions.items():
            right = 1 - abs(moves[..., 0] / self.bound - (self.cue - 0.5)) if self.bound else moves == self.cue
            reward = self.prize * (right.mean(-1) if self.traits.get("together") else right)
            score = right[:, 0] if self.traits.get("wins") else 0.5
            teams[team] = fortattack.TeamStep(reward, done & (not cut), done & cut, score)
        return fortattack.Transition(teams, done)


def training(arguments, **settings):
    return Training(env_name=Guess, env_args=arguments, **QUICK | settings)


def last_return(arguments, **settings):
    rows = []
    training(arguments, num_frames=128 * 20, eval_interval=0, lr=0.01, **settings).run(rows.append)
    return rows[-1]["crew/return"] / arguments.get("prize", 1)


@pytest.mark.parametrize("bound", [0, 1])
def test_units_change_no_result(bound):
    usual = last_return({"bound": bound})
    assert usual > 0.8  # where random play gets about 0.5
    for units in (1e3, 1e-3):
        arguments = {"size": units, "shift": 50 * units, "prize": 1 / units, "bound": bound * units}
        assert last_return(arguments) == pytest.approx(usual, abs=0.06)


def test_what_differs_is_derived_printed_and_stored(tmp_path):
    short, long = training({}), training({"length": 25, "cut": True, "together": True}, test=False, save_dir=tmp_path)
    assert (short.config.run.num_steps, long.config.run.num_steps) == (8, 32)
    assert (short.config.learner.shared_return, long.config.learner.shared_return) == (False, True)
    assert (
        "In random play an episode has about 25 steps until time is up, so --gamma 0.96 --num-steps 32." in long.notes
    )
    assert long.config.learner.entropy_coef == short.config.learner.entropy_coef / 5
    stored = long.run(lambda master, metrics: master.stop()).read("params.json")
    assert (stored["gamma"], stored["shared_return"]) == (0.96, True)
    resumed = Training(env_name=Guess, continue_training=True, load_dir=tmp_path)
    assert (resumed.config.learner, resumed.home.path) == (long.config.learner, tmp_path)


def test_what_is_given_wins_and_is_not_said_to_be_derived():
    given = training({"together": True}, shared_return=False, gamma=0.5)
    assert (given.config.learner.shared_return, given.config.learner.gamma) == (False, 0.5)
    assert not any("--gamma" in note or "--shared-return" in note for note in given.notes)


def test_every_seed_derives_the_same():
    first, other = (training({"length": 3, "together": True}, seed=seed).config for seed in (1, 2))
    assert first.facts == other.facts and first.facts.sample


def test_only_rival_learners_are_pulled_towards_a_reference():
    rivals, frozen = {"teams": ["crew", "foe"]}, {"foe": {"players": ["bot:random"]}}
    assert training(rivals).config.learner.kl_coef > 0 == training(rivals, teams=frozen).config.learner.kl_coef


def test_a_game_that_pays_nothing_is_learnt_from_its_wins():
    rows = []
    training({"prize": 0.0, "wins": True}, num_frames=128 * 20, eval_interval=0, lr=0.01).run(rows.append)
    assert rows[0]["crew/win_rate"] < 0.65 < 0.9 < rows[-1]["crew/win_rate"]


@pytest.mark.parametrize("blind", [False, True])
def test_a_run_is_judged_unasked_and_says_if_it_gained_nothing(blind):
    run, lines = training({"blind": blind}, num_frames=128 * 20, lr=0.01, num_eval_episodes=50), []
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        run.run(TrainingProgress(run.venue, lines.append), progress=False)
    assert "held-out returns: crew" in lines[-1]
    assert ["no better than it began" in str(each.message) for each in said] == [True] * blind


def test_a_long_budget_gives_rivals_a_larger_batch_unless_one_is_given():
    def planned(**settings):
        return Training(env_name=BiasedRps, test=True, threads=1, **settings)

    short, long = planned(num_frames=4e6), planned(num_frames=2e7)
    assert long.config.run.num_games == 4 * short.config.run.num_games
    assert any("4 times as large" in note for note in long.notes)
    assert planned(num_frames=2e7, num_games=8).config.run.num_games == 8
    frozen = {"teams": {next(iter(short.master.rosters)): {"players": ["bot:random"]}}}
    assert planned(num_frames=2e7, **frozen).config.run.num_games == short.config.run.num_games
