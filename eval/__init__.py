"""Judging players: matches, sweeps, exploiters and replays. docs/evaluation.md describes them."""

from typing import TYPE_CHECKING

from fortattack.lazy import lazy_exports

if TYPE_CHECKING:
    from eval.analysis.timeline import strategy_timeline
    from eval.demonstrate import record
    from eval.exploits import exploit
    from eval.matches import CrossPlay, match
    from eval.recording import render
    from eval.sweeps import sweep

__all__ = ["CrossPlay", "exploit", "match", "record", "render", "strategy_timeline", "sweep"]

# No module shares a name with an export: importing the module would replace the export.
__getattr__ = lazy_exports(
    __name__,
    {
        "analysis.timeline": ["strategy_timeline"],
        "demonstrate": ["record"],
        "exploits": ["exploit"],
        "matches": ["CrossPlay", "match"],
        "recording": ["render"],
        "sweeps": ["sweep"],
    },
)
