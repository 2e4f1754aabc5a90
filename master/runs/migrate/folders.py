"""The files of a run folder as earlier releases stored them."""

from typing import Any

_FIRST_POOL_SLOT = 10**9


def migrate_place(place: str) -> str:
    """A stand-in's key in opponents.json. Older runs numbered the members of a pool as slots, from a billion on."""
    if place.isdecimal() and len(place) == len(str(_FIRST_POOL_SLOT)) and int(place) >= _FIRST_POOL_SLOT:
        return f"rest{int(place) - _FIRST_POOL_SLOT}"
    return place


def migrate_metrics(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A run's metrics. Older runs logged a team's score, in which a draw counts half, as its `win_rate`.

    FortAttack has no draws, so there the two are the same. In any other game the wins are unknown.
    """
    has_no_draws = any("outcome/fort_reached" in row for row in rows)
    migrated = []
    for row in map(dict, rows):
        for key, value in list(row.items()):
            team, _, name = key.rpartition("/")
            is_ours = f"{team}/return" in row or team.endswith("/exploiter")  # and not a callback's own figure
            if name == "win_rate" and is_ours and f"{team}/score" not in row:
                row[f"{team}/score"] = value
                if not has_no_draws:
                    del row[key]
            elif name == "held_out" and has_no_draws:
                row.setdefault(f"{team}/held_out_win_rate", value)
        migrated.append(row)
    return migrated
