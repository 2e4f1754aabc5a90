from types import SimpleNamespace

import numpy as np
import pytest

from eval import match
from eval.analysis.fort import tracks
from eval.analysis.fort.behaviour import measure_behaviour
from eval.analysis.fort.features import FEATURES, features_of
from fortattack import PettingZooVenue
from fortattack.game.rules import Action, Rules
from fortattack.utils.errors import InputError

SMALL = {"num_guards": 2, "num_attackers": 3, "max_steps": 40}


def test_features_count_only_the_steps_that_an_agent_played():
    """An episode of 3 steps in a wave of 4. The guard is shot in the second; the attacker runs up the right wall."""
    guard = [[1, -0.2, 0.8, 0, 0, 0], [1, 0.6, 0.4, 0, 0, 0], *[[0, 0.6, 0.4, 0, 0, 0]] * 3]
    attacker = [[1, 1, y, 0, 0, 0.8] for y in (-0.8, -0.4, 0, 0.4, 0.4)]
    actions = np.full((1, 4, 2), Action.SHOOT)
    actions[0, 0] = Action.WAIT
    states, episodes = np.stack([guard, attacker], axis=1)[None], SimpleNamespace(length=np.array([3]))
    played = tracks.Tracks(states, actions, episodes, 1, Rules())
    assert features_of(played, "guards")[0, 0] == pytest.approx([0.2, 0.4, 0.125, 0, 1 / 2, 0.25, 2 / 3, 0])
    assert features_of(played, "attackers")[0, 0] == pytest.approx([1, 1, 0.25, 1, 2 / 3, 0.75, 1, 1])


def test_the_episodes_are_those_of_a_match():
    players = ["bot:hold", "bot:random"], ["bot:rush", "bot:snipe"]
    found, table = measure_behaviour(*players, 12, seed=3, **SMALL), match(*players, 12, seed=3, **SMALL)
    assert found.pairings == [cell.players for cell in table.cells]
    assert found.scores["guards"].mean(axis=1) == pytest.approx(table.guard_win.ravel())
    assert found.returns["attackers"].mean(axis=1) == pytest.approx(table.returns("attackers").ravel())
    survivors = found.feature("attackers", "survived").sum(axis=2).mean(axis=1)
    assert survivors == pytest.approx([cell.attackers_alive for cell in table.cells])


def test_chosen_pairings_keep_their_order_across_waves(monkeypatch, tmp_path):
    monkeypatch.setattr(tracks, "_ROWS_PER_WAVE", 7 * 5 * 40)
    told, players = [], (["bot:idle", "bot:hunt"], ["bot:idle", "bot:flank"])
    found = measure_behaviour(*players, 5, pairings=[(1, 0), (0, 1)], progress=lambda *n: told.append(n), **SMALL)
    assert told == [(7, 10), (10, 10)]
    assert found.features["attackers"].shape == (2, 5, 3, len(FEATURES))
    assert found.feature("guards", "speed")[0].min() > found.feature("guards", "speed")[1].max()
    assert found.feature("attackers", "furthest")[1].min() > found.feature("attackers", "furthest")[0].max()
    rows = found.rows()
    assert len(rows) == 2 * 5 * 5
    assert (rows[-1]["attackers"], rows[-1]["width"]) == ("bot:flank", found.feature("attackers", "width")[1, 4, 2])
    monkeypatch.setenv("HOME", str(tmp_path))
    found.plot("~/behaviour.svg")
    assert "Shooting" in (tmp_path / "behaviour.svg").read_text()


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"pairings": [(0, 1)]}, "pairs of indices"),
        ({"pairings": []}, "one or more"),
        ({"episodes": 0}, "episodes"),
        ({"venue": PettingZooVenue("mpe2.simple_tag_v4")}, "FortAttack alone"),
    ],
)
def test_bad_input_is_refused(bad, words):
    with pytest.raises(InputError, match=words):
        measure_behaviour("bot:idle", "bot:idle", **bad)
