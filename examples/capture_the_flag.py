"""Capture the flag, as a batched game: fortattack train --config examples/capture_the_flag.toml

Bring the other team's flag over the halfway line to win. In their half you can be tagged, which sends you and the flag
home. A defender who has tagged must rest before tagging again. After 100 steps the game is a draw.

Each team has coordinates of its own, with its flag on the left, so one policy can play for both.
Shapes: B games, 2 teams, N agents.
"""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Discrete

import fortattack

TEAMS = "red", "blue"
FIELD, THEIR_FLAG = np.array([(1, 0.6), (0.8, 0)], np.float32)  # the field runs from -FIELD to FIELD
SPEED, REACH, REST, STEPS = 0.06, 0.12, 12, 100
MOVES = np.array([(0, 0), *((np.cos(turn), np.sin(turn)) for turn in np.arange(8) * np.pi / 4)], np.float32)
WAYS = ["right", "up right", "up", "up left", "left", "down left", "down", "down right"]  # as red sees them
PENNANT = np.array([(-1, 0), (1, 0), (1, 14), (16, 20), (1, 26), (-1, 26)]) / 180  # a flag's outline, from its foot


def length(offset: np.ndarray) -> np.ndarray:
    return np.sqrt(offset[..., 0] ** 2 + offset[..., 1] ** 2)


def raid(obs: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The first agent defends. The rest fetch the flag around any defender, and turn back for a thief."""
    own, rivals = obs["own"], obs["opponents"]
    xy, carrying, robbed = own[..., :2], own[..., 2:3] > 0, own[..., 4] > 0
    offset, distance, thief, resting = rivals[..., 1:3], rivals[..., 3], rivals[..., 4], rivals[..., 5]
    intruding = xy[..., None, 0] + offset[..., 0] < 0

    heading = np.where(carrying, (-1, 0), THEIR_FLAG - xy)
    heading /= length(heading)[..., None] + 1e-6
    danger = (~intruding & (resting == 0) & (xy[..., :1] > -0.1)) * np.maximum(0.35 - distance, 0) / (distance + 1e-6)
    heading -= 5 * (danger[..., None] * offset).sum(axis=2)

    prey = (distance - 4 * thief - 2 * intruding).argmin(axis=-1)
    chase = np.take_along_axis(offset, prey[..., None, None], axis=2)[:, :, 0]
    guard = np.where(intruding.any(axis=-1, keepdims=True), chase, -0.75 * THEIR_FLAG - xy)
    defends = (np.arange(xy.shape[1]) == 0) | robbed & (xy[..., 0] < 0)
    heading = np.where(defends[..., None] & ~carrying, guard, heading)
    return (heading @ MOVES.T + rng.normal(0, 0.02, (*robbed.shape, len(MOVES)))).argmax(axis=-1)


class CaptureTheFlag(fortattack.Arena):
    action_space = Discrete(len(MOVES))
    # Top for bottom: each action's image, and the columns that change sign.
    mirror: ClassVar = {"actions": [0, 1, 8, 7, 6, 5, 4, 3, 2], "own": [1, 8], "teammates": [2, 7], "opponents": [2, 7]}
    scripts: ClassVar = {"raid": raid}

    def __init__(self, num_games: int, rng: np.random.Generator, size: int = 3) -> None:
        self.team_sizes = dict.fromkeys(TEAMS, size)
        self.action_names = {"red": ["stay", *WAYS], "blue": ["stay", *WAYS[4:], *WAYS[:4]]}
        self.xy = np.zeros((num_games, 2, size, 2), np.float32)
        self.carrying = np.zeros((num_games, 2, size), bool)
        self.resting = np.zeros((num_games, 2, size), np.int64)  # steps until it can tag again
        self.steps = np.zeros(num_games, np.int64)
        # What the last step did, for the scene.
        self.tags, self.grabs = np.zeros((num_games, 2, size, size), bool), np.zeros_like(self.carrying)

    def reset(self, mask: np.ndarray) -> None:
        self.send_home(mask)
        self.resting[mask], self.steps[mask], self.tags[mask], self.grabs[mask] = 0, 0, False, False

    def send_home(self, who: np.ndarray) -> None:
        """`who` is bool [B] or [B, 2, N]."""
        self.xy[who], self.carrying[who] = self.rng.uniform((-1, -0.6), (-0.6, 0.6), self.xy[who].shape), False

    def observe(self, team: str) -> dict[str, np.ndarray]:
        us = TEAMS.index(team)
        xy, them = self.xy[:, us], 1 - us

        def rows(side: int, at: np.ndarray) -> np.ndarray:
            dx, dy = (at[:, None, :, axis] - xy[:, :, None, axis] for axis in (0, 1))
            gap, state = np.sqrt(dx**2 + dy**2), (self.carrying[:, side, None], self.resting[:, side, None] / REST)
            aim = dx / (gap + 0.02), dy / (gap + 0.02), 0.3 / (gap + 0.15)  # these stay large up close
            return columns(1, dx, dy, gap, *state, *aim, at[:, None, :, 0] < 0)

        taken, time = self.carrying.max(axis=2, keepdims=True), self.steps[:, None] / STEPS
        mine = xy[..., 0], xy[..., 1], self.carrying[:, us], self.resting[:, us] / REST
        to_flag = np.moveaxis(THEIR_FLAG - xy, -1, 0) / (length(THEIR_FLAG - xy) + 0.02)
        return {
            "alive": np.ones(xy.shape[:2], bool),
            "own": columns(*mine, taken[:, them], taken[:, us], time, *to_flag, xy[..., 0] > 0),
            "teammates": rows(us, xy) * ~np.eye(xy.shape[1], dtype=bool)[..., None],  # a row of zeros is nobody
            "opponents": rows(them, -self.xy[:, them]),
        }

    def step(self, actions: dict[str, np.ndarray]) -> fortattack.Transition:
        before, moves = self.progress(), np.stack([actions[team] for team in TEAMS], axis=1)
        self.xy = (self.xy + SPEED * MOVES[moves]).clip(-FIELD, FIELD)
        self.steps += 1

        away = self.xy[..., 0] > 0
        near = length(self.xy[:, :, :, None] + self.xy[:, ::-1, None]) < REACH  # [B, 2, N of ours, N of theirs]
        tags = near & (~away & (self.resting == 0))[..., None] & away[:, ::-1, None]
        self.resting = np.where(tags.any(axis=3), REST, np.maximum(self.resting - 1, 0))
        self.send_home(tagged := tags.any(axis=2)[:, ::-1])

        grabs = (length(self.xy - THEIR_FLAG) < REACH) & ~self.carrying.any(axis=2, keepdims=True)
        self.tags, self.grabs = tags, grabs & (grabs.cumsum(axis=2) == 1)
        self.carrying |= self.grabs
        scored = (self.carrying & (self.xy[..., 0] < 0)).any(axis=2)
        done, score = scored.any(axis=1) | (self.steps == STEPS), 0.5 + 0.5 * scored - 0.5 * scored[:, ::-1]
        gain = self.progress() - before
        # A tag earns half of what its victim had gained. The victim pays nothing, or nobody would dare to raid.
        reward = gain * ~tagged - 0.5 * (tags * gain[:, ::-1, None]).sum(axis=3)
        truncated = np.zeros_like(done)  # the time limit is a rule, which agents can see
        teams = {team: fortattack.TeamStep(reward[:, i], done, truncated, score[:, i]) for i, team in enumerate(TEAMS)}
        return fortattack.Transition(teams, done)

    def progress(self) -> np.ndarray:
        """[B, 2, N]: how far along the way to the flag and back each agent is."""
        return np.where(self.carrying, THEIR_FLAG[0] - self.xy[..., 0], -length(self.xy - THEIR_FLAG))

    def scene(self, game: int) -> fortattack.Scene:
        """For replays and for people who play. It is in red's coordinates, so blue's are turned round."""
        scene, turns, winners = fortattack.Scene(-FIELD, FIELD), (1, -1), []
        names = [[f"{team}_{slot}" for slot in range(size)] for team, size in self.team_sizes.items()]
        for team, turn in zip(TEAMS, turns, strict=True):
            scene.box(-turn * FIELD, (0, turn * FIELD[1]), team, opacity=0.08, label=f"{team}'s half")
            scene.disc(
                -turn * THEIR_FLAG, REACH, team, filled=False, opacity=0.4, label=f"where {team}'s flag is taken"
            )
        for us, them in ((0, 1), (1, 0)):
            xy, flag = turns[us] * self.xy[game, us], turns[us] * THEIR_FLAG
            for slot, name in enumerate(names[us]):
                scene.agent(name, xy[slot], 0.05, teammates=names[us], opponents=names[them])
                if self.resting[game, us, slot]:
                    scene.disc(xy[slot], 0.085, opacity=0.3, label="has just tagged, and cannot yet again")
                for victim in np.flatnonzero(self.tags[game, us, slot]):
                    scene.event(f"{name} tags {names[them][victim]}")
                    scene.line(xy[slot], turns[them] * self.xy[game, them, victim], opacity=0.5, label="sent home")
                if self.grabs[game, us, slot]:
                    scene.event(f"{name} takes the {TEAMS[them]} flag")
                if self.carrying[game, us, slot]:
                    flag = xy[slot]
                    if self.xy[game, us, slot, 0] < 0:
                        winners.append(name)
            scene.polygon(flag + PENNANT, TEAMS[them], label=f"{TEAMS[them]}'s flag")
        scene.text((0, 0.92 * FIELD[1]), "Carry their flag to your half to win")
        scene.ending = (
            f"{' and '.join(winners)} brought a flag home" if winners else "time ran out, with no flag brought home"
        )
        return scene

    def state_dict(self) -> dict[str, Any]:
        return {"xy": self.xy, "carrying": self.carrying, "resting": self.resting, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def columns(*numbers: Any) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*numbers), axis=-1, dtype=np.float32)
