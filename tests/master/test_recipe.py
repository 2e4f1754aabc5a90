"""The defaults for a game that we have never seen: free of its units, derived from a sample, and judged unasked."""

import warnings

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import fortattack
from eval import match
from examples.solved.biased_rps import BiasedRps
from master import Training
from master.callbacks.progress import TrainingProgress
from master.learner.step_limit import StepLimit
from master.rollout.sampling import compare_pay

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


def test_a_game_of_a_mixture_is_learnt_beside_one_that_pays_far_more():
    games, rows = [{"prize": 1, "shift": 0}, {"prize": 15, "shift": 2, "blind": True}], []
    training({}, stages=[{"num_frames": 512 * 30, "env_args": games}], num_games=64, eval_interval=0, lr=0.01).run(
        rows.append
    )
    assert rows[-1]["crew/return/prize=1,shift=0"] > 0.95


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


def test_rivals_are_not_pulled_in_a_long_game_that_pays_along_the_way():
    def learner(**arguments):
        return training({"teams": ["crew", "foe"], "wins": True} | arguments).config.learner

    short, unpaid, paid = learner(length=8), learner(length=20, prize=0.0), learner(length=20)
    assert short.kl_coef > unpaid.kl_coef > 0 == paid.kl_coef
    assert [each.advantage_norm for each in (short, unpaid, paid)] == ["run", "run", "team"]


def test_a_named_pool_gets_most_games_of_skill_and_leaves_room_for_the_users_share():
    def league(pool, **settings):
        game = {"teams": ["crew", "foe"], "wins": True, "length": 20}
        return training(game, league=True, teams={"foe": {"pool": pool}}, **settings).config.league

    assert league(["bot:random"]).pool_share > 0.5 > league([]).pool_share
    assert league(["bot:random"], exploiter_share=0.4).exploiter_share == 0.4


def test_stages_have_the_defaults_of_their_whole_budget():
    def run(**budget):
        game = {"teams": ["crew", "foe"], "wins": True}
        return training(game, **{"num_frames": None, "num_games": None} | budget).config.run

    staged, plain = run(stages=[{"num_frames": 1e7}] * 2), run(num_frames=2e7)
    assert (staged.num_frames, staged.num_games) == (plain.num_frames, plain.num_games)
    assert staged.num_games > run(num_frames=1e6).num_games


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


def test_a_rare_fine_does_not_hide_a_common_reward_but_a_steady_cost_is_none():
    fines = np.zeros((40, 1, 2))
    fines[[5, 20], 0, 1] = -1
    changing, steady = np.random.default_rng(0).random((40, 1, 1)), -0.01
    assert compare_pay(changing + fines) == (True, False)
    assert compare_pay(steady + fines) == (False, True)
    assert compare_pay(steady + 0 * fines) == (True, False)
    assert compare_pay(np.where([True, False], changing, np.nan)) == (False, False)  # a lone survivor shows nothing


def own_pay(team, obs, reward, next_obs):
    return reward + np.arange(2)


def test_the_sample_is_of_the_rewards_that_training_pays():
    assert training({"together": True}).config.learner.shared_return
    assert not training({"together": True}, reward=own_pay).config.learner.shared_return


class Truce(Guess):
    """It goes on until the foe's first agent takes action 1, which its script never does."""

    def scripts(self, team):
        return {"patient": lambda obs, rng: np.zeros(obs["alive"].shape, int)}

    def step(self, actions):
        teams, done = super().step(actions).teams, actions["foe"][:, 0] == 1
        return fortattack.Transition(
            {t: fortattack.TeamStep(r.reward, done, False, 0.5) for t, r in teams.items()}, done
        )


def test_the_sample_meets_the_scripts_that_training_will():
    def steps(player):
        game = {"env_name": Truce, "env_args": {"teams": ["crew", "foe"]}, "num_env_steps": 50}
        return Training(**game, teams={"foe": {"players": [player]}}, **QUICK).config.facts.sample.episode_steps

    assert steps("bot:random") < 3 and steps("bot:patient") == 50


class Parts(Guess):
    """The team is paid the sum of two cues, and each agent sees only its own."""

    def step(self, actions):
        done = np.ones(self.num_games, bool)
        return fortattack.Transition({"crew": fortattack.TeamStep(self.cue.sum(-1), done, False)}, done)


def test_a_teams_value_rests_on_what_all_its_agents_see():
    run = Training(env_name=Parts, num_frames=128 * 60, eval_interval=0, lr=0.01, **QUICK)
    run.run()
    cues = np.array([[0, 0], [0, 1], [1, 1]], np.float32)
    obs = {"alive": np.ones((3, 2), bool), "own": cues[..., None]}
    values = run.master.rosters["crew"].players[0].policy.explain(obs, None).values[..., 0]
    # Agents who each guessed the whole would have means of 0.5, 1 and 1.5.
    assert values.mean(-1) == pytest.approx([0, 1, 2], abs=0.2)


def test_the_rate_is_cut_when_the_whole_policy_moves_and_not_for_a_few_wild_moves():
    def after(kl, clip_fraction):
        limit = StepLimit(target_kl=0.05, lr=1.0, is_trained=False)
        limit.update(1.0, kl, clip_fraction)
        return limit.lr

    assert after(0.2, 0.7) < after(5.0, 0.01) == 1 < after(0.01, 0.1)


@pytest.mark.parametrize(
    ("state", "settings", "critic"),
    [
        (lambda self: self.cue, {}, "state"),
        (lambda self: self.cue, {"critic": "own"}, "own"),
        (lambda self: self.cue, {"teams": {"crew": {"algo": "vdn"}}}, "own"),
        (lambda self: self.cue.repeat(300, axis=1), {}, "own"),
        (lambda self: "playing", {}, "own"),
        (lambda self, game: self.cue[game], {}, "own"),
    ],
)
def test_a_team_that_is_paid_as_one_gets_a_critic_of_any_state_that_suits(monkeypatch, state, settings, critic):
    monkeypatch.setattr(Parts, "state", state, raising=False)
    run = Training(env_name=Parts, num_frames=128, **QUICK | settings)
    run.run()
    assert run.master.rosters["crew"].players[0].policy.network.architecture.critic == critic
    assert any("--critic state" in note for note in run.notes) == (critic == "state")


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_run_has_one_rating_only_if_one_network_plays_both_sides(tmp_path, symmetric):
    arguments = {"teams": ["crew", "foe"], "wins": True}
    training(arguments, symmetric=symmetric, num_frames=128, test=False, save_dir=tmp_path).run()
    table = match(others=[str(tmp_path), "bot:random"], game={"env_name": Guess, "env_args": arguments}, episodes=8)
    assert table.is_symmetric == symmetric


@pytest.mark.parametrize(("length", "bound", "norm"), [(30, 1, "team"), (3, 1, "run"), (30, 0, "run")])
def test_rivals_who_are_paid_at_most_steps_standardise_each_batch_by_itself(length, bound, norm):
    arguments = {"teams": ["crew", "foe"], "length": length, "bound": bound, "prize": float(bound)}
    assert training(arguments).config.learner.advantage_norm == norm
