"""FortAttack's vocabulary and constants. The defaults are the paper's."""

import math
from enum import IntEnum
from typing import Annotated

from msgspec import Meta

from fortattack.utils.errors import InputError
from fortattack.utils.settings import Settings

NAME = "fortattack-v1"
GUARDS, ATTACKERS = TEAMS = ("guards", "attackers")
MAX_TEAM_SIZE = 256

# The columns of an agent's row.
ALIVE, X, Y, HEADING, VX, VY = range(6)


def check_team(team: str) -> None:
    if team not in TEAMS:
        raise InputError(f"there is no team {team}: choose from {', '.join(TEAMS)}")


class Action(IntEnum):
    """Pushes are along the field's axes, whatever the heading."""

    WAIT = 0
    PUSH_RIGHT = 1
    PUSH_LEFT = 2
    PUSH_UP = 3
    PUSH_DOWN = 4
    TURN_LEFT = 5
    TURN_RIGHT = 6
    SHOOT = 7


class Outcome(IntEnum):
    """The attackers win by reaching the fort; the guards win otherwise."""

    PLAYING = 0
    ATTACKERS_DEAD = 1
    TIME_UP = 2
    FORT_REACHED = 3
    FIRST_GUARD_DEAD = 4  # under `Openness.ad_hoc` alone, where the attackers win by it


class Rules(Settings, frozen=True, kw_only=True):
    """The game's constants and rewards. The field is centred on the origin, with the door at (0, half_height)."""

    half_width: Annotated[float, Meta(gt=0, description="half the field's width")] = 1.0
    half_height: Annotated[float, Meta(gt=0, description="half the field's height")] = 0.8
    radius: Annotated[float, Meta(gt=0, description="an agent's radius")] = 0.05
    fort_radius: Annotated[float, Meta(gt=0, description="an attacker this near the door wins")] = 0.15
    post_radius: Annotated[float, Meta(gt=0, description="a guard this near the door is at its post")] = 0.3
    start_depth: Annotated[float, Meta(ge=0, description="how far from its own wall a team may start")] = 0.16
    guard_spread: Annotated[float, Meta(ge=0, description="how far to either side a guard may start")] = 0.06
    laser_length: Annotated[float, Meta(gt=0, description="length of a laser's two sides")] = 0.8
    laser_angle: Annotated[float, Meta(gt=0, lt=math.pi, description="radians between those sides")] = math.pi / 4
    push_force: Annotated[float, Meta(ge=0, description="force of a push")] = 3.0
    contact_force: Annotated[float, Meta(ge=0, description="force for each unit of overlap")] = 100.0
    damping: Annotated[float, Meta(ge=0, le=1, description="share of its velocity that an agent loses a step")] = 0.25
    time_step: Annotated[float, Meta(gt=0, description="simulated time of a step")] = 0.1
    max_speed: Annotated[float, Meta(gt=0, description="the speed cap")] = 3.0
    turn_angle: Annotated[float, Meta(ge=0, description="radians of a turn")] = 0.17

    guard_shot_cost: Annotated[float, Meta(description="what a guard pays to shoot")] = 0.1
    attacker_shot_cost: Annotated[float, Meta(description="what an attacker pays to shoot")] = 1.0
    kill_reward: Annotated[float, Meta(description="reward for a shot that kills one or more")] = 3.0
    death_cost: Annotated[float, Meta(description="what an agent pays when killed")] = 3.0
    wipeout_reward: Annotated[float, Meta(description="to guards, and from attackers, when no attacker lives")] = 10.0
    fort_reward: Annotated[float, Meta(description="to attackers in the fort, and from every guard")] = 10.0
    post_reward: Annotated[float, Meta(description="a guard pays this to leave its post, and gets it back")] = 1.0
    advance_reward: Annotated[float, Meta(description="to an attacker, for each unit nearer the door")] = 2.0


# The rules that say what agents are paid, and those that say how the game goes.
REWARDS = tuple(name for name in Rules.__struct_fields__ if name.endswith(("_reward", "_cost")))
PHYSICS = tuple(name for name in Rules.__struct_fields__ if name not in REWARDS)
