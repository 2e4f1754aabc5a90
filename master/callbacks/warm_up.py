"""Trying every player once before training: kernels compile before the clock starts, and plug-ins' mistakes show."""

import numpy as np
import torch

from fortattack.envs.arena import Observation, select_games
from fortattack.utils.plugins import PluginError, is_plugin
from master.learner.ppo import PPO
from master.master import Callback, Master
from master.players.policy import NetworkPolicy
from master.players.roster import Player
from master.players.scripted import FunctionPolicy
from models.plugins.interface import check_finite


class WarmUp(Callback):
    """Calls each kernel once and changes nothing. Compiling them would eat a short `time_limit` after an install."""

    def on_start(self, master: Master) -> None:
        master.arena.warm_up()
        for team, roster in master.rosters.items():
            for player in roster.everyone:
                _try(master, team, player)


def try_plugins(master: Master) -> None:
    """Have each of the user's networks and scripts move, so that a mistake is refused before anything is written."""
    for team, roster in master.rosters.items():
        for player in roster.everyone:
            policy = player.policy
            name = policy.network.architecture.plugin if isinstance(policy, NetworkPolicy) else policy.script
            if is_plugin(name) or isinstance(policy, FunctionPolicy):
                _try(master, team, player)
            if name and isinstance(policy, NetworkPolicy):
                _check_steady(name, policy, select_games(master.arena.observe(team), slice(3)))


def _check_steady(name: str, policy: NetworkPolicy, obs: Observation) -> None:
    """A learner compares a move's probability now with what it was, in another batch. Only the weights may matter."""
    whole, alone = (select_games(obs, slice(games)) for games in (None, 2))
    first, again = (policy.explain(each, policy.blank_memory(*each["alive"].shape)) for each in (whole, alone))
    check_finite(torch.from_numpy(first.probs), f"the output of {name}")  # on a GPU, no forward pass has checked it
    if not np.allclose(first.probs[:2], again.probs, rtol=1e-4, atol=1e-6):
        cure = "remove dropout, noise, batch normalisation or any mixing over the first axis"
        raise PluginError(f"{name} gives a game other outputs in another batch: {cure}")


def _try(master: Master, team: str, player: Player) -> None:
    policy, obs = player.policy, select_games(master.arena.observe(team), slice(3))
    memory = policy.blank_memory(*obs["alive"].shape)
    policy.act(obs, memory, np.random.default_rng(0))
    if isinstance(player.learner, PPO) and (kernels := player.learner.route().kernels):
        kernels.warm_up(obs)
    elif player.learner and isinstance(policy, NetworkPolicy):
        trained = [parameter for parameter in policy.network.parameters() if parameter.requires_grad]
        output = policy.network(policy.to_device(obs | {"memory": memory}))
        torch.autograd.grad(output.logits.sum(), trained, allow_unused=True)
