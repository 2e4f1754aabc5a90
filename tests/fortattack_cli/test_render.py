import shlex
from pathlib import Path

import pytest
from PIL import Image

from fortattack_cli import main

RENDER = "render --guards bot:idle --attackers bot:rush"


@pytest.fixture
def fortattack(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


def test_a_page_holds_the_picked_episodes_and_says_how_common_they_are(fortattack):
    status, out, _ = fortattack(f"{RENDER} --pick wins --pick-team attackers --num-eval-episodes 2 --out new/x.HTML")
    assert status == 0 and out.count("fort reached") == 2
    note = "the attackers won 200 of 200 episodes. The first 2 are shown."
    assert note in out and note in Path("new/x.HTML").read_text(encoding="utf-8")
    assert "Wrote replay.html" in fortattack(f"{RENDER} --video-format html --agent 0 --num-env-steps 1")[1]


def test_a_gif_can_be_picked_too(fortattack):
    assert "time up" in fortattack(f"{RENDER} --pick wins --num-env-steps 1 --out x.gif")[1]
    with Image.open("x.gif") as film:
        assert film.n_frames == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RENDER} --pick wins --pick-among 5 --out x.html", "no wins in 5 episodes"),
        (f"{RENDER} --pick-team guards", "needs --pick"),
        (f"{RENDER} --pick-among 5", "needs --pick"),
        (f"{RENDER} --agent 10 --out x.html", "from 0 to 9"),
        (f"{RENDER} --out x.htm", "end the name in .html"),
        (f"{RENDER} --out x.html --save-attention w", "no attention"),
        (f"{RENDER} --pick wins --pick-team red", "no team red to pick for: choose from guards, attackers"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(fortattack, line, message):
    status, out, err = fortattack(line)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert not list(Path().iterdir())
