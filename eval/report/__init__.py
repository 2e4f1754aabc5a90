"""One page on a run or several seeds. `writing.py` is the place to start reading, and docs/report.md the manual."""
