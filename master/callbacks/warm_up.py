"""Compiling before the clock starts."""

import numpy as np
import torch

from fortattack.envs.arena import select_games
from master.master import Callback, Master
from master.players.policy import NetworkPolicy


class WarmUp(Callback):
    """Calls each kernel once and changes nothing. Compiling them would eat a short `time_limit` after an install."""

    def on_start(self, master: Master) -> None:
        getattr(master.arena, "warm_up", lambda: None)()
        for team, roster in master.rosters.items():
            seen = select_games(master.arena.observe(team), slice(1))
            for player in roster.everyone:
                policy = player.policy
                memory = policy.blank_memory(*seen["alive"].shape)
                policy.act(seen, memory, np.random.default_rng(0))
                if player.learner and isinstance(policy, NetworkPolicy):
                    trained = [parameter for parameter in policy.network.parameters() if parameter.requires_grad]
                    output = policy.network(policy.to_device(seen | {"memory": memory}))
                    torch.autograd.grad(output.logits.sum(), trained, allow_unused=True)
