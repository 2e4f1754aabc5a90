"""Judging players: matches, sweeps and replays. docs/evaluation.md describes them."""

from typing import TYPE_CHECKING

from fortattack.lazy import lazy_exports

if TYPE_CHECKING:
    from eval.matches import CrossPlay, match

__all__ = ["CrossPlay", "match"]

# No module shares a name with an export: importing the module would replace the export.
__getattr__ = lazy_exports(__name__, {"matches": ["CrossPlay", "match"]})
