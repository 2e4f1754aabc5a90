"""What is on disk: run folders, checkpoints, and the players and resumed runs that come from them."""
