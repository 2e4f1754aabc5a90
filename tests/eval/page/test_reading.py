"""What a reader does with a mouse, keys and a finger, in FortAttack and in another game."""

from dataclasses import replace

import numpy as np
import pytest

from eval import render
from eval.page import fragment, standalone
from eval.replays.replay import Replay
from fortattack import Game, Outcome
from fortattack.game.rules import ALIVE, Action, X, Y

PHONE = {"width": 390, "has_touch": True, "is_mobile": True}
RUN = "/home/someone/experiments/a-sweep-of-learning-rates/seed_{}/self-play-with-the-default-league/ep{}.pt"


def still(steps=100):
    states = np.repeat(Game(1, 5, 5, seed=0).state, steps + 1, axis=0)
    return Replay(states, np.zeros((steps, 10), int), Outcome.TIME_UP, 5, values=np.zeros((steps, 10, 2)))


@pytest.fixture(scope="module")
def skirmish(untrained):
    return replace(render(**untrained("skirmish.py", {"red": 5, "blue": 5})).replays[0], pictures=[])


@pytest.fixture(params=["fort", "skirmish"])
def replay(request):
    return still() if request.param == "fort" else request.getfixturevalue("skirmish")


def step_of(page):
    return int(page.locator(".timeline input").input_value())


def point_in(locator, across=0.5):
    box = locator.bounding_box()
    return box["x"] + across * box["width"], box["y"] + box["height"] / 2


def swipe(page, start, by):
    session = page.context.new_cdp_session(page)
    for kind, share in [("touchStart", 0), *(("touchMove", share) for share in (0.05, 0.15, 0.5, 1))]:
        finger = {"x": start[0] + share * by[0], "y": start[1] + share * by[1]}
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_every_kill_of_a_step_names_its_shooters(visit):
    game = Game(1, 2, 2)
    game.state = [[1, x, y, heading, 0, 0] for x, heading in ((0, 0), (0.5, np.pi)) for y in (-0.6, 0.3)]
    before, actions = game.state[0].copy(), np.array([[Action.SHOOT, Action.WAIT, Action.WAIT, Action.SHOOT]])
    game.step(actions)
    page = visit(standalone([Replay(np.stack([before, game.state[0]]), actions, 0, 2)], agents=[2]), **PHONE)
    assert page.locator(".news").text_content() == "Attacker 3 shoots Guard 1" + "Guard 0 shoots Attacker 2"
    assert page.locator(".field .shot").count() == 2
    page.keyboard.press("End")
    assert page.locator(".status").inner_text() == "shot by Guard 0 at step 0"


def test_marks_of_deaths_never_overlap_and_reach_each_death(visit):
    replay, deaths = still(), [40, 41, 43, 70]
    for agent, step in enumerate(deaths):
        replay.states[step + 1 :, agent, ALIVE] = 0
    page = visit(standalone([replay]))
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        marks = page.locator(".kills button").all()
        edges = [edge for box in (m.bounding_box() for m in marks) for edge in (box["x"], box["x"] + box["width"])]
        assert edges == sorted(edges)
        assert [m.click() or step_of(page) for m in marks for _ in range(int(m.text_content()[1:] or 1))] == deaths


def test_a_click_in_a_clump_picks_the_agent_on_top(visit):
    replay = still(1)
    replay.states[:, 1:3, X], replay.states[:, 1:3, Y] = (0, 0.02), 0
    page = visit(standalone([replay], agents=[9]))
    page.mouse.click(*point_in(page.locator('.field [data-agent="1"] text')))  # which agent 2 covers
    assert page.locator(".who").input_value() == "2"
    page.mouse.click(*np.add(point_in(page.locator('.field [data-agent="1"] text')), (-22, 0)))
    assert page.locator(".who").input_value() == "1"


def test_the_chosen_agent_outlasts_the_episode(visit, replay):
    page = visit(standalone([replay] * 3, agents=[None, None, 1]))
    page.locator(".who").select_option("7")
    for tab, agent in ((1, "7"), (2, "1")):  # a tab that is about one agent shows that one
        page.locator(".episodes button").nth(tab).click()
        page.locator(f'.episodes button:nth-child({tab + 1})[aria-pressed="true"]').wait_for()
        assert page.locator(".who").input_value() == agent


@pytest.mark.parametrize("menu", [".who", ".speed"])
@pytest.mark.parametrize("closing", [["Escape"], ["Enter"], ["ArrowDown", "Enter"]])
def test_once_a_menu_has_closed_the_arrows_step(visit, menu, closing):
    page = visit(standalone([still()], agents=[0]))
    before = page.locator(menu).input_value()
    page.locator(menu).click()
    for key in closing:
        page.keyboard.press(key)
    chosen = page.locator(menu).input_value()
    assert (chosen != before) == ("ArrowDown" in closing)
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert step_of(page) == 1 and page.locator(menu).input_value() == chosen


@pytest.mark.parametrize("screen", [{}, PHONE])
def test_an_agent_at_the_bottom_wall_can_be_chosen(visit, screen):
    replay = still()
    replay.states[:, 5:, X], replay.states[:, 5:, Y] = np.linspace(-0.8, 0.8, 5), -0.9  # pushed into the wall
    replay.states[50:, 0, ALIVE] = 0  # a mark above the slider
    page = visit(standalone([replay], agents=[0]), **screen)
    for agent in range(5, 10):
        page.mouse.click(*np.add(point_in(page.locator(f'.field [data-agent="{agent}"] text')), (0, 3)))
        assert (page.locator(".who").input_value(), step_of(page)) == (str(agent), 0)


@pytest.mark.parametrize("screen", [{}, PHONE])
@pytest.mark.parametrize("size", [11, 30])
def test_a_step_with_many_kills_shows_them_all_and_moves_no_control(visit, screen, size):
    game = Game(1, size, size)
    game.state = [[1, x, y, np.pi / 2, 0, 0] for y in (0, 0.2) for x in np.linspace(-0.9, 0.9, size)]
    before, actions = game.state[0].copy(), np.array([[Action.SHOOT] * size + [Action.WAIT] * size])
    game.step(actions)
    page = visit(standalone([Replay(np.stack([before, game.state[0]]), actions, 0, size)]), **screen)
    news, kills, controls = (
        page.locator(".news").bounding_box(),
        page.locator(".news [title]"),
        page.locator(".controls"),
    )
    assert kills.count() == size
    for box in (kill.bounding_box() for kill in kills.all()):
        assert news["x"] <= box["x"] <= box["x"] + box["width"] <= news["x"] + news["width"]
        assert news["y"] <= box["y"] <= box["y"] + box["height"] <= min(news["y"] + news["height"], 800)
    place = controls.bounding_box()
    page.keyboard.press("End")
    assert controls.bounding_box() == place


def place_of(page):
    page.locator(".player").wait_for()
    tab = page.locator('.episodes [aria-pressed="true"] b').inner_text()
    return tab, step_of(page), page.locator(".who").input_value()


def test_the_address_keeps_the_episode_step_and_agent(visit):
    page = visit(standalone([still(5), still(9)], agents=[0, 1]))
    assert "#" not in page.url
    page.locator(".episodes button").last.click()
    page.locator('.episodes button:last-child[aria-pressed="true"]').wait_for()
    for key in ("End", "ArrowLeft", "a", "a"):
        page.keyboard.press(key)
    assert page.url.endswith("#episode=2&step=8&agent=3")
    page.reload()
    assert place_of(page) == ("2", 8, "3")
    page.keyboard.press("Escape")
    page.reload()
    assert place_of(page) == ("2", 8, "")

    page.evaluate("location.hash = 'episode=1&step=99&agent=4'")
    page.locator('.episodes button:first-child[aria-pressed="true"]').wait_for()
    assert place_of(page) == ("1", 5, "4")
    page.evaluate("history.replaceState(null, '', '#episode=7&step=-3&agent=<b>')")
    page.reload()
    assert place_of(page) == ("2", 0, "1")


def test_players_in_a_page_keep_their_places_only_if_it_asks(visit):
    player = fragment([still(5)] * 2, agents=[0, 0])
    named = "".join(f'<div data-replay-address="{name}">{player}</div>' for name in "ab")
    page = visit(f"<!doctype html><meta charset=utf-8>{named}{player}")
    for clicks, forward in enumerate(page.get_by_label("Step forward").all(), 1):
        forward.click(click_count=clicks)
    page.reload()
    assert [each.wait_for() or step_of(each) for each in page.locator(".player").all()] == [1, 2, 0]


@pytest.mark.parametrize("part", [".timeline input", ".return svg"])
def test_a_finger_scrolls_without_scrubbing_and_scrubs_sideways(visit, replay, part):
    page = visit(standalone([replay], agents=[0], notes=["more"] * 40), **PHONE)
    page.locator(part).evaluate("part => part.scrollIntoView({block: 'center'})")
    swipe(page, point_in(page.locator(part), 0.3), (400, 2))
    last = step_of(page)
    assert last == int(page.locator(".timeline input").get_attribute("max"))
    top = page.evaluate("scrollY")
    swipe(page, point_in(page.locator(part), 0.3), (3, -120))
    page.wait_for_function(f"() => scrollY > {top}")
    assert step_of(page) == last


def test_players_are_labelled_by_what_tells_them_apart(visit, replay):
    teams = list(replay.players) or ["guards", "attackers"]
    names = [[RUN.format(seed, update) for update in (100, 2500)] for seed in (0, 1)]
    page = visit(standalone([replace(replay, players=dict(zip(teams, each, strict=True))) for each in names]), **PHONE)
    for label, name in zip(page.locator(".name").all(), names[0], strict=True):
        assert "seed_0" in label.inner_text() and label.inner_text().endswith(name.rpartition("/")[2])
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
        assert label.get_attribute("title") == name
