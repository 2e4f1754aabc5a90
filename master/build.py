"""From settings to a Master that is ready to train. Nothing here writes to disk."""

import functools
import itertools
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import asdict, replace

from fortattack.envs.arena import Arena, Venue
from fortattack.envs.entities import TEAMMATES
from fortattack.utils import plugins
from fortattack.utils.errors import InputError
from fortattack.utils.limits import allowed_memory
from fortattack.utils.settings import check_count
from fortattack.utils.sources import is_plugin
from master.cluster import Cluster
from master.config.algorithms import base_algorithm
from master.config.config import Config, facts_by_name
from master.config.defaults import GameFacts, Values
from master.config.facts import Kind, Sample
from master.config.files import is_full_record
from master.config.games import Factory
from master.config.recipe import is_frozen
from master.config.resolve import Stored, resolve, resolve_values
from master.config.settings import LeagueSettings, TeamSettings
from master.config.stages import venue_for
from master.league import exploiters
from master.league.league import League
from master.league.matchmaker import Matchmaker
from master.league.plugin import Drawing, is_matchmaker
from master.learner.base import Learner
from master.learner.needs import state_size
from master.learner.plugin import make_learner, needs_state
from master.master import Master
from master.players.architectures import architecture_for, fit_to_game
from master.players.policy import NetworkPolicy
from master.players.roster import Player, Roster
from master.players.scripted import scripts_of, strategies_of
from master.players.symmetry import asymmetry
from master.rollout import sampling
from master.rollout.shaping import ShapedArena
from master.runs.folder import Run
from master.runs.loading import load_player, load_players, parse_slots, stored_players
from models.build import build_network, count_weights

_MOST_WORKER_GAMES = 4096
_COPIES_IN_TRAINING = 12  # of a network: with its gradient, Adam's moments and a checkpoint's, for two teams
_BYTES_PER_MOVE = 400  # of a rollout, the batches made from it, and their temporaries


def open_game(
    given: Values, stored: Stored | None, factory: Factory = None, update: int = 0, state: bool = False, stage: int = 0
) -> tuple[Config, Venue, Arena]:
    """Resolve a run's settings with what its game shows, and open the games that it trains in.

    A new run of an outside game samples it first. Games that cannot be resumed are seeded by `update` too, so as not
    to repeat episodes. `state` asks for the global state even where no setting does. A run with stages
    opens the one of this index.
    """
    unopened = facts_by_name((stored.settings if stored else {}) | given)
    values = resolve_values(given, stored, unopened)  # what is played never depends on what the game shows
    venue, seed = venue_for(values, stage, factory), [_seeds(values["seed"], 0)[0], Cluster.current().rank]
    samples = unopened.kind != "fortattack" and not (stored and is_full_record(stored.settings))
    for table in (values, *values["teams"].values()):
        state |= table.get("critic") == "state" or needs_state(table.get("algo", ""))

    if not venue.in_process:  # workers are slow to start, so the training's own games are the sample
        num_games = check_count("num_games of an outside game", values["num_games"], most=_MOST_WORKER_GAMES)
        with ExitStack() as on_error:
            arena = on_error.enter_context(closing(venue.open(num_games, [*seed, update], state=state)))
            config = resolve(given, stored, _facts_of(arena, values, unopened.kind, samples))
            if samples:
                arena.reseed([*seed, update])
            on_error.pop_all()
        return config, venue, arena

    with closing(venue.open(sampling.GAMES if samples else 1)) as scratch:
        facts, resumes = _facts_of(scratch, values, unopened.kind, samples), bool(scratch.state_dict())
    config = resolve(given, stored, facts)
    moves = config.run.num_games * config.run.num_steps * facts.agents
    _check_memory(moves * _BYTES_PER_MOVE, "--num-games or --num-steps")
    state |= config.network.critic == "state"  # which the sample may have called for
    return config, venue, venue.open(config.run.num_games, seed if resumes else [*seed, update], state=state)


def _facts_of(arena: Arena, values: Values, kind: Kind, samples: bool) -> GameFacts:
    teammate_rows = all(TEAMMATES in space.shapes for space in arena.spaces.values())
    scripts = sum(len(strategies_of(arena, team)) for team in arena.team_sizes)
    sample = Cluster.current().gather(_sample(arena, values))[0] if samples else None  # all ranks must agree
    state = arena.measure_state() if samples else 0
    return GameFacts(kind, sum(arena.team_sizes.values()), teammate_rows, scripts, state, sample)


def _sample(arena: Arena, values: Values) -> Sample:
    """Random play as training will have it: with the user's rewards, and against the game's own frozen scripts."""
    rewards, scripts = {}, {}
    for team in arena.team_sizes:
        table = values | values["teams"].get(team, {})
        if table["reward"] and not is_frozen(table):
            rewards[team] = table["reward"]
        offered = scripts_of(arena, team)
        if names := [name for name in table.get("players", ()) if name in offered]:
            scripts[team] = offered[names[0]]
    return sampling.sample_game(ShapedArena(arena, rewards) if rewards else arena, scripts)


@dataclass
class LearnerMaker:
    """Makes a team's learner for a policy. Its `arena` is the one in play, which changes from stage to stage."""

    config: Config
    arena: Arena

    def __call__(
        self, team: str, policy: NetworkPolicy, seed: int, exploiter: exploiters.Kind | None = None
    ) -> Learner:
        settings, sizes = self.config.for_team(team).learner, self.arena.team_sizes
        if exploiter:
            settings = exploiter.settings(settings)
        if settings.pays_win and policy.network.architecture.published:
            raise InputError("the published network has no critic for the team's win: give --team-reward 0")
        policy.agents = max(sizes.values()) if self.config.run.symmetric else sizes[team]
        policy.state_size = state_size(self.arena, team)
        return make_learner(policy, settings, seed)


def build_master(
    new_learner: LearnerMaker,
    tables: dict[str, TeamSettings],
    starts: dict[str, NetworkPolicy],
    device: torch.device,
    copies: dict[str, Run],
) -> Master:
    """Fill each team's roster from its table, and put the rosters, the rewards and a matchmaker into a Master.

    A learning team with no entry in `starts` gets a fresh network. `copies` has, by team, a run that kept its players.
    """
    config, arena = new_learner.config, new_learner.arena
    if all(table.players for table in tables.values()):
        raise InputError("every team is frozen, which leaves nobody to train: to watch them play, use fortattack match")
    _check_storage(config, arena)
    if config.run.symmetric:
        _check_symmetric(config, arena, tables)
        pool = tuple(name for table in tables.values() for name in table.pool)
        tables = {team: replace(table, pool=pool) for team, table in tables.items()}
    _, master_seed, league_seed, *team_seeds = _seeds(config.run.seed, len(tables))

    @functools.cache
    def learner(team: str) -> Player:
        seed = team_seeds[list(tables).index(team)]
        start = next(iter(starts.values()), None) if config.run.symmetric else starts.get(team)
        policy = start or _fresh_policy(config, arena, team, seed, device)
        return Player("learner", policy, new_learner(team, policy, seed))

    def roster(team: str) -> Roster:
        table, kept = tables[team], stored_players(copies[team], team) if team in copies else {}

        def frozen(name: str) -> Player:
            return Player(name, load_player(kept.get(name, name), team, arena, device=device).policy)

        def all_frozen(name: str) -> list[Player]:
            found = load_players(kept.get(name, name), team, arena, device=device)
            return [Player(name if len(found) == 1 else each.name, each.policy) for each in found]

        named = {each.name: each for name in table.players or table.pool for each in all_frozen(name)}
        players, slots = list(named.values()), parse_slots(table.slots)
        if not table.players:
            if set(slots) >= set(range(arena.team_sizes[team])):
                raise InputError(f"stand-ins fill every slot of the {team}, which leaves none to train")
            # A shared network is built for the largest team, as a team of one has no rows of teammates.
            players.insert(0, learner(max(tables, key=arena.team_sizes.__getitem__) if config.run.symmetric else team))
            name = "the one network of --symmetric" if config.run.symmetric else "the checkpoint"
            fit_to_game(players[0].policy, name, arena, team)
        return Roster(players, {slot: frozen(name) for slot, name in slots.items()}).seated(arena, team)

    rosters = {team: roster(team) for team in tables}
    matchmaker = _matchmaker(config.league, lambda settings: League(rosters, settings, new_learner, league_seed))
    shaped = shape_rewards(config, arena, [team for team, table in tables.items() if not table.players])
    return Master(shaped, rosters, config.run.num_steps, matchmaker, master_seed)


def shape_rewards(config: Config, arena: Arena, learning: Iterable[str]) -> Arena:
    """`arena`, with the user's own rewards for those of the `learning` teams that have any."""
    rewards = {team: name for team in learning if (name := config.for_team(team).learner.reward)}
    return ShapedArena(arena, rewards) if rewards else arena


def _check_symmetric(config: Config, arena: Arena, tables: dict[str, TeamSettings]) -> None:
    if difference := asymmetry(arena):
        raise InputError(f"--symmetric needs teams that are alike, but {difference}: drop it")
    if frozen := [team for team, table in tables.items() if table.players]:
        raise InputError(
            f"--symmetric trains every team, but {frozen[0]} is frozen: put its players in a league's pool"
        )
    own = {team: asdict(config.for_team(team).network) | asdict(config.for_team(team).learner) for team in tables}
    for first, other in itertools.pairwise(tables):
        if unequal := [name for name, value in own[first].items() if value != own[other][name]]:
            cure = "set it for the whole run"
            raise InputError(f"--symmetric has one learner, but {first} and {other} differ in {unequal[0]}: {cure}")
        if own[first]["mirror"] and _differ_in_mirror(arena, first, other):
            raise InputError(f"--symmetric has one network, but {first} and {other} differ in their mirror: give one")


def _differ_in_mirror(arena: Arena, *teams: str) -> bool:
    """The signs of teammates are left out, as a team of one has none."""
    mirrors = (arena.mirrors.get(team) for team in teams)
    first, other = (mirror and (mirror.actions, mirror.signs) for mirror in mirrors)
    return first != other


def _matchmaker(settings: LeagueSettings, league: Callable[[LeagueSettings], League]) -> Matchmaker:
    name = settings.matchmaker
    if is_plugin(name) and is_matchmaker(plugins.load(name)):
        return Drawing(name, league(replace(settings, matchmaker="uniform")) if settings.league else Matchmaker())
    if is_plugin(name) and not settings.league:
        raise InputError(f"{name} is no Matchmaker, so it can only weigh a league's pools: add --league")
    return league(settings) if settings.league else Matchmaker()


def _seeds(seed: int, teams: int) -> list[int]:
    """For the games, the Master, the league, and each team."""
    return np.random.SeedSequence(seed).generate_state(3 + teams).tolist()


def _check_storage(config: Config, arena: Arena) -> None:
    for team in arena.team_sizes:
        step, learner = sum(array.nbytes for array in arena.observe(team).values()), config.for_team(team).learner
        _check_memory(4 * step * config.run.num_steps, "--num-games or --num-steps")
        if base_algorithm(learner.algo) in ("dqn", "sac"):
            _check_memory(3 * step // arena.num_games * learner.replay_size, "--replay-size")


def _fresh_policy(config: Config, arena: Arena, team: str, seed: int, device: torch.device) -> NetworkPolicy:
    architecture = architecture_for(config.for_team(team).network, arena, team)
    copies = _COPIES_IN_TRAINING
    if config.league.league:  # exploiters train too, and the pool holds snapshots
        copies += _COPIES_IN_TRAINING * len(config.league.exploiters) + config.league.pool_size
    _check_memory(4 * copies * count_weights(architecture), "--width, --heads or --rounds")
    policy = NetworkPolicy(build_network(architecture, seed), device)
    policy.adapt(arena.spaces[team])  # before a learner copies its network
    return policy


def _check_memory(needed: int, flags: str) -> None:
    if (allowed := allowed_memory()) and needed > allowed:
        sizes = f"about {needed / 1e9:,.1f} GB, and this process may use {allowed / 1e9:,.1f} GB"
        raise InputError(f"training would need {sizes}: lower {flags}")
