"""Packages that only one adapter needs: importing them, and reading their complaints."""

import importlib
import io
import sys
import traceback
from typing import Any
from unittest import mock

from fortattack.utils.errors import InputError


def imported(package: str, game: str, extra: str) -> Any:
    """Standard output is for results. JaxMARL greets there, after it has replaced both streams by the original ones."""
    try:
        with mock.patch.multiple(sys, stdout=io.StringIO(), __stdout__=io.StringIO(), stderr=sys.stderr):
            return importlib.import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        cure = f'pip install {package}, or in a clone, for the tested version: pip install -e ".[{extra}]"'
        raise InputError(f"{game} needs a package that is missing: {cure}") from None


def cause_of(error: Exception) -> str:
    """Its message on one line. Many of these packages' checks are bare assertions, for which it is their source."""
    return " ".join(str(str(error) or traceback.extract_tb(error.__traceback__)[-1].line).split())
