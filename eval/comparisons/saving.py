"""A comparison as text, and in the formats that a paper needs."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from eval.comparisons.results import Comparison
from eval.outputs import check_outputs
from eval.play.conditions import headline
from eval.plots.bands import draw_bands
from eval.plots.figures import percent_axis, saved_figure, series_style
from eval.scoring.markup import Grid, aligned, as_csv, as_latex, as_markdown, latex_text, markdown_text, one_line
from eval.scoring.statistics import Interval
from eval.scoring.tables import counted
from fortattack.utils.errors import InputError
from fortattack.utils.files import atomic_write

_PICTURES = ".pdf", ".png", ".svg"
_X_LABELS = {"env_steps": "steps", "seconds": "seconds of training"}


def as_plain_text(result: Comparison) -> str:
    return _page(result, lambda grid: aligned(grid, names=1), one_line)


def output_files(paths: Sequence[Path]) -> list[Path]:
    """The files to write, checked. A path with no suffix is a folder, which gets every format."""
    usual = [f"comparison{suffix}" for suffix in (*_TEXTS, ".pdf")]
    folders = [path for path in paths if path.is_dir() or not path.suffix]
    files = [file for path in paths for file in ([path / name for name in usual] if path in folders else [path])]
    for file in files:
        if file.suffix.lower() not in (*_TEXTS, *_PICTURES):
            raise InputError(
                f"cannot save a comparison as {file}: name a folder, or {', '.join([*_TEXTS, *_PICTURES])}"
            )
    check_outputs(*files, *map(_points_of, filter(is_picture, files)))
    return files


def is_picture(file: Path) -> bool:
    return file.suffix.lower() in _PICTURES


def save_comparison(result: Comparison, file: Path) -> list[Path]:
    """In the format of the file's suffix. The points of a picture's curves go beside it. Returns what was written."""
    if not is_picture(file):
        return [_write(file, _TEXTS[file.suffix.lower()](result))]
    _plot(result, file)
    points = [
        {"group": group.name, "axis": axis} | {key: row[key] for key in row if key != "unsmoothed"}
        for group in result.groups
        for axis, band in group.curves.items()
        for row in band.rows("x")
    ]
    return [file, _write(_points_of(file), as_csv(points).decode())]


def _points_of(picture: Path) -> Path:
    return picture.with_name(f"{picture.name}.csv")


def _write(file: Path, text: str) -> Path:
    with atomic_write(file) as draft:
        draft.write_bytes(text.encode(errors="replace"))
    return file


def _heading(result: Comparison) -> list[str]:
    against = f" against each of {', '.join(result.opponents)}" * any(result.opponents)
    what = f"The {result.measure.replace('_', ' ')} of team {result.team}, with 95% intervals over seeds."
    played = f"Each seed played {counted(result.episodes, 'episode')}{against}."
    return [f"{headline(result.game, result.sizes)}, seed {result.seed}", *result.conditions, f"{what} {played}"]


def _grids(result: Comparison) -> list[Grid]:
    """The groups' figures, and then the chance that each beats each other."""
    style = ".1%" if result.measure == "win_rate" else ".4g"

    def shown(value: float, interval: Interval | None, style: str = style) -> str:
        return f"{value:{style}}" + (f" ({interval[0]:{style}} to {interval[1]:{style}})" if interval else "")

    several = len(result.opponents) > 1
    figures = [["group", "seeds", "mean", *["worst", "hardest opponent"] * several]]
    for group in result.groups:
        own = group.scores
        worst = [shown(own.worst, own.worst_ci), own.hardest] * several
        figures.append([group.name, str(len(group.runs)), shown(own.mean, own.ci), *worst])
    names = [group.name for group in result.groups]
    chances = {(each.group, each.over): shown(each.chance, each.ci, ".0%") for each in result.chances}
    header = ["chance that a seed beats one of", *(f"group {number}" for number in range(1, len(names) + 1))]
    rows = [[f"{n}: {one}", *(chances.get((one, other), "") for other in names)] for n, one in enumerate(names, 1)]
    return [figures, [header, *rows]] if chances else [figures]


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
        rows.append(
            row | {f"chance over {each.over}": each.chance for each in result.chances if each.group == group.name}
        )
    return as_csv(rows).decode()


def _plot(result: Comparison, out: Path) -> None:
    label = f"{result.measure.replace('_', ' ')} of team {result.team}"
    about = "A line is the mean over seeds, and its band reaches from the lowest to the highest."
    with saved_figure(out, 9, 3.4 + 0.25 * len(result.groups), [*_heading(result), about, *result.notes]) as figure:
        panels, lines = figure.subplots(1, 2, sharey=True), dict[str, Any]()
        for axes, (x, x_label) in zip(panels, _X_LABELS.items(), strict=True):
            shown = {index: group.curves[x] for index, group in enumerate(result.groups) if x in group.curves}
            drawn = draw_bands(axes, shown.values(), list(map(series_style, shown)), x_label)
            lines |= {one_line(result.groups[index].name): line for index, line in zip(shown, drawn, strict=True)}
        panels[0].set_ylabel(label)
        if result.measure == "win_rate":
            percent_axis(panels[0])
        if lines:
            figure.legend(list(lines.values()), list(lines), loc="outside upper left")


_TEXTS: dict[str, Callable[[Comparison], str]] = {
    ".md": lambda result: _page(result, as_markdown, markdown_text, "\n\n") + "\n",
    ".tex": lambda result: _page(result, as_latex, lambda line: f"% {latex_text(line)}") + "\n",
    ".csv": _csv,
    ".json": lambda result: json.dumps(result.as_dict(), indent=2) + "\n",
}
