"""Any PettingZoo game behind the `Arena` seam, played in worker processes over shared memory.

The caller's process runs `venue`, `arena`, `winner` and `pool`. A worker runs `worker`, `batch`, `env_copy` and
`agent_rows`, and only there is the game imported. `layout` is what the two sides agree on. `turns` makes a
turn-based game look like a parallel one. `translator` reads and decodes for a game that the user steps.
"""
