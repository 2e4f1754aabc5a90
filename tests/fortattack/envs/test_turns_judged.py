"""Out of turn an agent makes no move, so no tool may count one."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict

from eval import knock_out, record, render
from eval.analysis.knockouts import trials
from eval.analysis.measures import measure
from eval.page.data import episode_data
from eval.play.matchup import open_matchup
from fortattack import PettingZooVenue
from fortattack.utils.errors import InputError
from master import clone
from master.cloning.examples import Steps
from tests.fortattack.envs.test_turns import Rounds


def always_one(obs, rng):
    return np.ones(obs["alive"].shape, int)


@pytest.fixture
def venue(inline):
    return PettingZooVenue(lambda: Rounds("abbab", {3: {"a": 2}, 5: {"a": -8}}))


def test_measures_are_of_an_agents_own_turns(venue):
    with open_matchup(None, None, 2, others=always_one, venue=venue) as matchup:
        found = measure(matchup, np.zeros((2, 2), int))["a"]
    means = {name: found[name].values.mean() for name in ("action_0", "action_1", "lifetime", "own_0")}
    assert means == {"action_0": 0, "action_1": 1, "lifetime": 1, "own_0": (1 + 4) / 2}


def test_the_page_is_told_who_waits(venue):
    page = render(others=always_one, venue=venue).replays[0].for_page()
    assert [team.acting[:, 0].tolist() for team in page.teams] == [[1, 0, 0, 1, 0], [0, 1, 1, 0, 1]]
    assert episode_data(page, "", None, {page.teams[0].player: ""})["arrays"]["waiting"]["shape"] == (5, 2)


def test_a_clone_learns_and_is_scored_as_training_would(venue):
    recording = record(others="bot:random", episodes=64, venue=venue)
    assert Steps.of([recording], "a", gamma=0.5).arrays["targets"][[0, 3], 0, 0].tolist() == [2 - 0.5 * 8, -8]
    cloned = clone(recording, "a", width=16, epochs=1, threads=1)
    assert cloned.baseline.log_likelihood == pytest.approx(np.log(0.5), abs=0.1)


class Watchful(Rounds):
    def observation_space(self, agent):
        return Dict({"own": Box(0, 99, (1,)), "opponents": Box(0, 9, (2, 1))})

    def observe(self, agent):
        return {"own": super().observe(agent), "opponents": np.float32([[1], [2]])}


def test_knock_outs_are_not_diluted_by_waiting(training, monkeypatch):
    run, counts, compare = training(lambda: Watchful("abbb")), [], trials._compare
    monkeypatch.setattr(trials, "_compare", lambda *given: counts.append(found := compare(*given)) or found)
    teams = {"a": run.master.rosters["a"].players[0], "b": "bot:random"}
    knock_out(teams=teams, team="a", episodes=2, venue=run.venue)
    assert np.mean([added[:2].mean() for added, _ in counts]) == 1 / 4


def test_a_lone_player_with_no_rows_has_nothing_to_knock_out(training):
    run = training(lambda: Rounds("ab"))
    with pytest.raises(InputError, match="given no rows"):
        knock_out(teams={"a": run.master.rosters["a"].players[0]}, others="bot:random", episodes=2, venue=run.venue)
