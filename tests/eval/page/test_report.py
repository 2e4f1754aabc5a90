"""One whole report, on seeds with hostile names, as files and in a browser."""

import csv
import io
import re
import shlex
from types import SimpleNamespace

import pytest

from eval.report import curves
from fortattack_cli import main
from master import Training

NAME = "=1+1<img src=x onerror=alert(1)>$^$"
TINY = {"num_agents": 4, "num_games": 16, "num_steps": 8, "num_env_steps": 6, "num_frames": 256, "save_interval": 1}


@pytest.fixture
def made(tmp_path, monkeypatch, capsys, no_pictures):
    folder = tmp_path
    monkeypatch.setattr(curves, "_CURVES", {name: curves._CURVES[name] for name in ("win_rate", "return")})  # for speed
    for seed in (0, 1):
        Training(**TINY, seed=seed, threads=1, save_dir=str(folder / NAME / f"seed{seed}")).run()
    (folder / NAME / "seed1" / "ep1.pt").write_text("<b>")
    before = sorted((folder / NAME).rglob("*"))
    flags = ["--out", str(folder / "my #1.html"), "--num-eval-episodes", "4", "--threads", "1"]
    assert main(["report", str(folder / NAME), *flags]) == 0
    out, err = capsys.readouterr()
    assert sorted((folder / NAME).rglob("*")) == before
    html = (folder / "my #1.html").read_text(encoding="utf-8")
    return SimpleNamespace(folder=folder, html=html, out=out, err=err)


def test_the_report(made, visit):
    """As one test, so that no two workers each make it."""
    check_files(made)
    check_page(made, visit(made.html))


def check_files(made):
    figures = made.folder / "my #1-figures"
    names = {file.name for file in figures.iterdir()}
    assert set(re.findall(r'href="my%20%231-figures/(.*?)"', made.html)) == names
    drawn = {name.removesuffix(".pdf") for name in names if name.endswith(".pdf")}
    assert drawn >= {"curve-win-rate", "cross-play", "cross-play-checkpoints", "timeline", "knock-outs", "roles-guards"}
    assert all((figures / f"{name}.pdf").read_bytes().startswith(b"%PDF") and f"{name}.csv" in names for name in drawn)

    tables = {file.stem: list(csv.DictReader(io.StringIO(file.read_text()))) for file in figures.glob("*.csv")}
    assert not [cell for rows in tables.values() for row in rows for cell in row.values() if cell.startswith("=")]
    assert {row["guards"] for row in tables["cross-play"]} >= {f"'{NAME}/seed0@2", f"'{NAME}/seed1@2", "bot:hold"}
    assert {row["runs"] for row in tables["curve-return"]} == {"2"}
    assert f"{NAME}/seed1/ep1.pt is not a checkpoint" in made.err


def check_page(made, page):
    assert page.inner_text("h1") == NAME
    (problem,) = page.locator(".problem").all_inner_texts()
    assert f"{NAME}/seed1/ep1.pt" in problem
    assert page.evaluate("[...document.images].every(i => i.src.startsWith('data:') && i.naturalWidth > 100)")
    assert page.locator("img").count() == made.html.count("<figure")

    commands = page.locator("pre").all_inner_texts()
    assert commands == [line.strip() for line in made.out.splitlines() if line.startswith("  fortattack")]
    assert shlex.split(commands[0])[:3] == ["fortattack", "sweep", str(made.folder / NAME / "seed0")]

    page.get_by_role("link", name="Replays", exact=True).click()
    replays, roles = page.locator("#replays .player"), page.locator("#roles .player")
    assert replays.locator(".name.guards").get_attribute("title") == f"{NAME}/seed0@2"
    replays.get_by_label("Step forward").click()
    assert [player.locator("input").input_value() for player in (replays, roles)] == ["1", "0"]

    page.reload()
    assert [player.wait_for() or player.locator("input").input_value() for player in (replays, roles)] == ["1", "0"]

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("scrollTo(0, 0); document.querySelector('.problem').remove()")
    ends = page.locator(".answer").evaluate_all("all => all.map(answer => answer.getBoundingClientRect().bottom)")
    assert len(ends) == 4 and max(ends) < 700
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    # Nothing scrolls sideways, and no figure is shrunk until its type cannot be read.
    page.wait_for_function("() => [...document.images].every(i => i.complete && i.width > 0.55 * i.naturalWidth)")
    assert page.locator(".scrolls, pre, nav div").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
