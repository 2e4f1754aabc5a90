"""Programs that the released manual describes in words, with no example to run."""

import numpy as np

import eval
from eval.page import base_css, fragment, standalone
from eval.picking import Pick
from eval.play import open_matchup, seat
from eval.replays.replay import Replay
from eval.retake import retake
from fortattack import Outcome, Rules
from master import Callback, Training

SMALL = {"num_guards": 2, "num_attackers": 2}


class Events(Callback):
    def __init__(self):
        self.log = []

    def on_start(self, master):
        self.log.append("start")

    def on_step(self, master, actions):
        self.log.append(actions["guards"].shape)

    def on_update(self, master, metrics):
        self.log.append((master.clock.update, metrics["env_steps"]))

    def on_end(self, master):
        self.log.append("end")

    def close(self):
        self.log.append("close")


def test_a_callback_hears_of_everything_in_order():
    events = Events()
    Training(**SMALL, width=16, num_games=3, num_steps=2, num_frames=12, threads=1, test=True).run([events])
    assert events.log == ["start", (3, 2), (3, 2), (1, 6), (3, 2), (3, 2), (2, 12), "end", "close"]


def test_retake_replays_the_games_that_seat_started():
    pairings = np.array([[0, 0], [0, 1], [0, 1]])
    with open_matchup("bot:hold", ["bot:rush", "bot:flank"], 3, max_steps=20, **SMALL) as lineup:
        started = seat(lineup, pairings, 0).arena.observe("attackers")
        first, last = retake(lineup, pairings, 0, [0, 2])
        (again,) = retake(lineup, pairings, 0, [2])
    assert [replay.players["attackers"] for replay in (first, last)] == ["bot:rush", "bot:flank"]
    np.testing.assert_allclose([first.states[0, 2:], last.states[0, 2:]], started["own"][[0, 2]], atol=1e-6)
    np.testing.assert_array_equal(again.states, last.states)
    assert last.probs.shape == (len(last.states) - 1, 4, 8)


def test_picked_replays_and_ones_own_go_into_pages():
    (won,) = eval.render("bot:idle", "bot:rush", pick=Pick("wins", team="attackers", among=4), **SMALL).replays
    assert won.outcome == Outcome.FORT_REACHED
    own = Replay(won.states, won.actions, won.outcome, won.num_guards)
    page = standalone([won, own], ["picked", "my own"], agents=[2, None], notes=["a note"], title="Two episodes")
    assert all(text in page for text in ("<title>Two episodes</title>", "my own", "a note"))
    assert "<title>Two" not in (part := fragment([own], ["my own"], agents=[0], notes=["a note"]))
    assert "my own" in part
    assert all(variable in base_css() for variable in ("--fa-ink", "--fa-guards", "--fa-font"))


def test_a_match_takes_the_short_forms_and_the_general_ones_alike():
    common = {"episodes": 4, "deterministic": True, "seed": 3, "device": "cpu", "alone": False, "paper_game": False}
    short = {"num_guards": 3, "num_attackers": 2, "max_steps": 30, "rules": Rules(laser_length=0.5)}
    short |= {"guard_slots": ["0=bot:hunt"], "attacker_slots": {1: "bot:flank"}}
    general = {"game": {"num_guards": 3, "num_attackers": 2, "num_env_steps": 30, "laser_length": 0.5}}
    general |= {"slots": {"guards": {0: "bot:hunt"}, "attackers": ["1=bot:flank"]}}
    first = eval.match("bot:hold", "bot:rush", **short, **common)
    second = eval.match(teams={"guards": "bot:hold"}, others="bot:rush", **general, **common)
    assert first.returns("guards") == second.returns("guards") != 0
