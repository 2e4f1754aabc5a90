"""Returns through the real Master, in a game that follows a script. γ and λ are both a half."""

import numpy as np
import pytest
import torch

from fortattack.envs.arena import TeamStep, Transition
from fortattack.envs.spaces import Actions, TeamSpace
from master import Decision, Master, Player, Policy, Roster
from master.learner.returns import advantages
from models import Network, Output

VALUES, VALUE_AFTER_RESET, TEAM_VALUE = (2, 6, 4, 8), 20, 0.25


class Play:
    """One game of one team. An agent's script has a letter a step: x terminates it, and c cuts it short."""

    num_games = 1

    def __init__(self, *scripts, rewards=(1, 2, 3), score=1.0):
        self.team_sizes = {"team": len(scripts)}
        self.spaces = {"team": TeamSpace(Actions((2,)))}
        self.scripts, self.rewards, self.score = np.array([[*script] for script in scripts]).T, rewards, score
        self.time, self.resets = 0, []

    def observe(self, team):
        value = VALUE_AFTER_RESET if self.time and self.time in self.resets else VALUES[self.time]
        return {"alive": self.alive.copy(), "worth": np.tile(np.float32([value, TEAM_VALUE]), (*self.alive.shape, 1))}

    def step(self, actions):
        letters, reward = self.scripts[self.time][None], self.rewards[self.time] * self.alive
        self.time, self.alive = self.time + 1, self.alive & (letters != "x")
        result = TeamStep(reward, ~self.alive, letters == "c", np.array([self.score]))
        return Transition({"team": result}, (result.terminated | result.truncated).all(1), np.array([True]), {})

    def reset(self, mask, bots):
        self.resets.append(self.time)
        self.alive = np.ones((1, self.team_sizes["team"]), bool)


class Oracle(Network):
    """A critic that reads its values off the observation, and gives them in the units of `mean` and `spread`."""

    def __init__(self, mean, spread):
        super().__init__()
        self.mean, self.spread, self.logits = mean, spread, torch.nn.Parameter(torch.zeros(2))

    def forward(self, inputs, attention=False):
        return Output(self.logits.expand_as(inputs["worth"]), (inputs["worth"] - self.mean) / self.spread)


@pytest.fixture(params=[False, True], ids=["raw", "normalised"])
def learn(request, learner, collect):
    """Plays three steps, and returns the learner with its batch."""

    def run(arena, team_reward=0, **others):
        mean, spread = torch.tensor([[10, 0.5], [4, 0.5]] if request.param else [[0.0, 0], [1, 1]])
        settings = {"gamma": 0.5, "gae_lambda": 0.5, "team_reward": team_reward, "win_reward": 16} | others
        player = learner(Oracle(mean, spread), normalize_values=request.param, num_mini_batch=1, **settings)
        if request.param:
            player.policy.scale.update(mean, spread**2)
        collect(Master(arena, {"team": Roster([player])}, num_steps=3))
        return player.learner

    return run


def of_agent(ppo, agent, key="advantage"):
    """For the steps in which the agent has any weight."""
    return ppo.batch[key][:, agent][ppo.batch["weight"][:, agent] > 0]


@pytest.mark.parametrize(
    ("scripts", "expected", "targets"),
    [
        pytest.param(["...", "..."], [1.6875, -1.25, 3], [3.6875, 4.75, 7], id="the rollout's edge"),
        pytest.param([".x.", "..."], [1, -4], [3, 2], id="death"),
        pytest.param([".x.", ".x."], [1, -4, -13], [3, 2, 7], id="time up"),
        pytest.param([".c.", ".c."], [1.5, -2, -13], [3.5, 4, 7], id="truncation"),
        pytest.param(["..x", "..x"], [1.4375, -2.25, -1], [3.4375, 3.75, 3], id="time up at the edge"),
        pytest.param(["..c", "..c"], [1.6875, -1.25, 3], [3.6875, 4.75, 7], id="truncation at the edge"),
    ],
)
def test_ends_are_told_apart(learn, scripts, expected, targets):
    ppo = learn(Play(*scripts))
    assert of_agent(ppo, 0).tolist() == expected
    assert of_agent(ppo, 0, "targets")[:, 0].tolist() == targets


@pytest.mark.parametrize(
    ("survivor", "advantage"), [("...", 1.6875), (".x.", 1), (".c.", 1.5), ("..x", 1.4375), ("x..", -1)]
)
def test_a_shared_return_goes_on_for_as_long_as_a_teammate_does(learn, survivor, advantage):
    """An agent who dies at once is credited as its teammate would be alone, in the table above."""
    ppo = learn(Play("x..", survivor), shared_return=True)
    assert of_agent(ppo, 0)[0] == of_agent(ppo, 1)[0] == advantage
    assert of_agent(ppo, 0, "targets")[0, 0] == advantage + VALUES[0]


def test_the_critics_loss_is_in_the_units_of_its_outputs(learn):
    ppo = learn(Play("xxx"))  # values 2, 20 and 20, for returns of 1, 2 and 3
    if ppo.settings.normalize_values:
        # Pooling 10 ± 4 with returns of 2 ± √(2/3) gives a mean of 6 and a variance of 73 / 3.
        errors = np.array([-2, 2.5, 2.5]) - np.array([-5, -4, -3]) / np.sqrt(73 / 3)
    else:
        errors = np.array([1, 18, 17])
    assert ppo.update(0)["value_loss"] == pytest.approx(np.mean(errors**2) / 2, rel=1e-5)


def test_mixed_endings_reset_once_and_only_the_truncated_bootstrap(learn):
    arena = Play("x..", ".c.")
    ppo = learn(arena)
    assert arena.resets == [0, 2]
    assert of_agent(ppo, 0).tolist() == [-1, -13]
    assert of_agent(ppo, 1).tolist() == [1.5, -2, -13]


@pytest.mark.parametrize("script", [".x.", ".c."])
def test_a_huge_reward_in_the_next_episode_does_not_leak(learn, script):
    calm, wild = (of_agent(learn(Play(script, rewards=(1, 2, last)), team_reward=0.5), 0) for last in (3, 1e9))
    assert calm[:2].tolist() == wild[:2].tolist()
    assert wild[2] > 1e8


@pytest.mark.parametrize(
    ("survivor", "score", "share", "expected"),
    [("..x", 1, 1, 3), ("..x", 0, 1, -1), ("..x", 1, 0.5, 1), ("..x", 1, 0, -1), ("..c", 1, 1, 3)],
)
def test_a_decoy_is_credited_with_its_teams_result(learn, survivor, score, share, expected):
    """The surprise is score − ¼, two steps after its death, of a win worth 16. A cut episode is scored too."""
    assert of_agent(learn(Play("x..", survivor, score=score), team_reward=share), 0).tolist() == [expected]


class Counter(Policy):
    """Adds `increment` to its memory at each step, and gives what it remembered as its values."""

    memory_size = 1

    def __init__(self, increment):
        self.increment = increment

    def explain(self, seen, memory):
        raise NotImplementedError

    def act(self, seen, memory, rng):
        zeros = np.zeros(seen["alive"].shape, int)
        return Decision(zeros, memory + self.increment, zeros, memory.repeat(2, axis=-1))


@pytest.fixture
def beside_a_script(learner, collect):
    """Plays three steps with a script in slot 1, and gives the learner's advantages in units of a win."""
    player = learner(Oracle(0, 1), gae_lambda=0.5, team_reward=1, win_reward=1, normalize_values=False, lr=1e-30)

    def run(arena):
        rosters = {"team": Roster([player], {1: Player("script", Counter(0))})}
        master = collect(Master(arena, rosters, num_steps=3))
        found = of_agent(player.learner, 0).tolist()
        master.update()
        return found

    return run


@pytest.mark.parametrize(
    ("teammate", "score", "expected"),
    [
        pytest.param("..x", 1, 0.75, id="wins later"),
        pytest.param("..x", 0, -0.25, id="loses later"),
        pytest.param("..c", 0.5, 0.25, id="is cut short"),
        pytest.param("...", 1, 0, id="plays on past the rollout"),
    ],
)
def test_a_learners_last_move_is_credited_with_what_its_teammate_goes_on_to_do(
    beside_a_script, teammate, score, expected
):
    """The surprise is score − ¼. Nobody estimates anything in between, so nothing fades."""
    assert beside_a_script(Play("x..", teammate, score=score)) == [expected]


def test_an_end_past_the_rollout_is_valued_as_such_games_have_ended(beside_a_script):
    beside_a_script(Play("x..", "..x", score=1))
    beside_a_script(Play("..x", "..x", score=0))  # which the learner saw out, so it says nothing of those
    assert beside_a_script(Play(".x.", "...")) == [0.375, 0.75]


class Bystander:
    def wrap_horizon(self, rollout, played):
        pass


@pytest.fixture
def remembered(collect):
    def run(arena, increment=1):
        rosters = {"team": Roster([Player("counter", Counter(increment), Bystander())])}
        return collect(Master(arena, rosters, num_steps=3)).rollouts["team"]

    return run


@pytest.mark.parametrize("increment", [1, np.nan])
@pytest.mark.parametrize(("other", "kept"), [(".x.", False), (".c.", False), ("...", True)])
def test_memory_ends_with_the_agents_episode(remembered, increment, other, kept):
    values = remembered(Play(".x.", other), increment).values[:, 0, :, 0].T
    np.testing.assert_array_equal(values, [[0, increment, 0], [0, increment, 2 * increment if kept else 0]])


def test_a_cut_episode_is_valued_with_its_memory(remembered):
    assert remembered(Play(".c.")).next_values[:, 0, 0, 0].tolist() == [1, 2, 1]


def lambda_return(reward, next_value, terminated, truncated, gamma, decay):
    """From the first step on, by its definition: a weighted mean of the n-step returns."""
    returns = []
    for n in range(len(reward)):
        earned = reward[: n + 1] @ gamma ** np.arange(n + 1)
        returns.append(earned if terminated[n] else earned + gamma ** (n + 1) * next_value[n])
        if terminated[n] or truncated[n]:
            break
    shorter = sum((1 - decay) * decay**n * value for n, value in enumerate(returns[:-1]))
    return shorter + decay ** (len(returns) - 1) * returns[-1]


@pytest.mark.parametrize(("gamma", "decay"), [(0.99, 0.95), (0.7, 0), (1, 1)])
def test_advantages_equal_a_mean_of_n_step_returns(gamma, decay):
    rng = np.random.default_rng(0)
    reward, values = rng.normal(size=(20, 8)), rng.normal(size=(21, 8))
    terminated, truncated = rng.random((2, 20, 8)) < 0.12
    next_value = np.where(terminated | truncated, rng.normal(size=(20, 8)), values[1:])
    found = advantages(reward, values[:-1], next_value, gamma * ~terminated, ~truncated, decay)
    for step, game in np.ndindex(found.shape):
        future = (array[step:, game] for array in (reward, next_value, terminated, truncated))
        assert found[step, game] == pytest.approx(lambda_return(*future, gamma, decay) - values[step, game])
