"""Which built-in algorithm a learner counts as."""

from fortattack.utils import plugins
from fortattack.utils.sources import is_plugin


def base_algorithm(algo: str) -> str:
    """The built-in algorithm that a user's learner derives from, or else PPO. It has that one's defaults, so that the
    two are compared on equal terms. This imports nothing.
    """
    if not is_plugin(algo):
        return algo
    base = getattr(plugins.find(algo), "algo", "") if plugins.is_here(algo) else ""
    return base if isinstance(base, str) and base in ("a2c", "dqn", "vdn", "qmix", "sac") else "ppo"


def is_like_ppo(algo: str) -> bool:
    return base_algorithm(algo) == "ppo"
