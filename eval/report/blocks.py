"""What a section of the report is made of. report.html shows each kind, and escapes all text but that of `Replays`."""

import base64
import io
import re
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from eval.plots.figures import narrow_figures
from eval.scoring.markup import Rows, as_csv

_WIDEST_ON_A_PHONE = 420  # points


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Answer:
    lead: str  # a question, or the headline
    text: str
    is_headline: bool = False

    def __str__(self) -> str:
        return f"{self.lead}. {self.text}" if self.is_headline else f"{self.lead} {self.text}"


@dataclass(frozen=True)
class Problem:
    """Something that is missing or damaged, and why."""

    text: str


@dataclass(frozen=True)
class Commands:
    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    folded: str = ""  # if it is shown only on request, what to click
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Chart:
    caption: str
    image: str  # a data URL
    points: float  # its natural width
    narrow_image: str  # the same laid out for a phone, if it is too wide for one
    files: dict[str, bytes]  # for the folder beside the page, by name


@dataclass(frozen=True)
class Replays:
    html: str  # the replay player's own fragment


Block = Text | Answer | Problem | Commands | Table | Chart | Replays


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: list[Block]


def chart(name: str, caption: str, plot: Callable[[Path], Figure], with_svg: bool = False, **tables: Rows) -> Chart:
    """`plot` saves NAME.pdf, and returns the figure. The table `rows` is NAME.csv, and any other NAME-KEY.csv."""
    pdf, svg = _drawn(plot)
    files = {f"{name}{'' if key == 'rows' else '-' + key}.csv": as_csv(rows) for key, rows in tables.items()}
    width = re.search(rb'<svg [^>]*width="([\d.]+)pt"', svg)
    assert width
    narrow = _url(_drawn_narrow(plot)) if float(width[1]) > _WIDEST_ON_A_PHONE else ""
    vector = {f"{name}.svg": svg} if with_svg else {}
    return Chart(caption, _url(svg), float(width[1]), narrow, {f"{name}.pdf": pdf} | vector | files)


def _url(svg: bytes) -> str:
    # Comments repeat each label, and a name may hold what XML forbids. Shrunk frames should be smoothed.
    svg = re.sub(rb"(?s)<!--.*?-->|image-rendering:[\w-]+;?", b"", svg)
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _drawn_narrow(plot: Callable[[Path], Figure]) -> bytes:
    with tempfile.TemporaryDirectory() as folder, narrow_figures():
        plot(svg := Path(folder, "chart.svg"))
        return svg.read_bytes()


def _drawn(plot: Callable[[Path], Figure]) -> tuple[bytes, bytes]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page spells out every name as well
        pdf, svg = Path(folder, "chart.pdf"), io.BytesIO()
        figure = plot(pdf)
        with style.context("default"):  # a user's matplotlibrc could leave fonts and images out of the SVG
            figure.savefig(svg, format="svg", dpi=200, bbox_inches=figure.get_tightbbox().padded(0.1))
        return pdf.read_bytes(), svg.getvalue()
