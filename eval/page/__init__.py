"""Replays to explore in a browser, with no server and no network. docs/replays.md describes them.

The player is `player.html`, its styles and its scripts, put side by side as they are. `content.py` says what it
can show of an episode, and `data.py` packs that. `live.html` shows a game that goes on, with the same drawing.
"""

import html
import json
from collections.abc import Sequence
from functools import partial
from importlib import resources
from string import Template

from eval.page.content import Showable
from eval.page.data import episode_data
from fortattack.game.drawing import palette
from fortattack.utils.errors import InputError
from fortattack.utils.labels import short_names

__all__ = ["base_css", "fragment", "inline", "live_page", "standalone"]

# They share one function's scope, and each uses only those before it.
_SCRIPTS = "dom address episode marks map scene fort frames chart actions panel timeline player"
_LIVE_SCRIPTS = "dom episode marks map scene fort frames actions timeline pad live"


def standalone(
    replays: Sequence[Showable],
    labels: Sequence[str] | None = None,
    *,
    agents: Sequence[int | None] | None = None,
    notes: Sequence[str] = (),
    title: str = "FortAttack replay",
) -> str:
    """A whole page that holds one player. The other arguments are as in `fragment`."""
    player = fragment(replays, labels, agents=agents, notes=notes)
    return _filled("page.html", title=html.escape(title), style=base_css(), player=player, connections="'none'")


def fragment(
    replays: Sequence[Showable],
    labels: Sequence[str] | None = None,
    *,
    agents: Sequence[int | None] | None = None,
    notes: Sequence[str] = (),
) -> str:
    """One player, as an element for the body of a UTF-8 page. It has no id, global name or style that could clash.

    For each replay, `labels` has the name of its tab and `agents` the agent that is chosen when it opens, or None
    to keep the reader's choice. `notes` go under the player. All text is shown as text.
    """
    if not replays:
        raise InputError("there is no replay to show: give at least one")
    for name, given in (("labels", labels), ("agents", agents)):
        if given is not None and (isinstance(given, str) or len(given) != len(replays)):
            raise InputError(f"{name} must be a list of {len(replays)}, one for each replay")
    contents = [replay.for_page() for replay in replays]
    names = [name for each in contents for team in each.teams for name in (team.player, *team.stand_ins.values())]
    pack = partial(episode_data, short=dict(zip(names, short_names(names), strict=True)))
    episodes = map(pack, contents, labels or [""] * len(replays), agents or [None] * len(replays))
    return _player("replay", "player.html", {"episodes": list(episodes), "notes": list(notes)}, _SCRIPTS)


def inline(replays: Sequence[Showable], notes: Sequence[str] = ()) -> str:
    """The page in a frame, for a notebook, which would otherwise take the player's keys as its own commands."""
    page = html.escape(standalone(replays, notes=notes))
    return f'<iframe title="FortAttack replay" style="width:100%;height:760px;border:0" srcdoc="{page}"></iframe>'


def live_page(notes: Sequence[str] = ()) -> str:
    """The page on which a person plays. It gets each step from `eval/live/server.py`."""
    player = _player("play", "live.html", {"notes": list(notes)}, _LIVE_SCRIPTS, _read("live.css"))
    return _filled("page.html", title="FortAttack", style=base_css(), player=player, connections="ws:")


def base_css() -> str:
    """The pictures' colours as variables, such as `--fa-ink` and `--fa-guards`, and the type of a page's body."""
    colours = {
        **{name: getattr(palette, name.upper()) for name in ("paper", "field", "faint", "muted", "ink")},
        **palette.TEAM,
        **{f"on-{team}": colour for team, colour in palette.ON_TEAM.items()},
        "teammates": palette.TEAMMATE,
        "opponents": palette.OPPONENT,
        "laser-opacity": palette.LASER_OPACITY,
    }
    variables = " ".join(f"--fa-{name}: {value};" for name, value in colours.items())
    return f":root, :host {{ {variables} }}\n{_read('base.css')}"


def _player(kind: str, body: str, data: object, scripts: str, more_style: str = "") -> str:
    """The last of the `scripts` defines `mount`, which brings the `body` to life."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return _filled(
        "frame.html",
        kind=kind,
        body=_read(body),
        style=base_css() + _team_css() + _read("player.css") + _read("panel.css") + more_style,
        data=text.replace("<", "\\u003c"),  # with no <, nothing in it can end the script or open a comment
        script="\n".join(_read(f"{name}.js") for name in scripts.split()),
    )


def _team_css() -> str:
    """A class for each of the palette's names, so that no team's own name gets into the styles."""
    colours = palette.TEAM_COLOURS.items()
    return "".join(f".{name} {{ --team: {fill}; --on-team: {text}; }}\n" for name, (fill, text) in colours)


def _filled(name: str, **parts: str) -> str:
    return Template(_read(name)).substitute(parts)


def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
