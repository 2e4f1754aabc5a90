"""Groups of seeds side by side, against common opponents. docs/experiments.md describes it."""

from eval.comparisons.comparing import compare

__all__ = ["compare"]
