"""Small pieces of English that pages and reports share."""

from collections.abc import Iterable


def listed(items: Iterable[str]) -> str:
    """As in "a", "a and b" or "a, b and c"."""
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last
