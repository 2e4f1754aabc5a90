"""Configs for other games, and the code that they need."""
