"""From runs to sections, and from sections to a page and its folder of figures."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata, resources
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from eval.analysis import MOST_EPISODES
from eval.analysis.fort.tracks import has_fort
from eval.analysis.timeline.series import run_options
from eval.page import base_css
from eval.play.conditions import headline
from eval.report import answers, contests, curves, insights, records
from eval.report.blocks import Answer, Block, Chart, Commands, Problem, Section, Table
from eval.report.subject import Subject, playable
from eval.sources import Source, experiments, find_sources
from fortattack.utils.errors import InputError
from fortattack.utils.files import expanded
from fortattack.utils.outputs import Outputs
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
_FIGURE = re.compile(r"(curve-.+|sweep.*|cross-play.*|timeline.*|knock-outs|roles-.+|settings)\.(pdf|svg|csv)")


@dataclass(frozen=True)
class Report:
    page: Path
    folder: Path
    files: list[Path]  # in that folder
    commands: dict[str, list[str]]  # for each ensemble, under its heading
    problems: list[str]  # whatever was damaged or could not be made, as the page says it
    conditions: list[str]  # the game that was played, and a sentence on each thing in it that is not the default
    answers: list[str] = field(default_factory=list)  # the sentences with which the page opens


def write_report(
    runs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    episodes: int | None = None,
    seed: int = 0,
    device: Any = "cpu",
    overwrite: bool = False,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Report:
    """Write the page `out`, X.html, and each figure as PDF and CSV in X-figures/ beside it. Nothing goes into a run.

    `episodes` for each pairing replaces every section's own number. `progress` is told each section's title.
    Games are those that the first run trained in, unless `options` change them as they do for `match`. Any game but
    FortAttack is played only if `env_name`, `config` or `venue` names it. Without `overwrite`, the only files that are
    replaced are those of an earlier report.
    """
    page, seed = expanded(out), check_count("seed", seed, least=0)
    episodes = None if episodes is None else check_count("episodes", episodes, 2, MOST_EPISODES)
    device = choose_device(device) if device in ("auto", "cuda") else device
    if page.suffix.lower() != ".html":
        raise InputError(f"cannot save a report as {page}: name a file that ends in .html")
    folder = page.with_name(f"{page.stem}-figures")
    outputs = Outputs("report", overwrite)
    outputs.check(page, *{folder / "settings.csv", *_figures_in(folder)})
    sources = find_sources([runs] if isinstance(runs, str | PathLike) else runs)
    chosen = run_options(options | {"device": device})
    named, unnamed = playable(sources, chosen)

    subject, sections = Subject(episodes, seed), []
    subject.load(named, chosen)
    for title, make in _plan(sources, named, subject).items():
        if progress:
            progress(title)
        if made := _made(make):
            sections.append(Section(re.sub(r"\W", "-", title.lower()), title, made))

    notices, conditions = subject.notices + unnamed, _conditions(subject)
    blocks = [(section.title, block) for section in sections for block in section.blocks]
    files = {
        name: data for _, block in blocks if isinstance(block, Chart | Table) for name, data in block.files.items()
    }
    _write(outputs, page, _html(sources, sections, conditions, notices, folder, seed), folder, files)
    return Report(
        page,
        folder,
        [folder / name for name in files],
        {block.title: list(block.lines) for _, block in blocks if isinstance(block, Commands)},
        notices + [f"{title}: {block.text}" for title, block in blocks if isinstance(block, Problem)],
        conditions,
        [str(block) for _, block in blocks if isinstance(block, Answer)],
    )


def _conditions(subject: Subject) -> list[str]:
    return [
        line
        for _, series in subject.runs[:1]
        for line in (f"Played in {headline(series.venue.name, series.sizes)}.", *series.conditions)
    ]


def _plan(sources: list[Source], named: list[Source], subject: Subject) -> dict[str, Maker]:
    """Each section by its title. Only runs whose game is `named` have more than curves and settings."""
    plan: dict[str, Maker] = {"In short": partial(answers.answers, subject)} if subject.runs else {}
    plan["Learning curves"] = partial(curves.learning_curves, sources)
    if swept := next((source for source in named if (source.run.path / SWEEP_FILE).exists()), None):
        series = next((series for source, series in subject.runs if source is swept), None)
        plan["Saved sweep"] = partial(records.saved_sweep, swept, series)
    if named:
        plan |= {title: partial(make, subject) for title, make in _PLAYED.items()}
    if subject.runs and not has_fort(subject.first[1].venue):
        plan.pop("Roles", None)  # which are about the fort's field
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


def _html(
    sources: list[Source], sections: list[Section], conditions: list[str], notices: list[str], folder: Path, seed: int
) -> str:
    template, css = (
        resources.files(__package__).joinpath(f"report.{kind}").read_text("utf-8") for kind in ("html", "css")
    )
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja.from_string(template).render(
        title=", ".join(experiments(sources)),
        sources=sources,
        sections=sections,
        conditions=conditions,
        notices=notices,
        folder=_link(folder),
        seed=seed,
        version=metadata.version("fortattack"),
        style=base_css() + css,
    )


def _figures_in(folder: Path) -> list[Path]:
    """The files there whose names a report might use."""
    return [file for file in folder.glob("*") if _FIGURE.fullmatch(file.name)]


def _write(outputs: Outputs, page: Path, html: str, folder: Path, files: dict[str, bytes]) -> None:
    """An earlier report's other figures would pass for new ones, so they are removed."""
    for name, data in files.items():
        outputs.write_bytes(folder / name, data)
    outputs.write_text(page, html)
    for file in _figures_in(folder):
        if file.name not in files and outputs.is_own(file):
            file.unlink()


def _link(folder: Path) -> str:
    return quote(folder.name, errors="surrogateescape")
