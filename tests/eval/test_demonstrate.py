import numpy as np
import pytest

from eval import match, record
from fortattack import Game
from fortattack.game.arena import FortVenue
from fortattack.game.bots import BOTS
from fortattack.game.rules import Rules
from fortattack.game.sight import Sight
from master.config.config import Config

SMALL = {"num_guards": 3, "num_attackers": 2, "max_steps": 30}


@pytest.fixture
def small_waves(monkeypatch):
    monkeypatch.setattr("master.rollout.eval_envs._AGENTS_PER_WAVE", 25)


def test_a_recording_holds_the_episodes_that_a_match_plays(small_waves):
    players = ["bot:hunt", "bot:random"], ["bot:rush", "bot:flank"]
    made, table = record(*players, 6, seed=3, **SMALL), match(*players, 6, seed=3, **SMALL)
    guards, attackers = made.teams.values()
    assert guards.score.reshape(2, 2, 6).mean(-1) == pytest.approx(table.guard_win)
    assert (guards.player.tolist(), attackers.player.tolist()) == ([0] * 12 + [1] * 12, ([0] * 6 + [1] * 6) * 2)
    assert guards.header.players == ("bot:hunt", "bot:random")


@pytest.mark.parametrize("rewards", [None, "paper"])
def test_each_step_follows_from_the_one_before_and_pays_as_training_does(small_waves, rewards):
    made = record("bot:hunt", "bot:rush", 12, rewards=rewards, guard_slots=["0=bot:idle"], **SMALL)
    guards, attackers = made.teams.values()
    assert guards.header.stand_ins == {0: "bot:idle"}
    assert (guards.actions == BOTS["hunt"].script(guards.seen, Rules()) * [0, 1, 1]).all()

    game = Game(made.lengths.sum(), 3, 2, 30, 0, Config.of(rewards=rewards).rules)
    game.state[:] = states = np.concatenate([guards.seen["own"], attackers.seen["own"]], axis=1)
    game.steps[:] = np.concatenate([np.arange(length) for length in made.lengths])
    result = game.step(np.hstack([guards.actions, attackers.actions]))
    assert np.flatnonzero(result.outcome).tolist() == (made.lengths.cumsum() - 1).tolist()
    goes_on = np.flatnonzero(result.outcome == 0)
    np.testing.assert_allclose(game.state[goes_on], states[goes_on + 1], atol=1e-4)
    np.testing.assert_allclose(np.hstack([guards.reward, attackers.reward]), result.reward, atol=1e-4)
    assert (guards.terminated[goes_on] == ~guards.seen["alive"][goes_on + 1]).all()


def test_the_settings_make_the_same_game_again():
    venue = FortVenue(2, 3, 5, Rules(laser_length=0.5), Sight(sight_range=0.7))
    made = record("bot:hold", "bot:rush", 1, venue=venue, rewards="paper")
    assert Config.of(**made.settings).venue() == venue
    assert made.teams["guards"].seen["sees_opponents"].shape == (5, 2, 3)
