"""A search over settings with Optuna. docs/experiments.md describes it."""
