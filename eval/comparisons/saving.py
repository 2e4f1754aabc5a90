"""A comparison as text, and in the formats that a paper needs."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from eval.comparisons.results import Comparison
from eval.panels import MEASURES
from eval.play.conditions import headline, mixed_versions_column
from eval.plots.bands import draw_bands
from eval.plots.figures import COLUMN, percent_axis, saved_figure, series_style
from eval.scoring.markup import Grid, aligned, as_csv, as_latex, as_markdown, latex_text, markdown_text, one_line
from eval.scoring.records import SCORE_NOTE
from eval.scoring.statistics import Interval
from eval.scoring.tables import counted
from fortattack.utils.errors import InputError
from fortattack.utils.outputs import Outputs

_PICTURES = ".pdf", ".png", ".svg"
_X_LABELS = {"env_steps": "steps", "seconds": "seconds of training"}
_LEGEND_LETTERS, _HANDLE_LETTERS = 42, 5  # the room across a column, and what each entry's line takes of it


def as_plain_text(result: Comparison) -> str:
    return _page(result, lambda grid: aligned(grid, names=1), one_line)


def output_files(paths: Sequence[Path], outputs: Outputs) -> list[Path]:
    """The files to write, checked. A path with no suffix is a folder, which gets every format."""
    usual = [f"comparison{suffix}" for suffix in (*_TEXTS, ".pdf")]
    folders = [path for path in paths if path.is_dir() or not path.suffix]
    files = [file for path in paths for file in ([path / name for name in usual] if path in folders else [path])]
    for file in files:
        if file.suffix.lower() not in (*_TEXTS, *_PICTURES):
            raise InputError(
                f"cannot save a comparison as {file}: name a folder, or {', '.join([*_TEXTS, *_PICTURES])}"
            )
    outputs.check(*files, *map(_points_of, filter(is_picture, files)))
    return files


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in _PICTURES


def save_comparison(result: Comparison, file: Path, outputs: Outputs) -> list[Path]:
    """In the format of the file's suffix. The points of a picture's curves go beside it. Returns what was written."""
    if not is_picture(file):
        return [outputs.write_text(file, _TEXTS[file.suffix.lower()](result))]
    with outputs.write(file) as draft:
        _plot(result, draft)
    points = [
        {"group": group.name, "measure": result.measure, "axis": axis}
        | {key: row[key] for key in row if key != "unsmoothed"}
        | mixed_versions_column(result.conditions)
        for group in result.groups
        for axis, band in group.curves.items()
        for row in band.rows("x")
    ]
    return [file, outputs.write_bytes(_points_of(file), as_csv(points))]


def _points_of(picture: Path) -> Path:
    return picture.with_name(f"{picture.name}.csv")


def _measure_name(result: Comparison) -> str:
    names = {"wins": "win rate", "score": result.record.score_name}
    return names.get(result.measure, result.measure.removeprefix(f"{result.team}/").replace("_", " "))


def _is_share(result: Comparison) -> bool:
    return result.measure in ("wins", "score")


def _heading(result: Comparison) -> list[str]:
    against = ""
    if any(result.opponents):
        against = f" against {'each of ' if len(result.opponents) > 1 else ''}{', '.join(result.opponents)}"
    what = f"The {_measure_name(result)} of team {result.team}, with 95% intervals over seeds."
    if result.measure not in MEASURES:
        what = f"{result.measure}, as logged in the last tenth of training, with 95% intervals over seeds."
    elif _measure_name(result) == "score":
        what += f" {SCORE_NOTE}"
    played = f"Each seed played {counted(result.episodes, 'episode')}{against}."
    return [f"{headline(result.game, result.sizes)}, seed {result.seed}", *result.conditions, f"{what} {played}"]


def _grids(result: Comparison) -> list[Grid]:
    """The groups' figures, and then the chance that each beats each other."""
    style = ".1%" if _is_share(result) else ".4g"

    def shown(value: float, interval: Interval | None, style: str = style) -> str:
        return f"{value:{style}}" + (f" ({interval[0]:{style}} to {interval[1]:{style}})" if interval else "")

    figures = []
    shows_results = result.record.draws and (len(result.sizes) > 1 or not result.record.is_all_draws)
    for group in result.groups:
        own, record = group.scores, group.record
        row = {
            "group": group.name,
            "seeds": str(len(group.runs)),
            f"mean {_measure_name(result)}": shown(own.mean, own.ci),
        }
        if shows_results:
            row |= {"wins": f"{record.win_rate:.1%}", "draws": f"{record.draw_rate:.1%}"}
        if len(own.opponents) > 1:
            row |= {"worst": shown(own.worst, own.worst_ci), "hardest opponent": own.hardest}
        figures.append(row)
    table = [list(figures[0]), *(list(row.values()) for row in figures)]
    names = [group.name for group in result.groups]
    chances = {(each.group, each.over): shown(each.chance, each.ci, ".0%") for each in result.chances}
    header = ["chance of beating", *(f"group {number}" for number in range(1, len(names) + 1))]
    rows = [[f"{n}: {one}", *(chances.get((one, other), "") for other in names)] for n, one in enumerate(names, 1)]
    return [table, [header, *rows]] if chances else [table]


def _page(result: Comparison, table: Callable[[Grid], str], text: Callable[[str], str], gap: str = "\n") -> str:
    heading, notes = (gap.join(map(text, lines)) for lines in (_heading(result), result.notes))
    return "\n\n".join(filter(None, [heading, *map(table, _grids(result)), notes]))


def _csv(result: Comparison) -> str:
    rows = []
    for group in result.groups:
        own = group.scores
        (low, high), (worst_low, worst_high) = (interval or (None, None) for interval in (own.ci, own.worst_ci))
        row = {"name": group.name, "seeds": len(group.runs), "mean": own.mean, "low": low, "high": high}
        row |= {"worst": own.worst, "worst_low": worst_low, "worst_high": worst_high, "hardest": own.hardest}
        row |= {"measure": result.measure, **group.record.row()}
        row |= {f"chance over {each.over}": each.chance for each in result.chances if each.group == group.name}
        rows.append(row | mixed_versions_column(result.conditions))
    return as_csv(rows).decode()


def _latex(result: Comparison) -> str:
    """One tabular to \\input, under comments from which to write its caption."""
    table = re.sub(r"(?<=[ (])-(?=\d)", "$-$", as_latex(_grids(result)[0]))
    return "\n".join([*(f"% {latex_text(line)}" for line in _heading(result)), table, ""])


def _plot(result: Comparison, out: Path) -> None:
    """By steps and by seconds, under one legend, in one column of a paper. Its caption is the author's to write."""
    names = [textwrap.fill(one_line(group.name), _LEGEND_LETTERS) for group in result.groups]
    columns = min(max(_LEGEND_LETTERS // (max(map(len, names)) + _HANDLE_LETTERS), 1), len(names))
    legend_lines = math.ceil(sum(name.count("\n") + 1 for name in names) / columns)
    warning = list(mixed_versions_column(result.conditions).values())  # which no figure may hide
    with saved_figure(out, COLUMN, 3.3 + 0.16 * legend_lines, warning, in_print=True) as figure:
        lines: dict[int, Any] = {}
        for axes, (x, x_label) in zip(figure.subplots(2, sharey=True), _X_LABELS.items(), strict=True):
            shown = {index: group.curves[x] for index, group in enumerate(result.groups) if x in group.curves}
            drawn = draw_bands(axes, shown.values(), list(map(series_style, shown)), x_label)
            lines |= dict(zip(shown, drawn, strict=True))
            for line in drawn:
                line.set(linewidth=1.3, markersize=2.5)
            axes.set_ylabel(_measure_name(result))
            if _is_share(result):
                percent_axis(axes)
        if lines:
            spacing: dict[str, Any] = {"handlelength": 1.6, "handletextpad": 0.5, "columnspacing": 1.2}
            figure.legend(
                lines.values(), [names[i] for i in lines], loc="outside upper center", ncols=columns, **spacing
            )


_TEXTS: dict[str, Callable[[Comparison], str]] = {
    ".md": lambda result: _page(result, as_markdown, markdown_text, "\n\n") + "\n",
    ".tex": _latex,
    ".csv": _csv,
    ".json": lambda result: json.dumps(result.as_dict(), indent=2) + "\n",
}
