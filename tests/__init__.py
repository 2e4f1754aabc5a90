"""A package, so that a stray `tests` among the installed ones cannot hide our helpers."""
