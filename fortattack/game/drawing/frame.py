"""One whole picture of FortAttack, from its state."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fortattack.game.drawing import field, marks, palette
from fortattack.game.drawing.canvas import Canvas
from fortattack.game.drawing.figures import WIDTH, Glance
from fortattack.game.drawing.scoreboard import FOOTER, TeamLine, Verdict, framed
from fortattack.game.drawing.sidebar import draw_sidebar
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, Outcome, Rules
from fortattack.utils.errors import InputError
from fortattack.utils.settings import check_count

_PAPER_RULES = Rules()
VERDICTS = {
    Outcome.ATTACKERS_DEAD: (GUARDS, "no attacker left"),
    Outcome.TIME_UP: (GUARDS, "time up"),
    Outcome.FORT_REACHED: (ATTACKERS, "fort reached"),
    Outcome.FIRST_GUARD_DEAD: (ATTACKERS, "first guard dead"),
}


@dataclass(frozen=True)
class Focus:
    """Whom one agent attends to."""

    agent: int  # among all agents, guards first
    teammates: np.ndarray  # weights [N] over its own team, itself included
    opponents: np.ndarray  # weights [M] over the other team


def draw_frame(
    state: np.ndarray,
    num_guards: int,
    *,
    rules: Rules = _PAPER_RULES,
    actions: np.ndarray | None = None,
    step: int = 0,
    outcome: int = 0,
    focus: Focus | None = None,
    players: Mapping[str, str] | None = None,
) -> np.ndarray:
    """Picture one game's `state` [agents, 6] as uint8 [688, 720, 3], or [688, 976, 3] with a `focus`.

    Lasers fire from the state before a step, so `actions` [agents] are those about to be played from `state`.
    `players` gives a caption for each team that it names.
    """
    state = np.asarray(state, float)
    actions = np.zeros(state.shape[:1], int) if actions is None else np.asarray(actions)
    _check(state, num_guards, actions, outcome)

    chosen, glances, bars = None, [], None
    if focus:
        chosen, glances = focus.agent, _glances(focus, num_guards, len(state))
        status = "is dead" if not state[chosen, ALIVE] else "survived" if outcome else "attends to"
        bars = draw_sidebar(field.figures_of(state, num_guards, rules), chosen, status, glances)
    teams = [
        TeamLine(team.capitalize(), team, (players or {}).get(team, ""), rows[:, ALIVE] != 0)
        for team, rows in ((GUARDS, state[:num_guards]), (ATTACKERS, state[num_guards:]))
    ]
    winner, cause = VERDICTS.get(Outcome(outcome), ("", ""))
    verdict = Verdict(f"{winner.capitalize()} win", winner, cause) if winner else None
    picture = field.draw_field(state, num_guards, rules, actions, chosen, glances)
    return framed(picture, teams, step, verdict, _key(), bars)


def _check(state: np.ndarray, num_guards: int, actions: np.ndarray, outcome: int) -> None:
    if state.ndim != 2 or state.shape[1] != 6:
        raise InputError(f"state must be one game's rows, with shape (agents, 6), not {state.shape}")
    if not np.isfinite(state).all():
        raise InputError("state holds NaN or infinity: only finite rows can be drawn")
    if actions.shape != (len(state),):
        raise InputError(f"actions must have shape ({len(state)},), not {actions.shape}")
    check_count("num_guards", num_guards, most=len(state) - 1)
    check_count("outcome", outcome, least=0, most=int(max(Outcome)))


def _glances(focus: Focus, num_guards: int, num_agents: int) -> list[Glance]:
    if not 0 <= focus.agent < num_agents:
        raise InputError(f"there is no agent {focus.agent}: choose from 0 to {num_agents - 1}")
    guards, attackers = range(num_guards), range(num_guards, num_agents)
    own, other = (guards, attackers) if focus.agent < num_guards else (attackers, guards)
    glances = []
    for side, agents in (("teammates", own), ("opponents", other)):
        weights = np.asarray(getattr(focus, side), float)
        if weights.shape != (len(agents),) or not np.isfinite(weights).all():
            raise InputError(f"the focus needs {len(agents)} finite weights for {side}, with shape ({len(agents)},)")
        glances += [
            Glance(agents is own, w, agent) for agent, w in zip(agents, weights.clip(0, 1).tolist(), strict=True)
        ]
    return glances


@functools.cache
def _key() -> Image.Image:
    canvas = Canvas(Image.new("RGB", (WIDTH, FOOTER), palette.PAPER))
    heading, laser, dead, post = (WIDTH / 2 + offset + 9j for offset in (-205, -95, 5, 90))
    marks.living(canvas, GUARDS, heading, 7, 0)
    marks.lasers(canvas, GUARDS, [[laser - 12, laser + 10 - 8j, laser + 10 + 8j]])
    marks.dead(canvas, GUARDS, dead + 3, 11)
    canvas.lines(palette.MUTED, [(post + x, post + x + 5) for x in (-12, -3, 6)], width=1)
    for at, label in ((heading, "heading"), (laser, "laser"), (dead, "dead"), (post, "guards' post")):
        canvas.text(palette.MUTED, at + 17, label, 13)
    return canvas.image
