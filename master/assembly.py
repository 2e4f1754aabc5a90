"""From settings to a Master that is ready to train. Nothing here writes to disk."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from fortattack.errors import InputError
from fortattack.fort_arena import FortArena
from fortattack.game import Game
from fortattack.rules import ATTACKERS, GUARDS, TEAMS
from master.cluster import Cluster
from master.config import Config
from master.league import League
from master.master import Master
from master.players import ensemble_players, load_policy, parse_slots, starting_player
from master.policy import NetworkPolicy
from master.ppo import PPO
from master.roster import Player, Roster
from master.settings import NetworkSettings, PlayerSettings
from models.build import build_network

_AGENT_STEPS_PER_UPDATE = {"cpu": 40_960, "cuda": 16 * 40_960}
_BYTES_PER_AGENT_STEP = 400  # of the rollout, the batches made from it, and their temporaries


@dataclass(frozen=True)
class Cast:
    """The PLAYERs of one team. `frozen` maps a name to its PLAYER, and `stand_ins` a slot."""

    learns: bool
    start: str = ""  # what the learner starts from, if it is not fresh
    frozen: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[int, str] = field(default_factory=dict)


def cast_of(settings: PlayerSettings, team: str, league: bool, fallback_run: str = "") -> Cast:
    """Read one team's flags. `fallback_run` stands in for a missing --guard-load-dir or --attacker-load-dir."""
    if settings.train_guards_only and settings.train_attackers_only:
        raise InputError("--train-guards-only and --train-attackers-only leave nobody to train: drop one")
    role, rival = team.removesuffix("s"), ATTACKERS if team == GUARDS else GUARDS
    run, ckpts = getattr(settings, f"{role}_load_dir") or fallback_run, getattr(settings, f"{role}_ckpts")
    named, pretrained = list(getattr(settings, team)), getattr(settings, f"pretrained_{role}")
    stand_ins = parse_slots(getattr(settings, f"{role}_slots"))

    if getattr(settings, f"train_{rival}_only"):
        if pretrained:
            raise InputError(f"--pretrained-{role} starts a learner, but the {team} are frozen: drop it")
        if not (named or run) or (ckpts and not run):
            raise InputError(f"the frozen {team} have no players: give --{role}-load-dir RUN or --{team} PLAYER")
        if run and (not named or ckpts or getattr(settings, f"{role}_load_dir")):
            named += ensemble_players(run, ckpts, team)
        return Cast(False, "", {player: player for player in named}, stand_ins)

    if named and not league:
        raise InputError(f"--{team} names frozen players: add --train-{rival}-only, or --league to put them in a pool")
    if pretrained and (not run or len(ckpts) > 1):
        raise InputError(f"--pretrained-{role} needs one start: give --{role}-load-dir RUN and at most one checkpoint")
    start = starting_player(run, ckpts[0] if ckpts else "", team) if pretrained else ""
    return Cast(True, start, {player: player for player in named}, stand_ins)


def implied_settings(starts: list[NetworkPolicy], given: dict[str, Any], any_fresh: bool) -> dict[str, Any]:
    """The network settings that loaded starts imply. Those `given` may differ only for a fresh team."""
    if not starts:
        return {}
    # A published network comes first, because it needs the paper's learner.
    shape = dict(max((start.network.architecture for start in starts), key=lambda shape: shape["kind"] == "published"))
    kind, _ = shape.pop("kind"), shape.pop("agents", None)
    implied = {"network": "published" if kind == "published" else "default", "unshared": kind == "unshared", **shape}
    for name, value in implied.items():
        if given.get(name, value) != value and not any_fresh:
            raise InputError(f"--{name} cannot change a trained network, which has {value}: drop it")
    if given.get("network") == "published":  # for the fresh team, and it has no shape to set
        return {}
    return {name: value for name, value in implied.items() if name not in given}


def load_start(cast: Cast, team: str, device: torch.device) -> NetworkPolicy:
    policy = load_policy(cast.start, team, device=device)
    if not isinstance(policy, NetworkPolicy):
        raise InputError(f"{cast.start} is a script, so the {team} cannot start from it: name a checkpoint")
    return policy


def suitable_num_games(config: Config, device: torch.device) -> int:
    """Enough to fill a batch of the usual number of agents, so that memory does not grow with the teams."""
    agents = max(config.game.num_guards + config.game.num_attackers, 10)
    batch = _AGENT_STEPS_PER_UPDATE[device.type] * (2 if config.league.league else 1)  # a league has more to share it
    return max(1, batch // (agents * config.run.num_steps))


def assemble(config: Config, casts: dict[str, Cast], starts: dict[str, NetworkPolicy], device: torch.device) -> Master:
    """A learning team with no entry in `starts` gets a fresh network."""
    run, sizes = config.run, {GUARDS: config.game.num_guards, ATTACKERS: config.game.num_attackers}
    _check_memory(run.num_games * run.num_steps * sum(sizes.values()))
    game_seed, master_seed, league_seed, *team_seeds = np.random.SeedSequence(run.seed).generate_state(5).tolist()

    def recruit(policy: NetworkPolicy, seed: int) -> PPO:
        return PPO(policy, config.ppo, seed)

    def roster(team: str, seed: int) -> Roster:
        def frozen(name: str, player: str) -> Player:
            return Player(name, load_policy(player, team, device=device, rules=config.rules))

        cast = casts[team]
        players = [frozen(name, player) for name, player in cast.frozen.items()]
        if cast.learns:
            if set(cast.stand_ins) >= set(range(sizes[team])):
                raise InputError(f"stand-ins fill every slot of the {team}, which leaves none to train")
            policy = starts.get(team) or _fresh_policy(config.network, sizes[team], seed, device)
            if config.ppo.team_reward and policy.network.architecture["kind"] == "published":
                raise InputError("the published network has no critic for the team's win: give --team-reward 0")
            players.insert(0, Player("learner", policy, recruit(policy, seed)))
        return Roster(players, {slot: frozen(player, player) for slot, player in cast.stand_ins.items()})

    rosters = {team: roster(team, seed) for team, seed in zip(TEAMS, team_seeds, strict=True)}
    league = League(rosters, config.league, recruit, league_seed) if config.league.league else None
    rng = np.random.default_rng([game_seed, Cluster.current().rank])
    game = Game(run.num_games, sizes[GUARDS], sizes[ATTACKERS], config.game.num_env_steps, rng, config.rules)
    return Master(FortArena(game), rosters, run.num_steps, league, master_seed)


def _fresh_policy(settings: NetworkSettings, agents: int, seed: int, device: torch.device) -> NetworkPolicy:
    shape = {"width": settings.width, "heads": settings.heads, "rounds": settings.rounds}
    if settings.network == "published":
        return NetworkPolicy(build_network({"kind": "published"}, seed), device)
    kind = {"kind": "unshared", "agents": agents} if settings.unshared else {"kind": "team"}
    return NetworkPolicy(build_network(kind | shape, seed), device)


def _check_memory(agent_steps: int) -> None:
    if hasattr(os, "sysconf"):
        needed, present = agent_steps * _BYTES_PER_AGENT_STEP, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if needed > present:
            sizes = f"about {needed / 1e9:,.0f} GB of this machine's {present / 1e9:,.0f} GB"
            raise InputError(f"a rollout would need {sizes}: lower --num-games or --num-steps")
