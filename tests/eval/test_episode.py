"""Recording, picking and drawing a game other than FortAttack."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from eval import render
from eval.page import data
from eval.picking import Pick, search
from eval.play.matchup import open_matchup
from eval.replays.attention import Attention, merged
from eval.retake import retake
from fortattack import InputError, PettingZooVenue
from fortattack.envs.positions import own_positions, row_positions
from fortattack.game.drawing.palette import team_colours
from master.players.policy import NetworkPolicy
from master.players.roster import Player
from master.runs.loading import load_player
from models import TeamNetwork

pytestmark = pytest.mark.usefixtures("no_workers")

SKIRMISH = str(Path(__file__).parents[1] / "skirmish.py")


def skirmish(**arguments):
    return PettingZooVenue(f"{SKIRMISH}:variant", arguments, workers=1)


@pytest.fixture(scope="module")
def options(untrained):
    return untrained("skirmish.py", {"red": 3, "blue": 2})


@pytest.fixture(scope="module")
def episode(options):
    return render(**options, slots={"red": {0: "bot:random"}}).replays[0]


def test_each_slot_has_the_numbers_of_whoever_plays_it(options, episode):
    seen = {key: array[:-1] for key, array in episode.seen["red"].items()}
    insight, attention = options["teams"]["red"].policy.explain(seen, None), episode.attention["red"]
    np.testing.assert_allclose(episode.probs["red"][:, 1:], insight.probs[:, 1:], atol=1e-5)
    np.testing.assert_allclose(attention.teammates[..., 1:, :], insight.team_attention[..., 1:, :], atol=1e-5)
    np.testing.assert_allclose(episode.probs["red"][0, 0], 1 / 6)
    assert np.isnan(episode.values["red"][0]).tolist() == [[True, True], [False, True], [False, True]]
    assert episode.stand_ins == {"red": {0: "bot:random"}, "blue": {}} and not attention.attends(0)
    assert set(attention.by_row) == {"teammates", "opponents"}
    assert len(episode.pictures) == len(episode.seen["red"]["alive"]) == episode.length + 1


def test_rows_point_at_where_the_others_are(episode):
    red, blue = (own_positions(episode.spaces[team], episode.seen[team])[0] for team in ("red", "blue"))
    space, seen = episode.spaces["red"], episode.seen["red"]
    np.testing.assert_allclose(row_positions(space, seen, "opponents")[0, 2], blue, atol=1e-6)
    np.testing.assert_allclose(row_positions(space, seen, "teammates")[0, 1], red[[0, 2]], atol=1e-6)
    absolute = replace(space, kinds=(replace(space.kinds[0], offsets=False),))
    np.testing.assert_allclose(row_positions(absolute, seen, "opponents")[0, 2], blue - red[2], atol=1e-6)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ((0, 3), r"cannot be \(0, 3\) for own: expected two different columns from 0 to 2, to fit red_0"),
        ({"own": (0, 1), "opponents": "xy"}, "cannot be 'xy' for opponents"),
        ({"own": (0, 1), "allies": (0, 1)}, "a dict of own, and perhaps teammates"),
    ],
)
def test_bad_columns_are_refused_by_name(positions, message):
    with pytest.raises(InputError, match=message):
        skirmish(positions=positions).open(1)


def test_an_agents_attention_is_drawn_beside_the_games_frames(episode):
    plain, first, second = (list(episode.frames(agent)) for agent in (None, 1, 2))
    assert plain[0].shape == (96, 96, 3) and len({frame.shape for frame in first}) == 1
    assert np.array_equal(first[0][:, :588], second[0][:, :588]) and not np.array_equal(first[0], second[0])
    with pytest.raises(InputError, match="agent 0 has no attention"):
        episode.frames(0)


def test_attention_on_opponents_alone_is_attention(tmp_path):
    alone = Player("alone", NetworkPolicy(TeamNetwork(width=16, seed=0)))
    explain = alone.policy.explain
    alone.policy.explain = lambda seen, memory: replace(explain(seen, memory), team_attention=None)
    (replay,) = render(alone, "bot:idle", max_steps=1, attention_file=tmp_path / "w").replays
    assert {"guards_opponents"} == {name for name in np.load(tmp_path / "w.npz") if name.startswith("guards")}
    assert replay.attends(0) and next(replay.frames()).shape[1] == 976


def test_a_stand_in_that_attends_by_slot_is_not_shown_as_rows():
    weights, slots = np.ones((1, 1, 1, 2, 2), np.float32), np.array([True, False])
    by_row, by_slot = (
        Attention(weights, weights, ("teammates", "opponents")),
        Attention(weights, weights, ("opponents",)),
    )
    team = merged([(slots, by_row), (~slots, by_slot)])
    assert team.teammates.sum(-1).ravel().tolist() == [2, 0] and team.opponents.all()


def test_teammates_that_a_player_brings_are_named():
    with open_matchup("bot:idle", "bot:idle", max_steps=1) as matchup:
        matchup.rosters["attackers"].players[0].teammates[1] = load_player("bot:rush", "attackers")
        (replay,) = retake(matchup, np.zeros((1, 2), int), 0, [0])
    assert replay.stand_ins == {6: "bot:rush"} and np.flatnonzero(replay.actions[0]).tolist() == [6]


def test_a_search_keeps_the_episodes_that_it_counted():
    with open_matchup(episodes=4, others="bot:random", venue=skirmish()) as matchup:
        first, blue = (search(matchup, (0, 0), pick, 3) for pick in (Pick("wins"), Pick("wins", "blue")))
        with pytest.raises(InputError, match="no team guards to pick for: choose from red, blue"):
            search(matchup, (0, 0), Pick("wins", "guards"), 1)
    assert [each.scores["red"] for each in first.replays] == [1] * 3 and "team red won" in str(first)
    assert [each.scores["blue"] for each in blue.replays] == [1] * 3 and blue.played > blue.matching >= 3


def test_a_game_that_cannot_draw_has_a_page_and_no_film(tmp_path):
    options = {"others": "bot:idle", "venue": skirmish(draws=False, positions=None, steps=1)}
    assert render(out=tmp_path / "x.html", **options).notes[-1] == "The game gave no frames and no scene."
    with pytest.raises(InputError, match=r"cannot draw.* out=X\.html"):
        render(out=tmp_path / "x.mp4", **options)
    assert [file.name for file in tmp_path.iterdir()] == ["x.html"]


def test_frames_are_scaled_and_thinned_to_fit_the_page(monkeypatch):
    monkeypatch.setattr(data, "_FRAME_BYTES", 60_000)
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 2000, 3), np.uint8)).save(file, "PNG")
    frames = data._frames([file.getvalue()] * 60)
    assert frames["every"] > 1 and sum(map(len, frames["images"][:-2])) < 60_000


def test_a_team_that_is_named_for_a_colour_has_it():
    assert team_colours(["<b>", "red", "blue", "x"]) == ["orange", "red", "blue", "pink"]
    assert len(team_colours(list("abcdefghijkl"))) == 12
