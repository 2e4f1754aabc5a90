"""Users' own networks: a body, to which we add the rest, or a whole `Network`. docs/your-idea.md is their manual."""
