"""Knock-outs, measures and the timeline in games that are not FortAttack."""

import shlex
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from eval import find_roles, knock_out, strategy_timeline
from eval.analysis.measures import measure
from eval.play.matchup import open_matchup
from fortattack.envs.arena import Venue
from fortattack.game.arena import FortVenue
from fortattack.outside import PettingZooVenue
from fortattack.utils.errors import InputError
from fortattack.utils.sources import digest_of
from fortattack_cli import main
from master import NetworkPolicy, Player
from master.config.settings import NetworkSettings
from master.players.architectures import architecture_for
from master.runs.checkpoint import Checkpoint
from models.build import build_network

pytestmark = pytest.mark.usefixtures("no_workers")

HERD, SKIRMISH = str(Path(__file__).with_name("herd.py")), str(Path(__file__).parents[2] / "skirmish.py")


def fresh(venue, **settings):
    """An untrained policy for each team."""
    with closing(venue.open(1)) as arena:
        shapes = {t: architecture_for(NetworkSettings(width=16, **settings), arena, t) for t in arena.team_sizes}
    return {team: NetworkPolicy(build_network(shape, seed=0)) for team, shape in shapes.items()}


def edit(policy, name, change):
    with torch.no_grad():
        for member in policy.network.members:
            change(member.get_parameter(name))


def test_both_sides_are_tested_by_row_and_the_plot_states_the_game(tmp_path):
    venue = PettingZooVenue(SKIRMISH, {"steps": 4}, workers=1)
    red = fresh(venue, recurrent=True)["red"]
    edit(red, "head.weight", lambda weight: weight.mul_(300))
    found = knock_out(episodes=6, teams={"red": Player("net", red), "blue": "bot:random"}, venue=venue)
    assert [(each.team, each.side) for each in found.effects] == [("red", "opponents")] * 4 + [("red", "teammates")] * 4
    for most, least, random, uniform in (found.effects[:4], found.effects[4:]):
        assert most.weight > 0.5 > least.weight and most.weight + least.weight == pytest.approx(1)  # there are two rows
        assert min(most.variation, least.variation, random.variation, uniform.variation) > 0
    assert found.skipped == ["bot:random, of team blue, is a script and has no attention to knock out"]
    found.plot(tmp_path / "effects.svg")
    assert found.conditions == ["Arguments: steps=4.", f"Plug-ins: skirmish.py@{digest_of(venue.name)}."]
    assert "steps=4" in (tmp_path / "effects.svg").read_text()


def test_among_three_teams_a_knock_out_that_changes_no_action_changes_no_episode():
    """The ants, who are of two kinds, have their opponents cut off. The apes do not."""
    teams = {"ants": ["ant*", "dog*"], "apes": ["ape*"], "cats": ["cat*"]}
    venue = PettingZooVenue(HERD, {"names": "ant_0 dog_0 ape_0 cat_0"}, teams=teams, workers=1)
    policies = fresh(venue, rounds=0)
    edit(policies["ants"], "opponents.key.weight", torch.Tensor.zero_)
    players = {team: Player(team, policies[team]) for team in ("ants", "apes")} | {"cats": "bot:random"}
    found = knock_out(episodes=35, teams=players, venue=venue)  # two waves, with a game to spare
    ants, apes = found.effects[:4], found.effects[4:]
    assert all(each.side == "opponents" and each.episodes == 35 and each.applies == 1 for each in found.effects)
    assert all(each.variation < 1e-6 and each.win_change == 0 and abs(each.return_change) < 1e-6 for each in ants)
    assert all(each.variation > 1e-6 and each.return_change for each in apes)
    assert found.skipped[0] == "ants, of the ants, has no attention on teammates to knock out"


def test_a_venue_that_only_opens_arenas_is_paired_too():
    class Mine(Venue):
        def open(self, num_games, seed=0, *, state=False):
            return FortVenue(3, 1, 25).open(num_games, seed)

    venue = Mine()
    found = knock_out("zoo:guards", "bot:random", 8, venue=venue, team="guards")
    assert [each.return_change for each in found.effects[:4]] == [0] * 4  # a lone opponent is never hidden
    assert found.effects[4].return_change


def test_roles_are_refused_in_a_game_with_no_fort():
    with pytest.raises(InputError, match="about the fort"):
        find_roles(others="bot:random", game={"env_name": SKIRMISH})


def test_measures_are_means_over_the_steps_that_were_played():
    with open_matchup(episodes=6, others="bot:idle", venue=PettingZooVenue(HERD, workers=1)) as matchup:
        ants = {name: each.values for name, each in measure(matchup, np.zeros((5, 3), int))["ant"].items()}
    expected = {"length": 4, "lifetime": 1, "choice_0_option_0": 1, "choice_1_option_1": 0, "number_0": 0}
    expected |= {"own_0": 1.5, "own_1": 5, "own_1_spread": 5}
    assert {name: set(ants[name]) for name in expected} == {name: {value} for name, value in expected.items()}
    assert "own_0_spread" not in ants and len(ants["return"]) == 5


def spliced(venue, leanings):
    """A run in which each team strongly prefers one of its outputs, as listed for each checkpoint."""
    policies = fresh(venue)
    for index, outputs in enumerate(zip(*leanings.values(), strict=True)):
        for team, output in zip(leanings, outputs, strict=True):
            edit(policies[team], "head.bias", lambda bias, output=output: bias.zero_()[output].fill_(3))
        states = {team: policies[team].state_dict() for team in leanings}
        Checkpoint(states, venue.settings()).save(Path("run", f"ep{index + 1}.pt"))
    return "run"


def test_three_teams_are_each_cut_at_their_own_splice_and_the_commands_run(tmp_path, monkeypatch, no_pictures):
    monkeypatch.chdir(tmp_path)
    game = {"env_name": HERD, "env_args": {"names": "ant_0 ape_0 cat_0"}, "workers": 1}
    run = spliced(
        PettingZooVenue(HERD, game["env_args"], workers=1), {"ant": [3, 3, 4], "ape": [0, 1, 1], "cat": [0] * 3}
    )
    timeline = strategy_timeline(run, 20, **game)
    assert [timeline.cuts(team) for team in ("ant", "ape", "cat")] == [[3], [2], []]
    assert timeline.strategies["ant"][1].changed[0].startswith("choice_1")
    assert timeline.scenes == {"ant": [], "ape": [], "cat": []}
    timeline.plot("timeline.svg")
    assert "names=" in Path("timeline.svg").read_text()

    sweep, _, train = (shlex.split(command)[1:] for command in timeline.commands("ant"))
    assert main([*sweep, "--num-eval-episodes", "1", "--threads", "1"]) == 0
    assert np.load("ape-sweep.npy").shape[::2] == (3, 1 + 3)
    assert main([*train, *shlex.split("--num-frames 8 --num-games 2 --num-steps 4 --threads 1 --save-dir next")]) == 0
    assert list(Checkpoint.load(Path("marlsave/next/ep0.pt")).policies) == ["ape", "cat"]


def test_a_scene_is_the_games_own_frame_of_that_strategy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    venue = PettingZooVenue(SKIRMISH, {"steps": 24}, workers=1)
    timeline = strategy_timeline(spliced(venue, {"red": [2, 1]}), 6, venue=venue)  # to the left, then to the right
    left, right = (np.nonzero(scene.picture[..., 0] == 200)[1] for scene in timeline.scenes["red"])
    assert left.mean() < 30 and right.mean() > 66
    assert [player.name for player in timeline.series.players["blue"]] == ["bot:random"]
