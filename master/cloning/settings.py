"""The settings of cloning, beside those of the network."""

from typing import Annotated, Literal

from msgspec import Meta

from fortattack.utils.settings import Settings, declared
from master.config.settings import NetworkSettings


class CloneSettings(Settings, frozen=True, kw_only=True):
    """How long to fit, and how."""

    epochs: Annotated[int, Meta(ge=1, description="passes over the episodes")] = 20
    time_limit: Annotated[float, Meta(ge=0, description="seconds to fit for, in place of epochs (0: off)")] = 0.0
    lr: Annotated[float, Meta(gt=0, description="Adam's learning rate at the start; it falls to zero")] = 1e-2
    batch_size: Annotated[int, Meta(ge=1, description="steps of the whole team in a minibatch")] = 256
    sequence_length: Annotated[
        int, Meta(ge=1, description="with memory: steps that a gradient reaches back; longer episodes are cut")
    ] = 32
    held_out_share: Annotated[float, Meta(gt=0, lt=1, description="share of the episodes that are only scored")] = 0.1
    gamma: Annotated[float, Meta(ge=0, le=1, description="the discount of the critic's returns; match PPO's")] = 0.99
    value_loss_coef: Annotated[float, Meta(ge=0, description="weight of the critic's loss")] = 0.5
    seed: Annotated[int, Meta(ge=0, lt=2**62, description="of the weights, the held-out episodes and the order")] = 0
    device: Annotated[Literal["auto", "cpu", "cuda"], Meta(description="where the network runs")] = "auto"
    threads: Annotated[int, Meta(ge=0, le=1024, description="CPU threads (0: the cores that are allowed)")] = 0


# A clone copies what was done, so it has no coins to toss.
OF_THE_NETWORK = [setting for setting in declared(NetworkSettings) if setting.name not in ("mirror", "signal")]
