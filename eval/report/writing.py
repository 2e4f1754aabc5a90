"""From runs to sections, and from sections to a page and its folder of figures."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from eval.outputs import check_outputs
from eval.page import base_css
from eval.report import contests, curves, insights, records
from eval.report.blocks import Block, Chart, Commands, Problem, Section, Table
from eval.report.sources import Source, experiments, find_sources
from eval.report.subject import Subject
from fortattack.game.rules import NAME
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write, expanded
from fortattack.utils.settings import check_count
from master.cluster import choose_device
from master.runs.folder import SWEEP_FILE

Maker = Callable[[], Iterator[Block]]

_PLAYED = {
    "Cross-play": contests.cross_play,
    "Strategy timeline": contests.strategies,
    "Knock-outs": insights.knock_outs,
    "Roles": insights.roles,
    "Replays": insights.replays,
}


@dataclass(frozen=True)
class Report:
    page: Path
    folder: Path
    files: list[Path]  # in that folder
    commands: dict[str, list[str]]  # for each ensemble, under its heading
    problems: list[str]  # whatever was damaged or could not be made, as the page says it


def write_report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    episodes: int | None = None,
    seed: int = 0,
    device: Any = "cpu",
    progress: Callable[[str], None] | None = None,
) -> Report:
    """Write the page `out`, X.html, and each figure as PDF and CSV in X-figures/ beside it. Nothing goes into a run.

    `episodes` for each pairing replaces every section's own number. `progress` is told each section's title.
    """
    page, seed = expanded(out), check_count("seed", seed, least=0)
    episodes = None if episodes is None else check_count("episodes", episodes, least=2)
    device = choose_device(device) if device in ("auto", "cuda") else device
    if page.suffix.lower() != ".html":
        raise InputError(f"cannot save a report as {page}: name a file that ends in .html")
    folder = page.with_name(f"{page.stem}-figures")
    check_outputs(page, folder / "settings.csv")
    sources = find_sources([runs] if isinstance(runs, str | Path) else runs)

    subject, sections = Subject(episodes, seed), []
    subject.load([source for source in sources if source.game == NAME], device)
    for title, make in _plan(sources, subject).items():
        if progress:
            progress(title)
        sections.append(Section(re.sub(r"\W", "-", title.lower()), title, _made(make)))

    notices = subject.problems + [
        f"{source.name} is a run of {source.game}. A report imports no game, so it has only that run's curves and "
        "settings: play it with fortattack match or render."
        for source in sources
        if source.game != NAME
    ]
    blocks = [(section.title, block) for section in sections for block in section.blocks]
    files = {
        name: data for _, block in blocks if isinstance(block, Chart | Table) for name, data in block.files.items()
    }
    _write(page, _html(sources, sections, notices, folder, seed), folder, files)
    return Report(
        page,
        folder,
        [folder / name for name in files],
        {block.title: list(block.lines) for _, block in blocks if isinstance(block, Commands)},
        notices + [f"{title}: {block.text}" for title, block in blocks if isinstance(block, Problem)],
    )


def _plan(sources: list[Source], subject: Subject) -> dict[str, Maker]:
    plan: dict[str, Maker] = {"Learning curves": partial(curves.learning_curves, sources)}
    if ours := [source for source in sources if source.game == NAME]:
        if swept := [source for source in ours if (source.run.path / SWEEP_FILE).exists()]:
            plan["Saved sweep"] = partial(records.saved_sweep, swept[0])
        plan |= {title: partial(make, subject) for title, make in _PLAYED.items()}
    return plan | {"Settings": partial(records.settings, sources)}


def _made(make: Maker) -> list[Block]:
    """As much as could be made, and then why the rest could not."""
    blocks: list[Block] = []
    try:
        for block in make():
            blocks.append(block)
    except Exception as error:  # a run's files can be odd in any way, and that must not cost the other sections
        blocks.append(Problem(str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"))
    return blocks


def _html(sources: list[Source], sections: list[Section], notices: list[str], folder: Path, seed: int) -> str:
    template, css = (
        resources.files(__package__).joinpath(f"report.{kind}").read_text("utf-8") for kind in ("html", "css")
    )
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja.from_string(template).render(
        title=", ".join(experiments(sources)),
        sources=sources,
        sections=sections,
        notices=notices,
        folder=_link(folder),
        seed=seed,
        version=metadata.version("fortattack"),
        style=base_css() + css,
    )


def _write(page: Path, html: str, folder: Path, files: dict[str, bytes]) -> None:
    """Figures of the page that this one replaces would pass for new ones, so those that it links to are removed."""
    earlier = page.read_text("utf-8", "replace") if page.exists() else ""
    for name, data in files.items():
        with atomic_write(folder / name) as draft:
            draft.write_bytes(data)
    with atomic_write(page) as draft:
        draft.write_text(html, "utf-8", "replace")
    for name in set(re.findall(rf'href="{re.escape(_link(folder))}/([\w-]+\.(?:pdf|csv))"', earlier)) - files.keys():
        (folder / name).unlink(missing_ok=True)


def _link(folder: Path) -> str:
    return quote(folder.name, errors="surrogateescape")
