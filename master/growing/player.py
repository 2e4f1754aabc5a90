"""From a trained player to one that fits a changed game, and at first plays it as it did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fortattack.envs.arena import Arena
from fortattack.envs.spaces import TeamSpace
from fortattack.utils.errors import InputError
from fortattack.utils.settings import group_of
from master.cluster import Cluster
from master.config.defaults import Values
from master.config.settings import NetworkSettings
from master.growing.calibration import make_new_options_rare, sample_play, scale_new_columns
from master.growing.labels import Label
from master.growing.weights import Carried, carry_over
from master.players.architectures import architecture_for, fit_to_game, settings_of
from master.players.fitting import MisfitError
from master.players.policy import NetworkPolicy
from models.architecture import Architecture
from models.build import architecture_of, build_network
from models.central import CentralCritic
from models.network import Network

# What a trained network can be given, as a setting's value and in words.
_GAINS = {"recurrent": (True, "memory"), "mirror": (True, "a mirror"), "critic": ("state", "a state critic")}
# The fields of an architecture that follow from the game, and those that it can gain.
_MAY_CHANGE = "groups", "agents", "opponents", "choices", "continuous", "points_at", "state_size", "signal", *_GAINS


@dataclass(frozen=True)
class Grown:
    policy: NetworkPolicy
    account: str = ""  # sentences on what was kept, if the policy is not the one that was given


def with_gains(trained: Values, given: Values) -> Values:
    """A trained network's settings, with those of the `given` ones that it can gain."""
    gains = {name: value for name, (value, _) in _GAINS.items() if name in trained and given.get(name) == value}
    if "signal" in trained:
        gains["signal"] = max(trained["signal"], given.get("signal", 0))
    return trained | gains


def grow(policy: NetworkPolicy, name: str, arena: Arena, team: str, seed: int, given: Values | None = None) -> Grown:
    """`policy` itself if it fits the team and gains nothing from the `given` settings, or else a grown copy.

    This may play some steps in `arena`. Every rank must call it, and all get the same weights.
    """
    old = architecture_of(policy.network)
    wanted = with_gains(settings_of(old), given or {})
    gained = [words for key, (_, words) in _GAINS.items() if wanted.get(key) != settings_of(old).get(key)]
    is_built_in = not (old.plugin or old.published)
    try:
        fit_to_game(policy, name, arena, team)
    except MisfitError as error:
        if not is_built_in:
            raise InputError(f"{error}. Only a built-in network can grow: start afresh, or clone it") from None
    else:
        if wanted == settings_of(old):
            return Grown(policy)
    if not is_built_in and (wanted["recurrent"], wanted["signal"]) != (old.recurrent, old.signal):
        raise InputError(f"{name} has a network of your own, which cannot gain memory or a signal: start afresh")

    grown = NetworkPolicy(build_network(_grown_architecture(old, wanted, arena, team), seed))
    grown.scale.load_state_dict(policy.scale.state_dict())
    grown.greedy, grown.trained_values = policy.greedy, policy.trained_values
    trained = policy.snapshot().network.cpu()
    actors, critics = _carry_networks(trained, grown.network, arena.spaces[team])
    if actors and not any(label.unit in ("column", "channel") for label in _kept(actors)):
        raise InputError(f"{name} sees nothing that the {team} see in this game: choose another start")
    if any([*each.new_columns(), *each.new_options()] for each in actors + critics):
        sample = sample_play(grown, arena, team, seed)
        scale_new_columns(grown.network, actors + critics, sample)
        make_new_options_rare(grown.network, actors, sample)
    state = Cluster.current().gather(grown.state_dict())[0]  # each rank has had a sample of its own
    grown = NetworkPolicy.from_state_dict(state, policy.device)
    fit_to_game(grown, name, arena, team)
    return Grown(grown, _account(actors, gained + _resized_maps(old, grown.network.architecture)))


def _grown_architecture(old: Architecture, wanted: Values, arena: Arena, team: str) -> Architecture:
    if old.mirror and team not in arena.mirrors:
        wanted = wanted | {"mirror": False}
    new = architecture_for(group_of(NetworkSettings, wanted), arena, team)
    if old.plugin:
        return old.replace(mirror=new.mirror, critic=new.critic, state_size=new.state_size)
    grown = old.replace(**{name: getattr(new, name) for name in _MAY_CHANGE})
    if grown.has_rows_of_teammates != old.has_rows_of_teammates:  # attention on those rows counts as a round
        return grown.replace(rounds=old.message_rounds + grown.has_rows_of_teammates)
    return grown


def _carry_networks(old: Network, new: Network, space: TeamSpace) -> tuple[list[Carried], list[Carried]]:
    """The actor's sets of weights, and those of a separate critic. A new critic starts with the actor's values."""
    old_actor, old_critic = (old.actor, old.critic) if isinstance(old, CentralCritic) else (old, old)
    actor, actors, critics = new.actor if isinstance(new, CentralCritic) else new, [], []
    if old_actor.architecture.plugin or new.architecture.plugin:
        actor.load_state_dict(old_actor.state_dict())
    else:
        actors = carry_over(old_actor, actor, space)
    if isinstance(new, CentralCritic) and (actors or old_critic is not old_actor):
        critics = carry_over(old_critic, new.critic, space)
    return actors, critics


def _kept(carried: Sequence[Carried]) -> set[Label]:
    return {label for each in carried for label in each.before.shown & each.after.shown}


def _resized_maps(old: Architecture, new: Architecture) -> list[str]:
    def sizes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
        found: dict[str, tuple[int, ...]] = {}
        for group in architecture.groups:
            names = {part.goes_in: part.name for part in group.parts}
            found |= {names.get(key) or key: shape[:2] for key, shape in group.shapes.items() if len(shape) == 3}
        return found

    before = sizes(old)
    return [f"the size of `{name}`" for name, size in sizes(new).items() if before.get(name, size) != size]


def _account(carried: Sequence[Carried], gained: list[str]) -> str:
    """Such as "Kept: `own` (10 columns), `action` (9 options). New: `own` (1 column), memory."."""
    lists = {
        "Kept": _in_words(_kept(carried)) if carried else ["all its weights"],
        "New": _in_words({label for each in carried for label in each.after.shown - each.before.shown}) + gained,
        "Dropped": _in_words({label for each in carried for label in each.before.shown - each.after.shown}),
    }
    return " ".join(f"{title}: {', '.join(words)}." for title, words in lists.items() if words)


def _in_words(labels: Iterable[Label]) -> list[str]:
    counts = Counter((label.unit, label.name) for label in labels)
    return [f"`{name}` ({count} {unit}{'s' * (count > 1)})" for (unit, name), count in sorted(counts.items())]
