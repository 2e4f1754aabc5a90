"""What goes on beside the training loop: logs, checkpoints, handicaps, openings and signals."""
