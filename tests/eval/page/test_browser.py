"""The page in a real browser. Numbers are read off the screen, and held against the players' own."""

from dataclasses import replace

import numpy as np
import pytest

from eval import render
from eval.page import fragment, standalone
from eval.replays.replay import Replay
from fortattack.game.arena import FortVenue, observation
from fortattack.game.sight import Sight
from master.players.policy import NetworkPolicy
from master.players.roster import Player
from master.runs.loading import load_policy
from models import TeamNetwork
from tests import networks

MARKUP = """</script><script>alert(1)</script><!-- "a" 'b' &amp; $data </title></template><img src=x>"""
HALF_A_PERCENT = 0.00501


def played(guards, attackers, **options):
    return render(guards, attackers, **options).replays[0]


@pytest.fixture(scope="module")
def fight():
    replay = played("bot:hold", "bot:rush")
    assert (replay.states[-1, :, 0] == 0).sum() >= 2
    return replay


def sharp_network():
    """Untrained attention is nearly uniform, which would hide a mix-up of rows, heads or rounds."""
    network = TeamNetwork(width=16, heads=2, rounds=2, seed=0).requires_grad_(False)
    for layer in (network.teammates.query, network.opponents.query, network.rounds[0].project):
        layer.weight *= 4
    network.head.weight *= 100
    return Player("sharp", NetworkPolicy(network))


def insight_at(policy, replay, step, max_steps, attackers=False):
    rows = np.split(replay.states[step][None], [replay.num_guards], axis=1)
    return policy.explain(observation(*rows[:: -1 if attackers else 1], np.array([step]), max_steps), None)


def number(text):
    text = text.replace("–", "0").replace("<1", "0").replace("−", "-")
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def weights(page, side):
    """By agent, and the rest's under None."""
    read = "rows => rows.map(row => [row.dataset.agent ?? null, row.querySelector('.share').textContent])"
    rows = page.locator(f".{side} .row").evaluate_all(read)
    return {agent and int(agent): number(text) for agent, text in rows}


def close_to(expected):
    return pytest.approx(expected, abs=HALF_A_PERCENT)


def step_of(player):
    return int(player.locator(".timeline input").input_value())


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_numbers_on_screen_are_the_networks_for_each_round_and_head(visit):
    player = sharp_network()
    replay = played("bot:idle", player, max_steps=6, num_guards=3, num_attackers=4)
    page, insight = visit(standalone([replay])), insight_at(player.policy, replay, 4, 6, attackers=True)
    page.locator(".timeline input").fill("4")
    page.mouse.click(*middle(page.locator('.field [data-agent="5"] text')))
    assert page.locator(".who").input_value() == "5"

    shown = []
    for round_, head in ((1, "mean"), (0, "mean"), (0, 1), (1, 1), (1, 2)):
        if shown:  # the first is the default
            page.get_by_label(f"Round {round_ + 1}").click()
            page.get_by_label(f"Head {head}").click()
        heads = slice(None) if head == "mean" else slice(head - 1, head)
        team = insight.team_attention[0, round_, heads, 2].mean(axis=0)
        shown.append(weights(page, "teammates"))
        assert shown[-1] == close_to({3: team[0], 4: team[1], 6: team[3]})
        assert weights(page, "opponents") == close_to(
            dict(enumerate(insight.opponent_attention[0, 0, heads, 2].mean(0)))
        )
    assert len(set(map(str, shown))) == len(shown)

    assert list(map(number, page.locator(".column .share").all_inner_texts())) == close_to(insight.probs[0, 2])
    assert page.locator(".column").nth(replay.actions[4, 5]).get_attribute("class").split()[1] == "taken"
    own, chance = map(number, page.locator(".values output").all_inner_texts())
    assert (own, chance) == close_to((insight.values[0, 2, 0], insight.values[0, 2, 1].clip(0, 1)))
    assert page.locator(".return .curve").evaluate("curve => curve.points.length") == 6


def test_a_published_checkpoint_attends_to_the_dead_and_has_one_value(visit, reference):
    run = reference / "marlsave" / "tmp_1"
    replay = played(run, "bot:rush")
    step = len(replay.actions) - 1
    agent = int(replay.states[step, :5, 0].argmax())
    expected = insight_at(load_policy(run, "guards"), replay, step, 100).opponent_attention[0, 0, 0, agent]
    page = visit(standalone([replay], agents=[agent]))
    page.locator(".timeline input").fill(str(step))
    assert weights(page, "opponents") == close_to(dict(enumerate(expected, start=5)))
    assert page.locator(".opponents .row.dead:not(.none)").count() > 0
    assert page.locator(".round button").count() == 3 and not page.locator(".head button").count()
    assert page.locator(".return").is_visible() and page.locator(".chance").is_hidden()


def test_a_large_team_lists_each_heads_heaviest_and_the_rest(visit):
    replay = played(sharp_network(), "bot:idle", max_steps=1, num_guards=20, num_attackers=30)
    heads = replay.attention["guards"].opponents[0, 0, :, 7]
    heads[0], heads[1] = np.linspace(0.1, 0, 30) / 1.5, np.linspace(0, 1, 30) ** 3 / 7.76  # they favour opposite ends
    page = visit(standalone([replay], agents=[7]))
    for row in (heads.mean(axis=0), *heads):
        listed = np.argsort(-row)[:8]
        assert weights(page, "opponents") == close_to({20 + i: row[i] for i in listed} | {None: 1 - row[listed].sum()})
        page.keyboard.press("h")


def test_a_stand_in_with_another_network_offers_no_head_that_it_lacks(visit):
    player = sharp_network()
    player.teammates[0] = Player("plain", NetworkPolicy(TeamNetwork(width=16, heads=1, seed=0)))
    page = visit(standalone([played(player, "bot:idle", max_steps=1)], agents=[0]))
    assert page.locator(".opponents .row").count() == 5 and not page.locator(".head button, .round button").count()
    page.keyboard.press("a")
    assert page.locator(".head button").all_inner_texts() == ["mean", "1", "2"]


def test_the_mouse_steps_scrubs_and_jumps_to_kills(visit, fight):
    page, last = visit(standalone([fight])), len(fight.actions)
    page.get_by_label("Step forward").click(click_count=3)
    page.get_by_label("Step back").click()
    assert page.locator(".clock").inner_text() == "Step 2"

    box = page.locator(".timeline input").bounding_box()
    page.mouse.move(*middle(page.locator(".timeline input")))
    page.mouse.down()
    assert step_of(page) == pytest.approx(last / 2, abs=1)
    page.mouse.move(box["x"] + box["width"] + 50, box["y"])
    page.mouse.up()
    assert step_of(page) == last and page.locator(".clock").inner_text().endswith(" win")
    assert page.locator(".field .grave").count() == (fight.states[-1, :, 0] == 0).sum()

    deaths = np.flatnonzero(np.diff(fight.states[:, 5:, 0].sum(axis=1)))
    assert page.locator(".kills.attackers button").count() == len(deaths)
    page.locator(".kills.attackers button").last.click()
    assert step_of(page) == deaths[-1] and page.locator(".field .laser.guards").get_attribute("d")

    # Every agent stands where the game had it: the walls are 2 wide and 1.6 high.
    ground = page.locator(".ground").bounding_box()
    for agent in np.flatnonzero(fight.states[deaths[-1], :, 0]):
        x, y = middle(page.locator(f'.field [data-agent="{agent}"] text'))
        place = 2 * (x - ground["x"]) / ground["width"] - 1, 0.8 - 1.6 * (y - ground["y"]) / ground["height"]
        assert place == pytest.approx(fight.states[deaths[-1], agent, 1:3], abs=0.01)


def test_keys_and_the_clock(visit, fight):
    page, last = (
        visit(standalone([fight, replace(fight, players={"guards": "second"})], agents=[0, 3])),
        len(fight.actions),
    )
    first_kill = np.flatnonzero(np.diff(fight.states[..., 0].sum(axis=1)))[0]
    keys = "ArrowLeft", "ArrowRight", "Shift+ArrowRight", "End", "ArrowRight", "ArrowLeft", "Home"
    assert [page.keyboard.press(key) or step_of(page) for key in keys] == [0, 1, first_kill, last, last, last - 1, 0]
    keys = "a", "Shift+A", "Shift+A", "Escape"
    assert [page.keyboard.press(key) or page.locator(".who").input_value() for key in keys] == ["1", "0", "9", ""]
    page.keyboard.press("e")
    page.get_by_text("second").first.wait_for()
    assert page.locator(".who").input_value() == "3"

    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.get_by_label("Step forward").click()  # Space must not press this again
    for key, step in (("Space", 4), ("+", 11), ("Space", 11)):  # 5 steps a second, then 10, then none
        page.keyboard.press(key)
        page.clock.run_for(700)
        assert step_of(page) == pytest.approx(step, abs=1)
    page.locator(".speed").select_option("4")
    page.get_by_label("Play", exact=True).click()
    page.clock.run_for(3000)
    assert step_of(page) == last and page.get_by_label("Play", exact=True).is_visible()


def test_a_phone_fits_and_takes_taps(visit):
    replays = render(sharp_network(), "bot:idle", episodes=4, max_steps=4).replays
    page = visit(standalone(replays, ["a long label " * 9] * 4), width=360, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.touchscreen.tap(*middle(page.locator(".timeline input")))
    assert step_of(page) == 2
    page.locator(".return svg").tap(position={"x": 5, "y": 20})
    assert step_of(page) == 0
    page.locator('.teammates [data-agent="3"]').tap()
    assert page.locator(".who").input_value() == "3"
    page.evaluate("scrollTo(0, 0)")
    outermost = 5 + replays[0].states[0, 5:, 1].argmax()
    page.touchscreen.tap(*middle(page.locator(f'.field [data-agent="{outermost}"] text')))
    assert page.locator(".who").input_value() == str(outermost)


def test_scripts_stand_ins_mlps_and_bare_replays_say_what_they_lack(visit, fight):
    mlp = Player("mlp", NetworkPolicy(networks.mlp(5, 5, width=16, recurrent=True)))
    replay = played(mlp, "bot:rush", guard_slots=["0=bot:hold"], max_steps=1)
    page = visit(standalone([replay, Replay(fight.states.astype(np.float32), fight.actions, fight.outcome, 5)]))
    assert page.locator(".status").inner_text() == "mlp" and page.locator(".return").is_visible()
    assert page.locator(".attention .absent").inner_text() == "This network attends to nobody."
    page.locator(".who").select_option("0")
    assert page.locator(".status").inner_text() == "bot:hold"
    assert page.locator(".absent").all_inner_texts() == ["A script has no attention.", "A script has no value."]
    page.locator(".episodes button").last.click()
    page.get_by_text("None was recorded.").first.wait_for()
    assert page.locator(".column.taken").count() == 1


def test_limited_sight_marks_the_unseen(visit):
    venue = FortVenue(max_steps=1, sight=Sight(sight_angle=0.7))
    replay = played("bot:idle", sharp_network(), venue=venue)
    seen = replay.attention["attackers"].opponents[0, 0, 0] > 0
    page = visit(standalone([replay]))
    assert seen.any() and not seen.all()
    for slot, row in enumerate(seen):
        page.locator(".who").select_option(str(5 + slot))
        for marks in (".field .unseen", ".opponents .unseen"):
            unseen = page.locator(marks).evaluate_all("marks => marks.map(mark => +mark.dataset.agent)")
            assert sorted(unseen) == np.flatnonzero(~row).tolist()
    assert page.locator(".field .sight").count() == 1


def test_markup_stays_text(visit, fight):
    replay = replace(fight, players={"guards": MARKUP, "attackers": "=1+1"}, stand_ins={0: MARKUP + "!"})
    page = visit(standalone([replay], [MARKUP], agents=[0], notes=[MARKUP], title=MARKUP))
    texts = [page.locator(each).text_content() for each in (".episodes b", ".notes")]
    texts += [page.locator(each).get_attribute("title") for each in (".name.guards", ".status")]
    assert page.locator(".name.guards").text_content().endswith("<img src=x>")
    assert [page.title(), *texts] == [MARKUP] * 4 + [MARKUP + "!"]
    assert not page.locator("img").count()


def test_players_in_one_page_keep_apart(visit, fight):
    styles = "<style>button, svg, h2 { display: none }</style>"
    page = visit(f"<!doctype html><meta charset=utf-8>{styles}{fragment([fight])}{fragment([fight])}")
    first, second = page.locator(".player").all()
    second.get_by_label("Step forward").click()
    page.keyboard.press("ArrowRight")
    assert (step_of(first), step_of(second)) == (0, 2)


def test_a_notebook_shows_several_each_at_its_own_height(visit, fight):
    outputs = replace(fight, players={"guards": MARKUP}), render("bot:idle", "bot:idle", episodes=2, max_steps=2)
    page = visit("<!doctype html><body>")
    for output in outputs:  # as Jupyter does, which runs no script that it inserts in this way
        page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", output._repr_html_())
    first, second = (page.frame_locator("iframe").nth(i) for i in (0, 1))
    first.get_by_label("Step forward").click()
    page.keyboard.press("ArrowRight")
    assert (step_of(first), step_of(second)) == (2, 0)
    assert first.locator(".name.guards").get_attribute("title") == MARKUP
    assert second.locator(".episodes button").count() == 2
    page.wait_for_function(
        "[...document.querySelectorAll('iframe')]"
        ".every(frame => Math.abs(frame.offsetHeight - frame.contentDocument.body.offsetHeight) <= 1)"
    )
