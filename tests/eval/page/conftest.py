import os
import shutil

import pytest

NAMES = "chromium-headless-shell", "chromium", "chromium-browser"  # the first opens a page twice as fast
QUIET = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if not path:
        pytest.skip("needs Chromium: put it on PATH, or its path in CHROMIUM")
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra")
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
        browser = driver.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file. The test fails if the page logs anything, throws, or asks for anything else."""
    contexts, trouble, file = [], [], tmp_path / "page.html"

    def visit(html, width=1280, **options):
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, offline=True, **options))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda asked: asked.url.partition("#")[0] == file.as_uri() or trouble.append(asked.url))
        page.goto(file.as_uri())
        for frame in page.frames:
            for player in frame.locator(".player").all():
                player.wait_for()
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not trouble
