"""Every command and block of code in the README and the guides runs, at a small budget."""

import re
import shlex
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from fortattack_cli import main
from tests.forks import in_turn
from tests.release.manual import blocks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]
SETTING_UP = "make", "pip", "python3", "."  # CI itself runs these, and test_package.py builds the wheel
FEW_EPISODES = "match", "sweep", "compare", "report", "levels"


def shrunk(words):
    if words[0] == "train":
        given = [f"{2 * 16 * 8}" if before == "--num-frames" else word for before, word in pairwise(["", *words])]
        return [*given, "--num-games", "16", "--num-steps", "8", "--width", "16", "--threads", "1"]
    if words[0] in FEW_EPISODES:
        return [*words, "--num-eval-episodes", "4"]
    return words


def run_page(page):
    """A block whose first line is a comment with a file's name is saved as that file."""
    names = {}
    for language, code in blocks(page.read_text(encoding="utf-8")):
        if file := re.match(r"# (\w+\.(py|toml))\n", code):
            small = re.sub(r"seeds = .*", "seeds = [0]", re.sub(r"num_frames = .*", "num_frames = 256", code))
            Path(file[1]).write_text(small)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                program, *words = shlex.split(line, comments=True)
                if program not in SETTING_UP:
                    assert program == "fortattack"
                    assert main(shrunk(words)) == 0, line
        else:
            assert language == "text"


def serve_nobody(session, page, listener, invite):
    """In place of the server, which test_live.py drives from a browser."""
    assert "<html" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch, no_pictures, no_charts):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("eval.checks.game._SECONDS_TO_TIME", 0.01)
    monkeypatch.setattr("eval.live.server.serve", serve_nobody)
    monkeypatch.setattr("master.runs.seeds.run_side_by_side", in_turn)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_page(page)
    for name in re.findall(r"--out ([\w. ]+)", page.read_text(encoding="utf-8")):
        assert all(Path(each).stat().st_size for each in name.split())
    for module in ("chase", "mixer"):
        sys.modules.pop(module, None)
