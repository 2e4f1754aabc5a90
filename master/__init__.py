"""Training: the Master, its learners and matchmakers, players, checkpoints and runs."""

from importlib.util import find_spec
from pathlib import Path

import lazy_loader

# The exports are listed in __init__.pyi, and load on first use, so that `--help` imports neither torch nor Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_models = getattr(find_spec("models"), "origin", None)
if _models and Path(_models).resolve().parents[1] != Path(__file__).resolve().parents[1]:
    raise ImportError(f"{_models} hides FortAttack's own `models` package: rename it, or run from another folder")
