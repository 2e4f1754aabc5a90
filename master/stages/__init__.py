"""A run whose game changes from stage to stage, and may be a mixture. `course.py` is the way in."""
