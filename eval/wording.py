"""Small pieces of English that pages and reports share."""

from collections.abc import Iterable


def listed(items: Iterable[str]) -> str:
    """As in "a", "a and b" or "a, b and c"."""
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def team_phrase(team: str) -> str:
    """As in "the guards" or "team red"."""
    return f"the {team}" if team.endswith("s") else f"team {team}"


def sentence_case(text: str) -> str:
    """With a capital first letter. `str.capitalize` would lower the rest, in which there may be names."""
    return text[:1].upper() + text[1:]
