"""FortAttack's other networks, as `--network mlp` and `--unshared` build them."""

from models.architecture import Architecture
from models.build import build_network


def mlp(agents, opponents, **options):
    sizes = {"agents": agents, "opponents": opponents, "rounds": 1, "value_layers": False}
    return build_network(Architecture(features="fortattack", pooling="none", **sizes | options), seed=0)


def unshared(agents, **options):
    sizes = {"agents": agents, "rounds": 1, "narrow": True, "value_layers": False}
    return build_network(Architecture(features="fortattack", unshared=True, **sizes | options), seed=0)
