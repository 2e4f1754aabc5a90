import numpy as np
import pytest

from eval import match, render
from eval.picking import Pick, search
from eval.play.matchup import open_matchup
from eval.retake import retake
from fortattack import Game, InputError, Outcome
from fortattack.game.arena import FortVenue
from fortattack.game.sight import Sight
from master import DQN
from master.players.policy import NetworkPolicy
from master.players.roster import Player
from models import TeamNetwork

# Either side may win, and both draw random numbers.
EVEN = {"guards": "bot:random", "attackers": "bot:rush", "num_guards": 5, "num_attackers": 1, "max_steps": 40}


def test_a_retake_is_the_episodes_of_a_match_each_to_its_own_end():
    with open_matchup(**EVEN) as matchup:
        replays = retake(matchup, np.zeros((12, 2), int), 0, range(12))
    cell = match(episodes=12, **EVEN).cells[0]
    assert np.mean([len(replay.actions) for replay in replays]) == cell.length
    assert 0 < np.mean([replay.outcome == Outcome.FORT_REACHED for replay in replays]) == cell.fort_reached < 1
    for replay in replays:
        game = Game(1, 5, 1, max_steps=40)
        game.state = replay.states[0]
        assert [game.step(actions[None]).outcome[0] for actions in replay.actions][-1] == replay.outcome
        np.testing.assert_array_equal(game.state[0], replay.states[-1])


def test_a_game_in_a_batch_is_explained_with_its_own_memory_and_sight():
    policy = NetworkPolicy(TeamNetwork(width=16, recurrent=True, seed=0))
    policy.network.head.weight.data *= 100
    venue = FortVenue(3, 2, max_steps=3, sight=Sight(dropout_masking=True))
    with open_matchup(Player("rnn", policy), "bot:idle", venue=venue, deterministic=True) as matchup:
        [replay] = retake(matchup, np.zeros((4, 2), int), 0, [2])
    np.testing.assert_array_equal(replay.probs.argmax(-1), replay.actions)
    heard = replay.visible[:, :3, :3] & ~np.eye(3, dtype=bool)
    np.testing.assert_array_equal(replay.attention["guards"].teammates[:, 0, 0] > 0, heard)
    assert not replay.visible[:, :3].all() and replay.visible[:, 3:].all()  # scripts see everyone


def test_only_values_that_were_learnt_are_kept(make_run):
    ppo, dqn = (NetworkPolicy(TeamNetwork(width=16, seed=0)) for _ in range(2))
    DQN(dqn)
    slots = {1: Player("dqn", dqn), 2: make_run(), 3: "bot:hold"}
    replay = render(Player("ppo", ppo), "bot:idle", guard_slots=slots, num_guards=4, max_steps=1).replays[0]
    assert np.isfinite(replay.values[0, :4]).tolist() == [[True, True], [True, False], [True, False], [False, False]]
    assert replay.stand_ins[3] == "bot:hold"


@pytest.mark.parametrize(
    ("pick", "taken"),
    [("wins", False), ("losses", True), (Pick("wins", "attackers"), True), (Pick("losses", "attackers"), False)],
)
def test_picks_have_the_result_that_was_asked_for(pick, taken):
    replays = render(episodes=3, pick=pick, **EVEN).replays
    assert [replay.outcome == Outcome.FORT_REACHED for replay in replays] == [taken] * 3


def test_a_search_takes_the_first_in_order_and_stops_when_it_has_enough(monkeypatch):
    monkeypatch.setattr("eval.picking._WAVE", 4)
    with open_matchup(**EVEN) as matchup:
        found = search(matchup, (0, 0), Pick("losses"), 5)
        waves = [retake(matchup, np.zeros((4, 2), int), wave, range(4)) for wave in range(found.played // 4)]
    lost = [[replay.states.tolist() for replay in wave if replay.outcome == Outcome.FORT_REACHED] for wave in waves]
    every = [states for wave in lost for states in wave]
    assert [replay.states.tolist() for replay in found.replays] == every[:5]
    assert found.matching == len(every) and len(every) - len(lost[-1]) < 5


def test_too_few_are_shown_with_a_note_and_none_is_a_mistake(tmp_path):
    result = render("bot:idle", ["bot:rush", "bot:idle"], episodes=3, pick=Pick("losses", among=2), max_steps=40)
    assert len(result.replays) == 2
    assert "lost 2 of 2 episodes, too few to show 3" in result.notes[-2] and "lost 0 of 2" in result.notes[-1]
    with pytest.raises(InputError, match="the guards had no losses in 2,000 episodes"):
        render("bot:idle", "bot:idle", tmp_path / "x.html", pick="losses", max_steps=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [("draws",), ("wins", "guards", 0)])
def test_a_bad_pick_is_refused(arguments):
    with pytest.raises(InputError):
        Pick(*arguments)
