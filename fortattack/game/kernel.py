"""The rules of FortAttack, compiled. This is their only copy."""

import math

import msgspec
import numpy as np
from numba import njit

from fortattack.game.rules import ALIVE, HEADING, VX, VY, Action, Outcome, Rules, X, Y
from fortattack.utils.compiling import cached_njit

_PUSH_X = np.array([0.0, 1.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0])
_PUSH_Y = np.array([0.0, 0.0, 0.0, 1.0, -1.0, 0.0, 0.0, 0.0])

_BLAST_RANGE = 0.95

_inline = njit(inline="always", error_model="numpy")


def as_record(rules: Rules) -> np.ndarray:
    """The rules as an array of one record, whose fields compiled code reads by name."""
    return np.array([msgspec.structs.astuple(rules)], dtype=[(name, "f8") for name in rules.__struct_fields__])


@cached_njit(nogil=True, error_model="numpy")
def start_games(
    state: np.ndarray,  # [games, agents, 6]
    steps: np.ndarray,  # [games]
    starting: np.ndarray,  # [S]: the games to start anew
    luck: np.ndarray,  # [S, agents, 2], uniform in [0, 1)
    num_guards: int,
    record: np.ndarray,  # from as_record
) -> None:
    rules = record[0]
    for k, game in enumerate(starting):
        steps[game] = 0
        for i in range(state.shape[1]):
            row, is_guard = state[game, i], i < num_guards
            row[ALIVE], row[VX], row[VY] = 1, 0, 0
            row[X] = (2 * luck[k, i, 0] - 1) * (rules.guard_spread if is_guard else rules.half_width)
            row[Y] = (rules.half_height - luck[k, i, 1] * rules.start_depth) * (1 if is_guard else -1)
            row[HEADING] = (1.5 if is_guard else 0.5) * math.pi


@cached_njit(nogil=True, error_model="numpy")
def step_games(
    state: np.ndarray,  # [games, agents, 6], advanced in place
    steps: np.ndarray,  # [games], advanced in place
    actions: np.ndarray,  # [games, agents]
    reward: np.ndarray,  # [games, agents], zero on entry
    outcome: np.ndarray,  # [games], written
    blast: np.ndarray,  # [games, agents]: each hit adds from 0 to 1, and the more the nearer its shooter is
    num_guards: int,
    max_steps: int,
    record: np.ndarray,  # from as_record
) -> None:
    rules = record[0]
    agents = state.shape[1]
    playing = np.empty(agents, np.int64)  # those alive before the step, guards first
    force = np.empty((agents, 2))
    for game in range(len(state)):
        rows, action, pay = state[game], actions[game], reward[game]
        count = guards = 0
        for i in range(agents):
            alive = rows[i, ALIVE] != 0
            playing[count] = i
            count += alive
            guards += alive and i < num_guards

        _fire_lasers(rows, action, pay, blast[game], playing, guards, count, rules)
        _gather_forces(rows, action, force, playing, count, rules)
        attacker_lives = fort_reached = False
        for k in range(count):
            i = playing[k]
            if rows[i, ALIVE] == 0:
                pay[i] -= rules.death_cost
                continue
            before = _door_distance(rows, i, rules)
            _move(rows, i, action[i], force, rules)
            after = _door_distance(rows, i, rules)
            if k < guards:
                pay[i] += rules.post_reward * (int(before > rules.post_radius) - int(after > rules.post_radius))
            else:
                attacker_lives = True
                pay[i] += rules.advance_reward * (before - after)
                if after < rules.fort_radius:
                    fort_reached = True
                    pay[i] += rules.fort_reward

        steps[game] += 1
        if fort_reached:
            outcome[game] = Outcome.FORT_REACHED.value
            for k in range(guards):
                pay[playing[k]] -= rules.fort_reward
        elif not attacker_lives:
            outcome[game] = Outcome.ATTACKERS_DEAD.value
            for k in range(count):
                pay[playing[k]] += rules.wipeout_reward if k < guards else -rules.wipeout_reward
        else:
            outcome[game] = Outcome.TIME_UP.value if steps[game] >= max_steps else Outcome.PLAYING.value


@_inline
def _fire_lasers(
    rows: np.ndarray,
    action: np.ndarray,
    pay: np.ndarray,
    blast: np.ndarray,
    playing: np.ndarray,
    guards: int,
    count: int,
    rules: Rules,
) -> None:
    """Everyone in `playing` shoots and can be hit, so two agents can kill each other."""
    for k in range(count):
        i = playing[k]
        if action[i] != Action.SHOOT.value:
            continue
        reach = rules.laser_length * math.cos(rules.laser_angle / 2)
        spread = math.tan(rules.laser_angle / 2)
        cos, sin = math.cos(rows[i, HEADING]), math.sin(rows[i, HEADING])
        first, last = (guards, count) if k < guards else (0, guards)
        killed = False
        for target in range(first, last):
            j = playing[target]
            dx, dy = rows[j, X] - rows[i, X], rows[j, Y] - rows[i, Y]
            ahead, aside = dx * cos + dy * sin - rules.radius, dy * cos - dx * sin
            if (ahead <= reach) & (abs(aside) <= ahead * spread):
                rows[j, ALIVE] = 0
                blast[j] += max(1 - math.sqrt(dx * dx + dy * dy) / _BLAST_RANGE, 0.0)
                killed = True
        pay[i] += rules.kill_reward * killed - (rules.guard_shot_cost if k < guards else rules.attacker_shot_cost)


@_inline
def _gather_forces(
    rows: np.ndarray, action: np.ndarray, force: np.ndarray, playing: np.ndarray, count: int, rules: Rules
) -> None:
    """Pushes, walls and collisions, on those who survived the lasers."""
    touching = 2 * rules.radius
    for k in range(count):
        i = playing[k]
        if rows[i, ALIVE] == 0:
            continue
        x, y = rows[i, X], rows[i, Y]
        fx = rules.push_force * _PUSH_X[action[i]] - rules.contact_force * _poke(x, rules.half_width - rules.radius)
        fy = rules.push_force * _PUSH_Y[action[i]] - rules.contact_force * _poke(y, rules.half_height - rules.radius)
        for earlier in range(k):
            j = playing[earlier]
            dx, dy = x - rows[j, X], y - rows[j, Y]
            squared = dx * dx + dy * dy
            if squared < touching * touching and squared > 0 and rows[j, ALIVE] != 0:
                repulsion = rules.contact_force * (touching / math.sqrt(squared) - 1)
                fx += repulsion * dx
                fy += repulsion * dy
                force[j, 0] -= repulsion * dx
                force[j, 1] -= repulsion * dy
        force[i, 0], force[i, 1] = fx, fy


@_inline
def _move(rows: np.ndarray, i: int, action: int, force: np.ndarray, rules: Rules) -> None:
    vx = (1 - rules.damping) * rows[i, VX] + rules.time_step * force[i, 0]
    vy = (1 - rules.damping) * rows[i, VY] + rules.time_step * force[i, 1]
    if vx * vx + vy * vy > rules.max_speed * rules.max_speed:
        slowing = rules.max_speed / math.sqrt(vx * vx + vy * vy)
        vx, vy = vx * slowing, vy * slowing
    rows[i, VX], rows[i, VY] = vx, vy
    rows[i, X] += rules.time_step * vx
    rows[i, Y] += rules.time_step * vy
    # A right turn goes the long way round and nothing wraps: the published policies read this raw number.
    left, right = action == Action.TURN_LEFT.value, action == Action.TURN_RIGHT.value
    rows[i, HEADING] += left * rules.turn_angle + right * (2 * math.pi - rules.turn_angle)


@_inline
def _poke(position: float, limit: float) -> float:
    """How far `position` lies outside [-limit, limit], with its sign."""
    return max(position - limit, 0.0) + min(position + limit, 0.0)


@_inline
def _door_distance(rows: np.ndarray, i: int, rules: Rules) -> float:
    return math.sqrt(rows[i, X] ** 2 + (rows[i, Y] - rules.half_height) ** 2)
