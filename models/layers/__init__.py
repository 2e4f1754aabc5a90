"""The parts that networks are made of, in plain PyTorch."""
