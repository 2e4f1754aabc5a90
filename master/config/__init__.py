"""A run's settings: declared in `settings.py`, and put together in `config.py`. Nothing here needs torch."""
