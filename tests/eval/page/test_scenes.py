"""A game's own scene, as a page, a film and a filmstrip."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from eval import render
from eval.analysis.measures import measure
from eval.checks.game import check_game
from eval.page import standalone
from eval.play import open_matchup
from examples.capture_the_flag import CaptureTheFlag
from fortattack import InputError, PettingZooVenue, Scene
from fortattack.game.drawing import palette
from fortattack.game.drawing.scoreboard import HEADER
from tests.described import MARKUP, run

pytestmark = pytest.mark.usefixtures("no_workers")

DASH = str(Path(__file__).parents[2] / "described.py")


@pytest.fixture(scope="module")
def options(untrained):
    options = untrained("described.py")
    options["teams"]["fox"] = "bot:idle"
    return options | {"slots": {"fox": {1: run}}}


@pytest.fixture(scope="module")
def episode(options):
    """fox_1 runs to the post in three steps, and fox_0 stays. The hare attends to fox_0 most, and then to the post."""
    (episode,) = render(**options).replays
    episode.attention["hare"].opponents[:] = 0, 0.7, 0.3
    return episode


def middle(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def pixel(x, y):
    """Where a point of the game is in a frame. The field is 10 wide, in 660 pixels."""
    return round(HEADER + 294 - 66 * (y - 2)), round(360 + 66 * (x - 4))


def has(frame, x, y, colour, reach=0):
    row, column = pixel(x, y)
    near = frame[row - reach : row + reach + 1, column - reach : column + reach + 1]
    return (near == ImageColor.getrgb(colour)).all(axis=-1).any()


def test_a_frame_has_the_shapes_and_agents_where_the_game_put_them_and_marks_each_rows_agent(episode):
    frames = list(episode.frames())
    assert len(frames) == 4 and episode.ending.startswith("fox won; fox_1 is at the post")
    assert (
        has(frames[2], 5.5, 0.5, "#00ffff") and has(frames[2], 7, 1, "#ff00ff") and not has(frames[0], 7, 1, "#ff00ff")
    )
    assert has(frames[2], 2.2, 4, palette.ORANGE) and not has(frames[1], 2.2, 4, palette.ORANGE)
    assert [has(frames[0], x, y, palette.OPPONENT, 26) for x, y in ((0, 2), (3, 4.6), (0, 4))] == [True, True, False]


def test_the_page_has_the_same_and_tells_the_events_and_the_ending(visit, episode):
    page = visit(standalone([episode], agents=[0]))
    ground = page.locator(".ground").bounding_box()

    def place(locator):
        x, y = (middle(locator) - (ground["x"], ground["y"])) * 10 / ground["width"]
        return pytest.approx((x - 1, 5 - y), abs=0.03)

    page.locator(".timeline input").fill("2")
    assert place(page.locator(".field polygon.shape")) == (5.5, 0.5) and place(page.locator(".field circle.shape")) == (
        7,
        1,
    )
    assert place(page.locator('.field [data-agent="2"] .body')) == (2, 4)
    assert [place(each) for each in page.locator(".field .target").all()] == [(0, 2), (3, 4.6)]
    rows = page.locator(".opponents .row").all()
    assert [row.get_attribute("title") for row in rows] == ["fox_1", "fox_0", "opponent row 2"]
    assert page.locator(".column small").all_inner_texts() == ["stay", "right"]
    assert "fox_1 runs" in page.locator(".news span").all_inner_texts()
    assert page.locator(".field text.shape").text_content() == MARKUP and not page.locator("img").count()
    assert page.locator(".legend span").all_inner_texts()[:2] == [MARKUP, "clock"]

    page.keyboard.press("Home")
    page.keyboard.press("Shift+ArrowRight")
    assert page.locator(".clock").inner_text() == "Step 1"
    page.keyboard.press("End")
    assert page.locator(".news span").last.inner_text() == "Step 3: fox_1 is at the post"


def test_a_gif_keeps_the_scenes_colours_and_a_filmstrip_is_written(options, tmp_path):
    render(**options, out=tmp_path / "x.gif")
    gif = Image.open(tmp_path / "x.gif")
    gif.seek(2)
    assert np.asarray(gif.convert("RGB"))[pixel(7, 1)].tolist() == pytest.approx([255, 0, 255], abs=4)
    render(**options, out=tmp_path / "x.svg", steps=[0, 9])
    assert (tmp_path / "x.svg").read_text().count("<image") == 2


def test_the_timelines_measures_call_actions_by_the_games_names(options):
    with open_matchup(**options) as matchup:
        fox = measure(matchup, np.zeros((1, 2), int))["fox"]
    assert fox["action_stay"].values == fox["action_right"].values == 0.5  # one of the two runs


def test_capture_the_flag_tells_each_tag_and_each_flag_that_is_taken():
    for episode in render(others="bot:raid", game={"env_name": CaptureTheFlag}, episodes=3).replays:
        told = [(step, *text.split()) for step, scene in enumerate(episode.scenes) for text in scene.events]
        tagged = {(step, words[-1]) for step, _, *words in told if words[0] == "tags"}
        takers = {(step, who) for step, who, verb, *_ in told if verb == "takes"}

        def where(test, episode=episode):
            changes = {team: np.diff(seen["own"], axis=0) for team, seen in episode.seen.items()}
            return {(step + 1, f"{t}_{slot}") for t in changes for step, slot in np.argwhere(test(changes[t])).tolist()}

        assert tagged == where(lambda change: change[..., 0] < -0.5) != set()  # it is sent home
        assert takers == where(lambda change: change[..., 2] > 0)  # it carries
        winner = [team for team, score in episode.scores.items() if score == 1]
        assert not winner or episode.scenes[-1].ending.startswith(winner[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"colour": "purpel"}, "unknown colour 'purpel'; did you mean purple"),
        ({"colour": [0, 300, 0]}, "red, green and blue from 0 to 255"),
        ({"hare": "hare0"}, "hare0, which is none of its agents; did you mean hare_0"),
        ({"names": ["stay"]}, "has 1 names for hare_0, which needs 2"),
        ({"names": {"hares": ["stay", "go"]}}, "hares, which is no team or agent; did you mean hare"),
    ],
)
def test_a_mistake_in_a_description_is_named_by_render_and_by_check(arguments, message, tmp_path):
    venue = PettingZooVenue(DASH, arguments, workers=1)
    with pytest.raises(InputError, match=message):
        render(others="bot:idle", venue=venue, out=tmp_path / "x.html")
    finding = check_game(venue, 0)["scene"]
    assert finding.status == "failed" and message in str(finding)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda scene: Scene((1, 0), (0, 1)), "lower left corner"),
        (lambda scene: scene.disc((0, np.nan), 1), "two finite numbers"),
        (lambda scene: scene.line(np.zeros(3), (0, 0)), "two finite numbers"),
        (lambda scene: scene.agent("a", (0, 0), -1), "radius"),
        (lambda scene: scene.polygon([(0, 0), (1, 1)]), "three or more"),
    ],
)
def test_a_shape_that_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(InputError, match=message):
        draw(Scene((0, 0), (1, 1)))


def test_a_script_that_draws_its_moves_is_never_shown_to_have_made_an_impossible_one():
    (episode,) = render(others="bot:raid", game={"env_name": CaptureTheFlag}).replays
    assert np.take_along_axis(episode.probs["red"], episode.actions["red"][..., None], -1).min() > 0
