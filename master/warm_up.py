"""Compiling before the clock starts."""

import numpy as np
import torch

from fortattack.arena import select_games
from fortattack.game import Game
from master.master import Callback, Master
from master.policy import NetworkPolicy


class WarmUp(Callback):
    """Calls each kernel once and changes nothing. Compiling them would eat a short `time_limit` after an install."""

    def on_start(self, master: Master) -> None:
        Game(seed=0).step(np.zeros((1, 10), np.int64))
        for team, roster in master.rosters.items():
            seen = select_games(master.arena.observe(team), slice(1))
            for player in roster.everyone:
                policy = player.policy
                policy.act(seen, policy.blank_memory(*seen["alive"].shape), np.random.default_rng(0))
                if player.learner and isinstance(policy, NetworkPolicy):
                    trained = [parameter for parameter in policy.network.parameters() if parameter.requires_grad]
                    torch.autograd.grad(policy.network(policy.to_device(seen)).logits.sum(), trained, allow_unused=True)
