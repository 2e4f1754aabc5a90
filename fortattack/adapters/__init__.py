"""Other engines as PettingZoo games or batched games. Each is imported only by a run that names it."""
