"""Judging players: matches, sweeps, exploiters, replays, analyses and reports. Start at docs/evaluation.md."""

from typing import TYPE_CHECKING

from fortattack.utils.lazy import lazy_exports

if TYPE_CHECKING:
    from eval.analysis.fort.behaviour import measure_behaviour
    from eval.analysis.fort.roles import find_roles
    from eval.analysis.knockouts.knockouts import knock_out
    from eval.analysis.timeline.timeline import strategy_timeline
    from eval.comparisons import compare
    from eval.exploits import exploit, measure_gap
    from eval.matches import match
    from eval.recording import record
    from eval.rendering import render
    from eval.report.writing import write_report
    from eval.scoring.crossplay import CrossPlay
    from eval.sweeps import sweep, sweep_seeds

__all__ = [
    "CrossPlay",
    "compare",
    "exploit",
    "find_roles",
    "knock_out",
    "match",
    "measure_behaviour",
    "measure_gap",
    "record",
    "render",
    "strategy_timeline",
    "sweep",
    "sweep_seeds",
    "write_report",
]

# No module shares a name with an export: importing the module would replace the export.
__getattr__ = lazy_exports(
    __name__,
    {
        "analysis.fort.behaviour": ["measure_behaviour"],
        "analysis.knockouts.knockouts": ["knock_out"],
        "analysis.fort.roles": ["find_roles"],
        "analysis.timeline.timeline": ["strategy_timeline"],
        "comparisons": ["compare"],
        "recording": ["record"],
        "exploits": ["exploit", "measure_gap"],
        "matches": ["match"],
        "scoring.crossplay": ["CrossPlay"],
        "rendering": ["render"],
        "report.writing": ["write_report"],
        "sweeps": ["sweep", "sweep_seeds"],
    },
)
