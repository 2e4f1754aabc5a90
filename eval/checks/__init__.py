"""What `fortattack check` finds out about a game and its plug-ins. Nothing here writes to disk."""
