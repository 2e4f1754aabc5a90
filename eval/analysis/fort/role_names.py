"""Words for roles, from the means of their features."""

from collections.abc import Mapping, Sequence

from fortattack.game.rules import GUARDS

_OPPOSITES = {
    "width": ("inner", "outer"),
    "advance": ("rear", "forward"),
    "speed": ("slow", "fast"),
    "shooting": ("quiet", "firing"),
}


def role_names(team: str, roles: Sequence[Mapping[str, float]]) -> list[str]:
    """A noun for each role. Those that share one are told apart by the feature in which they differ most."""
    nouns = [_noun(team, role) for role in roles]
    names = list(nouns)
    for noun in set(nouns):
        alike = [index for index, other in enumerate(nouns) if other == noun]
        if len(alike) > 1:
            spans = {name: [roles[index][name] for index in alike] for name in _OPPOSITES}
            feature = max(spans, key=lambda name: max(spans[name]) - min(spans[name]))
            low, high = _OPPOSITES[feature]
            middle = [f"middle {noun} {number}" for number in range(1, len(alike) - 1)]
            words = [f"{low} {noun}", *([f"middle {noun}"] if len(middle) == 1 else middle), f"{high} {noun}"]
            for index, name in zip(sorted(alike, key=lambda index: roles[index][feature]), words, strict=True):
                names[index] = name
    return names


def _noun(team: str, role: Mapping[str, float]) -> str:
    if role["shooting"] > 0.5:
        return "gunner"
    if role["width"] > 0.58:  # attackers start at 0.5, on average
        return "flanker"
    if team == GUARDS:
        if role["advance"] < 0.15 and role["width"] < 0.25:
            return "keeper"
        if role["speed"] < 0.2:
            return "sentry"
        return "chaser" if role["advance"] > 0.25 else "rover"
    if role["speed"] < 0.2:
        return "lurker"
    return "rusher" if role["speed"] > 0.8 else "skirmisher"
