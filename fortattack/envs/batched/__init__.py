"""A user's `fortattack.Arena` behind the seam: it runs in this process, and all that it gives is checked."""
