"""What a reader does with a mouse, keys and a finger, in FortAttack and in another game."""

from dataclasses import replace

import numpy as np
import pytest

from eval import render
from eval.page import standalone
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


def test_the_chosen_agent_outlasts_the_episode_and_its_menu_keeps_its_keys(visit, replay):
    page = visit(standalone([replay] * 3, agents=[None, None, 1]))
    page.locator(".who").select_option("7")
    for tab, agent in ((1, "7"), (2, "1")):  # a tab that is about one agent shows that one
        page.locator(".episodes button").nth(tab).click()
        page.locator(f'.episodes button:nth-child({tab + 1})[aria-pressed="true"]').wait_for()
        assert page.locator(".who").input_value() == agent
    page.locator(".who").focus()
    for key in ("e", "End"):
        page.keyboard.press(key)
    assert step_of(page) == 0 and page.locator(".who").input_value() == "9"
    assert page.locator(".episodes button").last.get_attribute("aria-pressed") == "true"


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
