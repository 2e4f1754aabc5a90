"""A match's results as text and as CSV."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.cells import cell_len

from eval.matches import CrossPlay
from eval.seeds import Summary
from fortattack.files import atomic_write
from fortattack.rules import ATTACKERS, GUARDS, TEAMS

# The columns of the original's stats_ensemble_strategies.csv.
_ORIGINAL_COLUMNS = (
    *("attackers_dead", "time_up", "guard_win", "fort_reached"),
    *("guards_alive", "attackers_alive", "guard_return", "attacker_return"),
)


def cells_text(table: CrossPlay) -> str:
    title = f"{table.sizes[GUARDS]} against {table.sizes[ATTACKERS]}, {_counted(table.episodes, 'episode')} a cell"
    header = [*TEAMS, "guards win", "95% interval", "attackers dead", "time up", "fort reached", "steps"]
    rows = [
        [
            *(cell.guards, cell.attackers, f"{cell.guard_win:.1%}", _percent_range(cell.guard_win_ci)),
            *(f"{share:.1%}" for share in (cell.attackers_dead, cell.time_up, cell.fort_reached)),
            f"{cell.length:.1f}",
        ]
        for cell in table.cells
    ]
    return f"{title}, seed {table.seed}\n{_aligned([header, *rows], names=2)}"


def ratings_text(table: CrossPlay) -> str:
    rows = [
        [team, rating.player, str(round(rating.elo)), "{} to {}".format(*map(round, rating.elo_ci)), f"{weight:.1%}"]
        for team, mixture in zip(TEAMS, table.nash[:2], strict=True)
        for rating, weight in zip(table.ratings[team], mixture, strict=True)
    ]
    text = _aligned([["team", "player", "rating", "95% interval", "Nash mixture"], *rows], names=2)
    return f"{text}\nWhen both teams play their Nash mixtures, the guards win {table.nash.value:.1%}."


def summary_text(summaries: Sequence[Summary]) -> str:
    title = f"Win rate of the {summaries[0].team} over {_counted(summaries[0].seeds, 'seed')}"
    rows = [[row.opponent, f"{row.iqm:.1%}", _percent_range(row.iqm_ci)] for row in summaries]
    return f"{title}\n{_aligned([['against', 'interquartile mean', '95% interval'], *rows], names=1)}"


def write_original_csv(table: CrossPlay, path: Path) -> None:
    """A row for each cell, with no header and two decimals."""
    _write_csv(path, ([f"{getattr(cell, name):.2f}" for name in _ORIGINAL_COLUMNS] for cell in table.cells))


def write_summary_csv(summaries: Sequence[Summary], path: Path) -> None:
    rows: list[Sequence[object]] = [["team", "opponent", "seeds", "episodes", "iqm", "low", "high"]]
    for row in summaries:
        ends = [f"{end:.4f}" for end in row.iqm_ci] if row.iqm_ci else ["", ""]
        rows.append([row.team, row.opponent, row.seeds, row.episodes, f"{row.iqm:.4f}", *ends])
    _write_csv(path, rows)


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with atomic_write(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _aligned(rows: list[list[str]], names: int) -> str:
    """Columns of plain text: the first `names` to the left, and numbers to the right. Nothing is wrapped or cut."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - cell_len(text))
        return text + gap if column < names else gap + text

    return "\n".join("  ".join(padded(*entry) for entry in enumerate(row)) for row in rows)


def _percent_range(interval: tuple[float, float] | None) -> str:
    return "{:.1%} to {:.1%}".format(*interval) if interval else "none"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
