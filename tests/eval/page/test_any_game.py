"""Other games' pages in a real browser."""

from dataclasses import replace

import numpy as np
import pytest

from eval import render
from eval.page import data, standalone
from examples.capture_the_flag import CaptureTheFlag
from fortattack.envs.positions import own_positions
from master import Training

pytestmark = pytest.mark.usefixtures("no_workers")

MARKUP = """</style></script><img src=x> } * { display: none } "a" $data"""


@pytest.fixture(scope="module")
def skirmish(untrained):
    """An episode in which a blue agent dies early, and red_0 lives on."""
    options = untrained("skirmish.py", {"red": 3, "blue": 3})
    options["teams"]["blue"] = "bot:random"
    episodes = render(**options, episodes=8).replays
    return next(each for each in episodes if each.alive["red"][:, 0].all() and not each.alive["blue"].all())


def without_positions(episode):
    kinds = {team: tuple(replace(k, positions={}) for k in space.kinds) for team, space in episode.spaces.items()}
    return replace(episode, spaces={team: replace(space, kinds=kinds[team]) for team, space in episode.spaces.items()})


def shares(cells):
    return [float(text.replace("–", "0").replace("<1", "0").rstrip("%")) / 100 for text in cells.all_inner_texts()]


def close_to(expected):
    return pytest.approx(expected, abs=0.00501)


def middles(locator):
    boxes = [each.bounding_box() for each in locator.all()]
    return np.array([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes])


def test_frames_follow_the_step_and_give_way_to_the_map(visit, skirmish):
    page = visit(standalone([skirmish, skirmish], agents=[0, 4]))
    read = """async image => {
        const picture = Object.assign(new Image(), { src: image.getAttribute("href") });
        await picture.decode();
        const context = new OffscreenCanvas(96, 96).getContext("2d");
        context.drawImage(picture, 0, 0);
        return [...context.getImageData(0, 0, 96, 96).data];
    }"""
    frames = list(skirmish.frames())
    for key, step in (("ArrowRight", 1), ("End", -1)):
        page.keyboard.press(key)
        assert np.array_equal(
            np.reshape(page.locator(".field image").evaluate(read), (96, 96, 4))[..., :3], frames[step]
        )
    assert page.locator(".count").all_inner_texts() == ["", ""]  # the game does not say who survived
    assert not page.locator(".lacks").is_visible()

    page.get_by_role("button", name="Map").click()
    page.keyboard.press("e")
    page.get_by_text("A script has no value.").wait_for()
    assert page.locator(".field .agent").count() == 6 and not page.locator(".field image").count()
    page.keyboard.press("v")
    assert page.locator(".field image").count() == 1


def test_a_thinned_page_says_which_frame_it_shows(visit, skirmish, monkeypatch):
    monkeypatch.setattr(data, "_FRAME_BYTES", 100)
    page = visit(standalone([skirmish]))
    page.keyboard.press("ArrowRight")
    assert page.locator(".field text").text_content() == "the frame of step 0"


def test_a_map_has_the_agents_where_they_are_and_lines_to_the_rows(visit, skirmish):
    page = visit(standalone([replace(skirmish, pictures=[])], agents=[0]))
    assert page.locator(".lacks").inner_text() == "The game gave no frames." and page.locator(".views").is_hidden()
    places = np.vstack([own_positions(skirmish.spaces[team], skirmish.seen[team])[0] for team in ("red", "blue")])
    shown = np.vstack([middles(page.locator(f'.field [data-agent="{agent}"] .body')) for agent in range(6)])
    scale = np.ptp(shown[:, 0]) / np.ptp(places[:, 0])
    np.testing.assert_allclose((shown - shown[0]) * [1, -1], scale * (places - places[0]), atol=1.5)

    attention = skirmish.attention["red"].drawn(0, 0)
    for side, others in (("teammates", shown[1:3]), ("opponents", shown[3:])):
        heaviest = others[np.argsort(-attention[side].round(2), kind="stable")][: np.sum(attention[side] > 0.005)]
        np.testing.assert_allclose(middles(page.locator(f".field .target.{side}")), heaviest, atol=1.5)
    page.mouse.click(*shown[4])
    assert page.locator(".who").input_value() == "4"


class WithPositionsAlone(CaptureTheFlag):
    positions = {"own": (0, 1), "teammates": (1, 2), "opponents": (1, 2)}  # noqa: RUF012
    scene = None


@pytest.mark.parametrize("arena", [CaptureTheFlag, WithPositionsAlone])
def test_in_capture_the_flag_every_line_ends_on_an_agent_of_its_side(visit, tmp_path, arena):
    game = {"env_name": arena}
    Training(**game, width=16, num_games=2, num_steps=4, num_frames=8, threads=1, save_dir=str(tmp_path / "run")).run()
    (episode,) = render(others=tmp_path / "run", game=game).replays
    page = visit(standalone([episode]))
    assert page.locator(".chance h3 span").text_content() == "Expected score"  # a sure draw is no 50% chance to win
    page.locator(".timeline input").fill("7")
    agents = np.vstack([middles(page.locator(f'.field [data-agent="{agent}"] .body')) for agent in range(6)])
    assert agents[:3, 0].max() < agents[3:, 0].min()  # each team is still in its own half
    for agent, mates, rivals in ((0, agents[1:3], agents[3:]), (5, agents[3:5], agents[:3])):
        page.locator(".who").select_option(str(agent))
        for side, others in (("teammates", mates), ("opponents", rivals)):
            ends = middles(page.locator(f".field .target.{side}"))
            assert np.linalg.norm(ends[:, None] - others, axis=-1).min(axis=1).max() < 1.5


def test_with_neither_there_is_still_attention_by_row(visit, skirmish):
    page = visit(standalone([without_positions(replace(skirmish, pictures=[]))], agents=[0]))
    assert page.locator(".lacks").inner_text() == "The game gave no frames and no scene."
    assert page.locator(".field").is_hidden()
    step, dead = np.argwhere(~skirmish.alive["blue"])[0]
    page.locator(".timeline input").fill(str(step))
    for side, weights in skirmish.attention["red"].drawn(step, 0).items():
        assert shares(page.locator(f".{side} .share")) == close_to(weights)
    row = page.get_by_title(f"opponent row {dead}")
    assert row.inner_text().split() == ["row", str(dead), "nobody", "–"]
    assert shares(page.locator(".column .share")) == close_to(skirmish.probs["red"][step, 0])


def test_three_teams_mixed_kinds_and_every_kind_of_action(visit, untrained):
    options = untrained("eval/medley.py")
    (episode,) = render(**options).replays
    (scripted,) = render(**options | {"teams": options["teams"] | {"late": "bot:own"}}).replays
    page, probs = visit(standalone([episode, scripted], agents=[0, 3])), episode.probs["crew"][0]
    assert page.locator(".lacks").inner_text().endswith("no scene and no rows of teammates or opponents.")
    assert page.locator(".count").all_inner_texts() == ["2/2", "0/1", "1/1"]  # the left side's come first
    assert shares(page.locator(".column .share")) == close_to(probs[0, [0, 1, 4, 5, 6]])
    taken = [float(text.replace("−", "-")) for text in page.locator(".gauge b").all_inner_texts()]
    assert taken == close_to(episode.actions["crew"][0, 0, 2:].clip(-1, 1))
    page.keyboard.press("a")
    assert shares(page.locator(".column .share")) == close_to(probs[1, :6]) and not page.locator(".gauge").count()
    page.keyboard.press("a")
    assert page.locator(".column").count() == 12
    assert page.locator(".taken .symbol").text_content() == str(episode.actions["clerk"][0, 0])
    page.keyboard.press("a")
    assert page.locator(".status").inner_text() == "has not joined · net"
    assert page.locator(".return .curve").evaluate("curve => curve.points.length") == 3
    assert page.locator(".kills button").get_attribute("title") == "Step 1: crew_1 dies"
    page.keyboard.press("End")
    assert page.locator(".clock").inner_text() == "clerk won"
    page.keyboard.press("e")
    page.get_by_text("The game runs this bot itself").wait_for()


def test_a_teams_name_stays_text_and_a_phone_fits(visit, untrained):
    options = untrained("skirmish.py", {"steps": 2}, teams={MARKUP: ["red_*"], "player": ["blue_*"]})
    page = visit(standalone(render(**options).replays), width=360, is_mobile=True)
    assert page.locator(".team b").all_text_contents() == [MARKUP, "player"] and not page.locator("img").count()
    assert page.locator(".player").count() == 1 and page.evaluate("document.documentElement.scrollWidth") == 360
