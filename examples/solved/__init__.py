"""Games that are small enough to solve exactly."""
