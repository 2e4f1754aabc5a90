"""Any PettingZoo game as an `Arena`, played in worker processes over shared memory. `fortattack.outside` opens one.

The caller's process runs `arena`, `winner` and `pool`. A worker runs `worker`, `env_copy` and `agent_rows`, and only
there is the game imported. `layout` is what the two sides agree on. `turns` and `tuples` make other forms of game look
like a parallel one. `translator` reads and decodes for a game that the user steps.
"""
