"""Other engines as PettingZoo games. Each is imported only by the workers of a run that names it."""
