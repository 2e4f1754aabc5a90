"""The reference's first game learns, and the manual's links lead somewhere when it is read as files."""

import json
import re
import shlex
from pathlib import Path

import pytest

from fortattack_cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_page_on_your_own_game_trains_a_striker_who_beats_chance(tmp_path, monkeypatch, capsys, no_pictures):
    monkeypatch.chdir(tmp_path)
    Path("penalty.py").write_text(blocks("docs/your-game.md", "python")[0])
    train, match = (shlex.split(line)[1:] for line in blocks("docs/your-game.md", "sh")[0].splitlines())
    assert main(train) == 0
    capsys.readouterr()
    assert main([*match, "--json"]) == 0
    trained, random = (cell["scores"]["striker"] for cell in json.loads(capsys.readouterr().out)["cells"])
    assert trained > 0.38 > random  # against a random keeper, the best is a half and chance is a quarter


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
