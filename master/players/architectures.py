"""Between settings, a team's spaces and a network's architecture."""

from typing import Any, Protocol

from fortattack.envs.spaces import Actions, TeamSpace
from fortattack.utils.errors import InputError
from master.config.settings import NetworkSettings
from master.players.policy import NetworkPolicy, Policy

Architecture = dict[str, Any]
_POOLING = {"default": "attention", "mean": "mean", "mlp": "none"}


class Teams(Protocol):
    """All that a network's shape takes from a game. An arena has it, and so does a recording."""

    @property
    def team_sizes(self) -> dict[str, int]: ...

    @property
    def spaces(self) -> dict[str, TeamSpace]: ...


def architecture_for(settings: NetworkSettings, game: Teams, team: str) -> Architecture:
    if settings.network == "published":
        return {"kind": "published"}
    space, agents = game.spaces[team], game.team_sizes[team]
    shape = {name: getattr(settings, name) for name in ("width", "rounds", "recurrent", "critic")}
    attention = {"heads": settings.heads, "pooling": _POOLING[settings.network]}
    if space.kinds:
        options = {"unshared": settings.unshared, "normalise": settings.normalize_observations}
        state = {"state_size": space.state_size} if settings.critic == "state" else {}
        return {"kind": "general", **_described(space), **shape, **attention, **options, **state}
    if settings.network == "mlp":
        return {"kind": "flat", "agents": agents, "opponents": sum(game.team_sizes.values()) - agents, **shape}
    return ({"kind": "unshared", "agents": agents} if settings.unshared else {"kind": "team"}) | shape | attention


def settings_of(architecture: Architecture) -> dict[str, Any]:
    """The network settings that would build it."""
    kind = architecture["kind"]
    if kind == "published":
        return {"network": "published", "unshared": False}
    return {
        "network": {pooling: name for name, pooling in _POOLING.items()}[architecture.get("pooling", "none")],
        "unshared": kind == "unshared" or architecture.get("unshared", False),
        "critic": architecture.get("critic", "own"),
        "normalize_observations": architecture.get("normalise", False),
        **{name: architecture[name] for name in ("width", "heads", "rounds", "recurrent") if name in architecture},
    }


def check_fits(policy: Policy, name: object, game: Teams, team: str) -> None:
    """Refuse a network that was built for other spaces than the team has in this game."""
    if not isinstance(policy, NetworkPolicy):
        return
    architecture, space, agents = policy.network.architecture, game.spaces[team], game.team_sizes[team]
    if (architecture["kind"] == "general") != bool(space.kinds):
        raise InputError(f"{name} was trained on another game: name that one with --env-name, or choose another player")
    if architecture["kind"] == "flat":
        sizes = architecture["agents"], architecture["opponents"]
        if sizes != (agents, sum(game.team_sizes.values()) - agents):
            raise InputError(
                f"{name} is an MLP, which plays only {sizes[0]} {team} against {sizes[1]}: give those sizes"
            )
    if space.kinds:
        wanted = _described(space)
        if len(space.kinds) == 1 and not architecture["unshared"]:  # one set of weights plays any number
            wanted["groups"][0]["agents"] = architecture["groups"][0]["agents"]
        has = {key: architecture[key] for key in wanted}
        if has != wanted or (architecture["state_size"] not in (0, space.state_size) and space.state_size):
            raise InputError(f"{name} does not fit {team}: it has {_in_words(has)}, but they have {_in_words(wanted)}")


def _described(space: TeamSpace) -> Architecture:
    groups = [
        {"agents": len(kind.agents), "shapes": {name: list(shape) for name, shape in kind.shapes.items()}}
        for kind in space.kinds
    ]
    return {"groups": groups, "choices": list(space.actions.choices), "continuous": space.actions.continuous}


def _in_words(described: Architecture) -> str:
    views = " and ".join(f"{group['agents']} seeing {group['shapes']}" for group in described["groups"])
    return f"{views}, with {Actions(tuple(described['choices']), described['continuous'])}"
