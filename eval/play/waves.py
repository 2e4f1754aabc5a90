from master.rollout.waves import Batch, Progress, Step, play, seat, steps  # noqa: F401
