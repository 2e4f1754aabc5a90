"""The measurements behind docs/performance.md. Run them from the repository's root, on a quiet machine."""
