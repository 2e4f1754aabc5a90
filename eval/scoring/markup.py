"""Tables for a terminal, a spreadsheet, Markdown and LaTeX. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

Grid = list[list[str]]  # a header, and then rows
Rows = Sequence[Mapping[str, Any]]

_LATEX = {char: f"\\{char}" for char in "#$%&_{}"} | {char: f"{{{char}}}" for char in "[]*"}  # `\\` would read these
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def one_line(text: str) -> str:
    """With a space for each line break or other control character."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def aligned(rows: Grid, names: int) -> str:
    """Columns of plain text: the first `names` to the left, and numbers to the right. Nothing is wrapped or cut."""
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - cell_len(text))
        return text + gap if column < names else gap + text

    return "\n".join("  ".join(padded(*entry) for entry in enumerate(row)).rstrip() for row in rows)


def as_text(name: str) -> str:
    """A spreadsheet would run a name such as =1+1 as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def as_csv(rows: Rows) -> bytes:
    """With a header. Text that a spreadsheet would run as a formula is quoted, and an unknown number is blank."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "" if value != value else f"{value:.10g}"
        return as_text(value) if isinstance(value, str) else value

    columns, file = list(dict.fromkeys(column for row in rows for column in row)), io.StringIO()
    writer = csv.writer(file)  # only with its own line ending does it quote a carriage return
    writer.writerows([map(cell, columns), *([cell(row.get(column)) for column in columns] for row in rows)])
    return file.getvalue().encode(errors="replace")


def markdown_text(text: str) -> str:
    """Besides markup, it escapes what would begin a list or a bare link."""
    text = re.sub(r"[\\`*_\[\]|~#$@!]|:(?=//)|(?<=www)\.|^[-+=]", r"\\\g<0>", one_line(text).strip())
    text = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def as_markdown(rows: Grid) -> str:
    header, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in rows)
    return "\n".join([header, "|---|" + "--:|" * (len(rows[0]) - 1), *body])


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(str.maketrans(_LATEX)))  # two hyphens would make a dash


def as_latex(rows: Grid) -> str:
    """A tabular that needs no package."""
    header, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in rows)
    columns = "l" + "r" * (len(rows[0]) - 1)
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    )
