"""Between settings, a team's spaces and a network's `Architecture`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from fortattack.envs.entities import TEAMMATES
from fortattack.envs.spaces import TeamSpace
from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from master.config.settings import NetworkSettings
from master.players.fitting import MisfitError, make_group
from master.players.policy import NetworkPolicy, Policy
from master.players.roster import Player
from models.architecture import Architecture
from models.build import architecture_of

_POOLING: dict[str, Any] = {"default": "attention", "mean": "mean", "mlp": "none"}


class Teams(Protocol):
    """All that a network's shape takes from a game. An arena has it, and so does a recording."""

    @property
    def team_sizes(self) -> dict[str, int]: ...

    @property
    def spaces(self) -> dict[str, TeamSpace]: ...

    @property
    def mirrors(self) -> Mapping[str, Any]: ...


def architecture_for(settings: NetworkSettings, game: Teams, team: str) -> Architecture:
    """The fresh network that `settings` ask for, to play `team`."""
    space, agents = game.spaces[team], game.team_sizes[team]
    if settings.network == "published":
        return Architecture(published=True, features=space.features)
    _check_settings(settings, game, team)
    plugin = settings.network if plugins.is_plugin(settings.network) else ""
    pooling = _POOLING.get(settings.network, "attention")
    architecture = Architecture(
        signal=settings.signal,
        mirror=game.mirrors[team] if settings.mirror else None,
        choices=space.actions.choices,
        continuous=space.actions.continuous,
        width=settings.width,
        heads=settings.heads,
        pooling=pooling,
        rounds=settings.rounds,
        recurrent=settings.recurrent,
        unshared=settings.unshared,
        critic=settings.critic,
        plugin=plugin,
        network_args=settings.network_args,
    )
    if not space.kinds:
        return architecture.replace(
            features=space.features,
            agents=agents,
            opponents=sum(game.team_sizes.values()) - agents,
            narrow=pooling != "none",
            value_layers=False,
        )
    return architecture.replace(
        groups=tuple(make_group(kind, attends_to_teammates=pooling != "none") for kind in space.kinds),
        normalise=settings.normalize_observations,
        state_size=space.state_size if settings.critic == "state" else 0,
        points_at="" if plugin or pooling == "none" else space.points_at,
    )


def _check_settings(settings: NetworkSettings, game: Teams, team: str) -> None:
    name, by_observer = settings.network, bool(game.spaces[team].kinds)
    if settings.signal and plugins.is_plugin(name):
        raise InputError(f"{name} is given no signal, as only the built-in networks read one: drop --signal")
    if settings.network_args and not plugins.is_plugin(name):
        raise InputError(f"--network-args is for a network of your own, and not for {name}: drop it")
    if settings.mirror and team not in game.mirrors:
        raise InputError(f"this game declares no mirror for {team}: drop --mirror, or give it a dict named mirror")
    if settings.mirror and settings.critic == "state" and by_observer:
        raise InputError("this game's state() has no mirror image: drop --mirror or --critic state")
    if name == "mlp" and settings.unshared and not by_observer:
        raise InputError("this game's mlp is always shared: drop --unshared")


def settings_of(architecture: Architecture) -> dict[str, Any]:
    """The network settings that would build it."""
    if architecture.published:
        return {"network": "published", "unshared": False}
    same_names = "width", "heads", "rounds", "recurrent", "unshared", "critic", "signal", "network_args"
    return {name: getattr(architecture, name) for name in same_names} | {
        "network": architecture.plugin or next(name for name in _POOLING if _POOLING[name] == architecture.pooling),
        "normalize_observations": architecture.normalise,
        "mirror": architecture.mirror is not None,
    }


def plugins_of(players: Iterable[Player]) -> list[str]:
    """The names of the users' own networks and scripts among these players and the teammates that they bring."""
    policies = (each.policy for player in players for each in (player, *player.teammates.values()))
    names = (architecture_of(p.network).plugin if isinstance(p, NetworkPolicy) else p.script for p in policies)
    return [name for name in names if name and plugins.is_plugin(name)]


def fit_to_game(policy: Policy, name: object, game: Teams, team: str) -> None:
    """Have a policy read this team's parts by name, and refuse a network that was built for other spaces."""
    if not isinstance(policy, NetworkPolicy):
        return
    architecture, space, agents = policy.network.architecture, game.spaces[team], game.team_sizes[team]
    if not (architecture.features or architecture.groups):  # a network that a user made by hand does not say
        return
    if architecture.features != ("" if space.kinds else space.features):
        raise InputError(f"{name} was trained on another game: name that one with --env-name, or choose another player")
    sizes = architecture.agents, architecture.opponents
    has_other_sizes = sizes != (agents, sum(game.team_sizes.values()) - agents)
    if architecture.features and has_other_sizes and not architecture.plays_any_size:
        raise MisfitError(f"{name} is an MLP, which plays only {sizes[0]} {team} against {sizes[1]}: give those sizes")
    try:
        policy.adapt(space)
    except MisfitError as error:
        raise MisfitError(f"{name} does not fit {team}: {error}") from None


def space_seen_by(policy: Policy, space: TeamSpace) -> TeamSpace:
    """`space` without its rows of teammates, if the policy's attention on them goes by slot and not by those rows."""
    if not isinstance(policy, NetworkPolicy):
        return space
    architecture = policy.network.architecture
    if not architecture.groups or architecture.has_rows_of_teammates:
        return space
    shapes = [{key: shape for key, shape in kind.shapes.items() if key != TEAMMATES} for kind in space.kinds]
    return replace(space, kinds=tuple(replace(kind, shapes=own) for kind, own in zip(space.kinds, shapes, strict=True)))
