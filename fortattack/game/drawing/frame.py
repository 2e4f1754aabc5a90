"""One whole picture: the scoreboard, the field, its key, and the chosen agent's attention."""

import functools
from collections.abc import Mapping

import numpy as np
from PIL import Image

from fortattack.game.drawing import field, marks, palette, sidebar
from fortattack.game.drawing.canvas import Canvas, arc, shortened, text_width
from fortattack.game.drawing.focus import Focus
from fortattack.game.rules import ALIVE, ATTACKERS, GUARDS, Outcome, Rules
from fortattack.utils.errors import InputError
from fortattack.utils.labels import short_names
from fortattack.utils.settings import check_count

# With these, both sizes of frame are multiples of 16, which every video codec takes without resizing.
_HEADER, _FOOTER = 70, 30
_HEIGHT = _HEADER + field.HEIGHT + _FOOTER
_LEFT, _RIGHT, _MIDDLE = 27, field.WIDTH - 27, field.WIDTH / 2

_PAPER_RULES = Rules()
VERDICTS = {
    Outcome.ATTACKERS_DEAD: (GUARDS, "no attacker left"),
    Outcome.TIME_UP: (GUARDS, "time up"),
    Outcome.FORT_REACHED: (ATTACKERS, "fort reached"),
    Outcome.FIRST_GUARD_DEAD: (ATTACKERS, "first guard dead"),
}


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

    canvas = Canvas(Image.new("RGB", (field.WIDTH + (sidebar.WIDTH if focus else 0), _HEIGHT), palette.PAPER))
    canvas.image.paste(field.draw_field(state, num_guards, rules, actions, focus), (0, _HEADER))
    if focus:
        bars = sidebar.draw_sidebar(state, num_guards, focus, outcome != Outcome.PLAYING, field.HEIGHT)
        canvas.image.paste(bars, (field.WIDTH, _HEADER))
    captions = dict(zip(players or {}, short_names((players or {}).values(), 28), strict=True))
    for team, rows in ((GUARDS, state[:num_guards]), (ATTACKERS, state[num_guards:])):
        _team_score(canvas, team, rows[:, ALIVE] != 0, captions.get(team, ""))
    _progress(canvas, step, outcome)
    canvas.image.paste(_key(), (0, _HEIGHT - _FOOTER))
    return np.array(canvas.image)


def _check(state: np.ndarray, num_guards: int, actions: np.ndarray, outcome: int) -> None:
    if state.ndim != 2 or state.shape[1] != 6:
        raise InputError(f"state must be one game's rows, with shape (agents, 6), not {state.shape}")
    if not np.isfinite(state).all():
        raise InputError("state holds NaN or infinity: only finite rows can be drawn")
    if actions.shape != (len(state),):
        raise InputError(f"actions must have shape ({len(state)},), not {actions.shape}")
    check_count("num_guards", num_guards, most=len(state) - 1)
    check_count("outcome", outcome, least=0, most=int(max(Outcome)))


def _team_score(canvas: Canvas, team: str, alive: np.ndarray, player: str) -> None:
    """Guards read inwards from the left edge, attackers from the right."""
    edge, inwards, align = (_LEFT, 1, 0) if team == GUARDS else (_RIGHT, -1, 1)
    name, at = team.capitalize(), edge + (28j if player else 38j)
    canvas.polygon(palette.TEAM[team], arc(at + inwards * 8, 8))
    canvas.text(palette.INK, at + inwards * 23, name, 18, bold=True, align=align)
    count = f"{np.count_nonzero(alive)}/{len(alive)}"
    canvas.text(palette.MUTED, at + inwards * (32 + text_width(name, 18, bold=True)), count, 16, align=align)
    canvas.text(palette.MUTED, edge + 53j, shortened(player, 13, 215), 13, align=align)


def _progress(canvas: Canvas, step: int, outcome: int) -> None:
    if outcome == Outcome.PLAYING:
        canvas.text(palette.INK, _MIDDLE + 28j - text_width("Step 00", 18) / 2, f"Step {step}", 18)
        return
    winner, cause = VERDICTS[Outcome(outcome)]
    canvas.box(palette.TEAM[winner], _MIDDLE - 88 + 12j, 176 + 30j, rounding=15)
    canvas.text(palette.ON_TEAM[winner], _MIDDLE + 27j, f"{winner.capitalize()} win", 18, bold=True, align=0.5)
    canvas.text(palette.INK, _MIDDLE + 56j, f"Step {step}: {cause}", 13, align=0.5)


@functools.cache
def _key() -> Image.Image:
    canvas = Canvas(Image.new("RGB", (field.WIDTH, _FOOTER), palette.PAPER))
    heading, laser, dead, post = (_MIDDLE + offset + 9j for offset in (-205, -95, 5, 90))
    marks.living(canvas, GUARDS, heading, 7, 0)
    marks.lasers(canvas, GUARDS, [[laser - 12, laser + 10 - 8j, laser + 10 + 8j]])
    marks.dead(canvas, GUARDS, dead + 3, 11)
    canvas.lines(palette.MUTED, [(post + x, post + x + 5) for x in (-12, -3, 6)], width=1)
    for at, label in ((heading, "heading"), (laser, "laser"), (dead, "dead"), (post, "guards' post")):
        canvas.text(palette.MUTED, at + 17, label, 13)
    return canvas.image
