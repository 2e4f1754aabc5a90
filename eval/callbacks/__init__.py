"""Judging and watching a run while it trains."""
