"""`fortattack play`, in a real browser, against the server that each test starts."""

import asyncio
import queue
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import numpy as np
import pytest

from eval.live import server
from fortattack import Action
from fortattack_cli import main, play
from master import clone
from master.cloning.demonstration_files import load_demonstrations

pytestmark = pytest.mark.usefixtures("no_workers")

ROOT = Path(__file__).parents[3]
FLAG = "--env-name", f"{ROOT / 'examples' / 'capture_the_flag.py'}:CaptureTheFlag"
DASH = "--env-name", str(ROOT / "tests" / "described.py")
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Runs the command in a thread, and gives its address and its future exit status."""
    addresses, servers, run = queue.Queue(), [], server._Server.run

    async def watched(self, on_ready):
        servers.append((self, asyncio.get_running_loop()))
        await run(self, on_ready)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(play, "_invite", lambda address, opens: addresses.put(address))
    monkeypatch.setattr(server._Server, "run", watched)

    def start(*flags):
        status = pool.submit(main, ["play", "--threads", "1", *flags])
        status.add_done_callback(lambda _: addresses.put(None))
        return addresses.get() or pytest.fail(f"it exited with {status.result()}"), status

    with ThreadPoolExecutor(1) as pool:
        yield start
        for each, loop in servers:
            if not loop.is_closed():
                loop.call_soon_threadsafe(each._end)


@pytest.fixture
def join(browser):
    """Opens an address. The test fails if the page logs anything or throws."""
    contexts, trouble = [], []

    def join(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror"):
            page.on(event, lambda what: trouble.append(what))
        page.goto(address)
        page.locator(".player").wait_for()
        return page

    yield join
    for context in contexts:
        context.close()
    assert not trouble


def reach(page, words):
    page.locator(".clock").get_by_text(words, exact=True).wait_for()


def tally(page):
    return dict(zip(*(page.locator(f".tally {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))


def test_with_no_players_named_it_is_a_guard_among_the_zoo_whose_keys_are_recorded(start, join, capsys):
    address, status = start("--num-env-steps", "4", "--out", "mine.npz", "mine.html")
    page = join(address)
    assert page.locator(".you").inner_text() == "You are Guard 0"
    assert page.locator(".name").all_inner_texts() == ["zoo:guards", "zoo:attackers"]
    page.get_by_label("Pace").select_option(label="Wait for each move")
    page.get_by_label("Show who attends to me").check()
    for step, key in enumerate(("ArrowDown", "a", "Space"), 1):
        page.keyboard.press(key)
        reach(page, f"Step {step}")
    assert page.locator(".field .laser.guards").get_attribute("d")
    assert page.locator(".watchers span").count() == page.locator(".field .link").count() > 0

    page.reload()  # which is no reason to end
    reach(page, "Step 3")
    page.keyboard.press("ArrowLeft")
    reach(page, "Guards win")
    assert (tally(page)["Won"], tally(page)["Lost"]) == ("1", "0")
    page.keyboard.press("Enter")
    reach(page, "Step 0")
    page.close()
    assert status.result(30) == 0 and "Your games: 1 won, 0 drawn, 0 lost." in capsys.readouterr().out

    guards = load_demonstrations("mine.npz").teams["guards"]
    assert guards.actions[:, 0].tolist() == [Action.PUSH_DOWN, Action.TURN_LEFT, Action.SHOOT, Action.PUSH_LEFT]
    replay = join(Path("mine.html").resolve().as_uri())
    assert (
        replay.locator(".status").inner_text() == "human"
        and replay.locator(".taken-name b").inner_text() == "push down"
    )


def test_two_arrows_make_a_diagonal_on_the_screen_also_for_the_team_that_is_turned_round(start, join):
    address, _ = start(*FLAG, "--slots", "blue", "2=human")
    page = join(address)
    assert page.locator(".name").all_inner_texts() == ["bot:raid"] * 2

    def place():
        page.evaluate("new Promise(done => setTimeout(() => requestAnimationFrame(done), 150))")  # for the glide
        box = page.locator('.field [data-agent="5"] .body').bounding_box()
        return np.array([box["x"], box["y"]])

    before = place()
    page.get_by_label("Pace").select_option("0")
    event = "new KeyboardEvent('keydown', { key, bubbles: true })"
    press = f"keys => keys.forEach(key => document.body.dispatchEvent({event}))"
    page.evaluate(press, ["ArrowLeft", "ArrowUp"])  # at once, however busy the machine is
    reach(page, "Step 1")
    assert np.sign(place() - before).tolist() == [-1, -1]


def test_by_touch_at_the_games_pace_and_a_clone_learns_the_person_alone(start, join):
    address, status = start(*DASH, "--team", "fox", "human", "bot:idle", "--num-eval-episodes", "2", "--out", "x.npz")
    page = join(address, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    box = page.get_by_label("right").bounding_box()
    assert box["y"] + box["height"] < 780
    touch, finger = page.context.new_cdp_session(page), {"x": box["x"] + 20, "y": box["y"] + 20}
    for game in (1, 2):
        touch.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})  # held all game long
        reach(page, "fox won")
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.locator(".news span").last.inner_text() == "Step 3: fox_0 is at the post"
        if game == 1:
            page.get_by_role("button", name="Next game").tap()
            reach(page, "Step 0")
    page.get_by_text("The command has ended").wait_for()
    assert status.result(30) == 0
    cloned = clone("x.npz", "fox", width=16, epochs=30, threads=1)  # its teammate, who sees much the same, never ran
    seen = load_demonstrations("x.npz").teams["fox"].seen
    assert cloned.baseline.accuracy == 1 and cloned.policy.explain(seen, None).probs[:, 0, 1].min() > 0.9


def test_a_turn_based_game_with_frames_waits_for_the_person_and_offers_only_what_is_allowed(start, join):
    page = join(
        start(
            "--env-name",
            "pettingzoo.classic.tictactoe_v3",
            "--team",
            "player_2",
            "human",
            "--team",
            "player_1",
            "bot:idle",
        )[0]
    )
    reach(page, "Step 1")  # the other took square 0
    assert page.locator(".pad button:disabled").count() == 1 and page.locator(".field image").count() == 1
    for key in "04":
        page.keyboard.press(key)
    reach(page, "Step 3")
    taken = page.locator(".pad button:disabled").evaluate_all("all => all.map(each => each.ariaLabel)")
    assert taken == ["option 0", "option 1", "option 4"]


def talk(work):
    async def with_client():
        async with aiohttp.ClientSession() as client:
            return await work(client)

    with ThreadPoolExecutor(1) as pool:  # the browser's driver may have a loop in this thread
        return pool.submit(asyncio.run, with_client()).result()


def test_the_server_answers_only_its_own_page_and_takes_only_moves(start):
    address, _ = start(*FLAG)
    own, port = address.rstrip("/"), address.rstrip("/").rpartition(":")[2]
    assert own == f"http://127.0.0.1:{port}"

    async def work(client):
        for headers, status in (({}, 200), ({"Host": f"game.invalid:{port}"}, 403), ({"Origin": "null"}, 403)):
            assert (await client.get(address, headers=headers)).status == status
        assert (await client.get(f"{address}server.py")).status == 404
        rebound = {"Host": f"game.invalid:{port}", "Origin": f"http://game.invalid:{port}"}
        for headers in ({}, {"Origin": "http://game.invalid"}, {"Origin": f"{own}0"}, rebound):
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                await client.ws_connect(f"{address}moves", headers=headers)

        tab = await client.ws_connect(f"{address}moves", origin=own)
        await tab.receive_json()
        for text in ("[9]", "[-1]", "[true]", "[1.0]", "[]", "[1, 1]", '{"move": 1}', "[" * 9000, "[1]"):
            await tab.send_str(text)
            assert (await tab.receive_json())["step"] == (text == "[1]")
        closing = asyncio.create_task(tab.receive())
        newer = await client.ws_connect(f"{address}moves", origin=own)
        assert (await newer.receive_json())["step"] == 1 and (await closing).data == server._TAKEN_OVER

    talk(work)


def test_ctrl_c_saves_the_finished_games_and_frees_the_port(tmp_path):
    command = [
        sys.executable,
        "-m",
        "fortattack_cli",
        "play",
        *FLAG,
        "--num-env-steps",
        "2",
        "--out",
        tmp_path / "x.npz",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, cwd=ROOT, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        try:
            address = next(line for line in process.stdout if line.startswith("Play at")).split()[-1]

            async def work(client):
                tab = await client.ws_connect(f"{address}moves", origin=address.rstrip("/"))
                await tab.receive_json()
                for move in ([1], [2], [], [3]):  # a whole game, and one step of the next
                    await tab.send_json(move)
                    await tab.receive_json()
                process.send_signal(signal.SIGINT)
                return (await tab.receive()).type

            assert talk(work) == aiohttp.WSMsgType.CLOSE
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in errors
    assert load_demonstrations(tmp_path / "x.npz").teams["red"].actions[:, 0].tolist() == [1, 2]
    server.listen(int(address.rstrip("/").rpartition(":")[2])).close()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--guards", "human", "--attackers", "human"], "a person plays one agent"),
        (["--guard-slots", "5=human"], "no slot 5 for human"),
        (["--guard-slots", "rest=human"], "names no single slot"),
        (["--guards", "human", "--guard-slots", "0=bot:hold"], "both bot:hold's and human's"),
        ([*FLAG, "--team", "reds", "human"], "no team reds; did you mean red"),
        (["--env-name", "tests.plugins.chase:Chase"], "neither scene(game) nor frame(game)"),
        (["--env-name", "mpe2.simple_v3", "--env-args", "continuous_actions=true"], "continuous numbers"),
        (["--out", "x.gif"], "end the name in .html"),
        (["--out", "mine.html"], "mine.html exists"),
        (["--port", "70000"], "expected 0 to 65535"),
    ],
)
def test_what_cannot_be_played_is_refused_in_a_line(flags, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "serve", lambda *_: None)
    Path("mine.html").write_text("mine")
    assert main(["play", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_it_listens_on_loopback_alone_and_names_a_port_that_is_taken(capsys):
    with server.listen(0) as taken:
        host, port = taken.getsockname()
        assert (taken.family, host) == (socket.AF_INET, "127.0.0.1")
        assert main(["play", "--port", str(port)]) == 2
    assert f"cannot listen on port {port} (Address already in use)" in capsys.readouterr().err
