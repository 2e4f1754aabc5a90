"""The trained policies that a run's learners start from: those that it resumes, and each team's `start`."""

import itertools

from fortattack.envs.arena import Arena
from fortattack.utils.errors import InputError
from fortattack.utils.settings import names_of
from fortattack.utils.sources import is_same
from master.config.config import Config
from master.config.defaults import Values, is_frozen
from master.config.resolve import merge_settings
from master.config.settings import NetworkSettings
from master.growing.player import grow, with_gains
from master.players.architectures import settings_of
from master.players.policy import NetworkPolicy
from master.players.symmetry import have_same_weights
from master.runs.checkpoint import restore_policy
from master.runs.loading import load_player
from master.runs.resume import Resumption
from models.build import architecture_of


class Starts:
    """`networks` has, by team, the settings of its network with what that gains. Defaults depend on them."""

    def __init__(self, given: Values, source: Resumption | None) -> None:
        self._given, self._source = given, source
        tables = merge_settings(source.stored.settings if source else {}, given).get("teams", {})
        self.networks: dict[str, Values] = {}
        for team in dict.fromkeys([*(source.checkpoint.policies if source else ()), *tables]):
            if policy := self._load(team, tables.get(team, {})):
                gains = {} if self._is_resumed(team) else given | self._table(team)
                self.networks[team] = with_gains(settings_of(architecture_of(policy.network)), gains)

    def implied_settings(self) -> Values:
        """What the run's network settings take from them, so that a fresh team beside them is built alike."""
        return {} if self._given.get("network") == "published" else self._shared()  # which has no shape to set

    def check_kept(self, any_fresh: bool) -> None:
        """A setting of the whole run may differ from a trained network's only where it has a fresh one to build."""
        for team, own in self.networks.items():
            _check_keeps_network(own, self._table(team))
        if not any_fresh:
            _check_keeps_network(self._shared(), self._given)

    def fit(self, config: Config, arena: Arena) -> tuple[dict[str, NetworkPolicy], list[str]]:
        """The policies by team, grown where they must be; and a note on what each of those kept."""
        found = {team: self._load(team, config.teams.get(team, {})) for team in arena.team_sizes}
        starts, notes = {team: policy for team, policy in found.items() if policy}, []
        if config.run.symmetric:
            _check_one_start(starts)
            starts = dict(itertools.islice(starts.items(), 1))
        for team in (team for team in starts if not self._is_resumed(team)):
            # A network that plays for several teams is built for the largest.
            side = max(arena.team_sizes, key=arena.team_sizes.__getitem__) if config.run.symmetric else team
            name = config.table(team).start
            grown = grow(starts[team], name, arena, side, config.run.seed, self.networks.get(team))
            starts[team] = grown.policy
            if grown.account:
                notes.append(f"Team {team} starts from {name}, grown to fit. {grown.account}")
        return starts, notes

    def _shared(self) -> Values:
        sets_its_own = {team for team in self.networks if self._table(team).keys() & names_of(NetworkSettings)}
        shared = [own for team, own in self.networks.items() if team not in sets_its_own]
        published = [own for own in shared if own["network"] == "published"]  # these need the paper's learner
        return (published or shared or [{}])[0]

    def _load(self, team: str, table: Values) -> NetworkPolicy | None:
        """As it was trained, whether or not it fits the game."""
        if is_frozen(table):
            return None
        if self._source and self._is_resumed(team):
            return restore_policy(self._source.checkpoint, team, self._source.path)
        if not (name := table.get("start")):
            return None
        policy = None if name.startswith("bot:") else load_player(name, team).policy
        if not isinstance(policy, NetworkPolicy):
            raise InputError(f"{name} is a script, so the {team} cannot start from it: name a checkpoint")
        return policy

    def _is_resumed(self, team: str) -> bool:
        return bool(self._source and self._source.checkpoint.policy_of(team))

    def _table(self, team: str) -> Values:
        return self._given.get("teams", {}).get(team, {})


def _check_keeps_network(trained: Values, given: Values) -> None:
    """Refuse settings that contradict a `trained` network's."""
    for name in trained.keys() & given.keys():
        if not (is_same(given[name], trained[name]) if name == "network" else given[name] == trained[name]):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} cannot change a trained network, which has {trained[name]}: drop it")


def _check_one_start(starts: dict[str, NetworkPolicy]) -> None:
    for first, other in itertools.pairwise(starts):
        if not have_same_weights(starts[first], starts[other]):
            cure = "give a new run a start for only one of them"
            raise InputError(f"--symmetric has one network, but {first} and {other} start from different ones: {cure}")
