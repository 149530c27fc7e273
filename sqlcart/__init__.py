"""Exact CART decision trees, trained inside the SQL database that holds the data."""

lazy from importlib import import_module, metadata
lazy from typing import Any

from sqlcart.errors import SqlcartError
lazy from sqlcart.api import drop, fit, load, models
lazy from sqlcart.evaluation import Evaluation
lazy from sqlcart.model import Model

__all__ = ["Evaluation", "Model", "SqlcartError", "drop", "fit", "load", "models"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return metadata.version("sqlcart")
    if name == "sklearn":  # not a lazy import, which would fail `help(sqlcart)` without scikit-learn
        return import_module("sqlcart.sklearn")
    raise AttributeError(f"module 'sqlcart' has no attribute {name!r}")
