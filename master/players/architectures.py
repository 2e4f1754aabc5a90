"""Between settings, a team's spaces and a network's architecture."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

import msgspec

from fortattack.envs.entities import OPPONENTS, TEAMMATES
from fortattack.envs.spaces import Actions, TeamSpace
from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from master.config.settings import NetworkSettings
from master.players.policy import NetworkPolicy, Policy
from master.players.roster import Player
from models.build import architecture_of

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
    if settings.signal and plugins.is_plugin(settings.network):
        raise InputError(
            f"{settings.network} is given no signal, as only the built-in networks read one: drop --signal"
        )
    if settings.mirror and team not in game.mirrors:
        raise InputError(f"this game declares no mirror for {team}: drop --mirror, or give it a dict named mirror")
    if settings.mirror and settings.critic == "state" and game.spaces[team].kinds:
        raise InputError("this game's state() has no mirror image: drop --mirror or --critic state")
    mirror = {"mirror": msgspec.to_builtins(game.mirrors[team])} if settings.mirror else {}  # type: ignore[attr-defined]
    return _layers(settings, game, team) | mirror | ({"signal": settings.signal} if settings.signal else {})


def _layers(settings: NetworkSettings, game: Teams, team: str) -> Architecture:
    space, agents = game.spaces[team], game.team_sizes[team]
    shape = _described(space) | {name: getattr(settings, name) for name in ("width", "rounds", "recurrent", "critic")}
    attention = {"heads": settings.heads, "pooling": _POOLING.get(settings.network, "attention")}
    opponents = sum(game.team_sizes.values()) - agents
    if plugins.is_plugin(settings.network):
        shape |= {"plugin": settings.network, "network_args": settings.network_args, "sizes": [agents, opponents]}
    elif settings.network_args:
        raise InputError(f"--network-args is for a network of your own, and not for {settings.network}: drop it")
    if space.kinds:
        options = {"unshared": settings.unshared, "normalise": settings.normalize_observations}
        state = {"state_size": space.state_size} if settings.critic == "state" else {}
        points = {"points_at": space.points_at} if space.points_at and settings.network in ("default", "mean") else {}
        return {"kind": "general", **shape, **attention, **options, **state, **points}
    if settings.network == "mlp" and settings.unshared:
        raise InputError("this game's mlp is always shared: drop --unshared")
    if settings.network == "mlp":
        return {"kind": "flat", "agents": agents, "opponents": opponents, **shape}
    return ({"kind": "unshared", "agents": agents} if settings.unshared else {"kind": "team"}) | shape | attention


def settings_of(architecture: Architecture) -> dict[str, Any]:
    """The network settings that would build it."""
    kind, named = architecture["kind"], {pooling: name for name, pooling in _POOLING.items()}
    if kind == "published":
        return {"network": "published", "unshared": False}
    return {
        "network": architecture.get("plugin") or named[architecture.get("pooling", "none")],
        "network_args": architecture.get("network_args", {}),
        "unshared": kind == "unshared" or architecture.get("unshared", False),
        "critic": architecture.get("critic", "own"),
        "normalize_observations": architecture.get("normalise", False),
        "mirror": "mirror" in architecture,
        "signal": architecture.get("signal", 0),
        **{name: architecture[name] for name in ("width", "heads", "rounds", "recurrent") if name in architecture},
    }


def plugins_of(players: Iterable[Player]) -> list[str]:
    """The names of the users' own networks and scripts among these players and the teammates that they bring."""
    policies = (each.policy for player in players for each in (player, *player.teammates.values()))
    names = (architecture_of(p.network).get("plugin") if isinstance(p, NetworkPolicy) else p.script for p in policies)
    return [name for name in names if name and plugins.is_plugin(name)]


def check_fits(policy: Policy, name: object, game: Teams, team: str) -> None:
    """Refuse a network that was built for other spaces than the team has in this game."""
    if not isinstance(policy, NetworkPolicy) or policy.network.architecture["kind"] == "plugin":  # which says nothing
        return
    architecture, space, agents = policy.network.architecture, game.spaces[team], game.team_sizes[team]
    is_by_observer = architecture["kind"] == "general"
    if is_by_observer != bool(space.kinds) or architecture.get("features", TeamSpace.features) != space.features:
        raise InputError(f"{name} was trained on another game: name that one with --env-name, or choose another player")
    if architecture["kind"] == "flat":
        sizes = architecture["agents"], architecture["opponents"]
        if sizes != (agents, sum(game.team_sizes.values()) - agents):
            raise InputError(
                f"{name} is an MLP, which plays only {sizes[0]} {team} against {sizes[1]}: give those sizes"
            )
    if is_by_observer and not _reads(architecture, space):
        has, wanted = _in_words(architecture), _in_words(_described(space))
        raise InputError(f"{name} does not fit {team}: it has {has}, but they have {wanted}")


def space_seen_by(policy: Policy, space: TeamSpace) -> TeamSpace:
    """`space` without its rows of teammates, if the policy's attention on them goes by slot and not by those rows."""
    network = getattr(policy, "network", None)
    if not getattr(getattr(network, "actor", network), "rows_are_slots", False):
        return space
    return replace(space, kinds=tuple(replace(kind, teammates=()) for kind in space.kinds))


def _reads(architecture: Architecture, space: TeamSpace) -> bool:
    """Attention takes any number of rows, and one shared kind of agent plays a team of any size."""
    wanted, groups = _described(space), architecture["groups"]
    any_size = len(groups) == 1 and not architecture["unshared"]

    def essence(group: Architecture, trained: Architecture) -> tuple:
        shapes = dict(group["shapes"])
        if OPPONENTS in shapes and architecture["pooling"] != "none":
            shapes[OPPONENTS] = shapes[OPPONENTS][1:]
        if span := trained.get(TEAMMATES):
            first, rows, size = group.get(TEAMMATES) or (span[0], 0, span[2])  # a team of one has none
            shapes |= {"vector": [shapes.get("vector", [0])[0] - rows * size], TEAMMATES: [first, size]}
        return shapes, any_size or group["agents"]

    def actions(described: Architecture) -> tuple:
        """Those that point at rows may be any number, unless a mirror lists the image of each."""
        if not (side := architecture.get("points_at")):
            return described["choices"], described["continuous"]
        (group,), (options,) = described["groups"], described["choices"]
        rows = group["shapes"][OPPONENTS][0] if side == OPPONENTS else group[TEAMMATES][1]
        return options - rows, "mirror" in architecture and rows

    return (
        len(groups) == len(wanted["groups"])
        and all(essence(own, own) == essence(other, own) for own, other in zip(groups, wanted["groups"], strict=True))
        and architecture.get("points_at") in (None, space.points_at)
        and actions(architecture) == actions(wanted)
        and (architecture.get("state_size", 0) in (0, space.state_size) or not space.state_size)
    )


def _described(space: TeamSpace) -> Architecture:
    actions = {"choices": list(space.actions.choices), "continuous": space.actions.continuous}
    groups = [
        {"agents": len(kind.agents), "shapes": {name: list(shape) for name, shape in kind.shapes.items()}}
        | {TEAMMATES: list(kind.teammates)}
        for kind in space.kinds
    ]
    return actions | ({"groups": groups} if groups else {"features": space.features})


def _in_words(described: Architecture) -> str:
    views = " and ".join(f"{group['agents']} seeing {group['shapes']}" for group in described["groups"])
    return f"{views}, with {Actions(tuple(described['choices']), described['continuous'])}"
