"""The results of checks."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """A "note" is on something that works, but may not be what was meant."""

    status: Literal["ok", "note", "failed"]
    text: str


@dataclass(frozen=True)
class Findings:
    game: str
    teams: dict[str, dict[str, Any]]  # each one's `agents`, one agent's `shapes` by key, its `choices` and `continuous`
    steps_per_second: float  # of the game alone, under random play
    checks: dict[str, Finding]

    @property
    def failures(self) -> list[str]:
        return [f"{name}: {finding.text}" for name, finding in self.checks.items() if finding.status == "failed"]
