"""Likelihood trees: model-based recursive partitioning by likelihood-ratio tests."""

import importlib
from typing import TYPE_CHECKING, Any

from liketree.errors import DataNotice, InputError, OutcomeError, PluginError

if TYPE_CHECKING:
    from liketree import datasets, simulation
    from liketree.api.fit import fit
    from liketree.api.manhattan import manhattan
    from liketree.api.overlap import overlap
    from liketree.api.read import read
    from liketree.api.regress import regress
    from liketree.api.scan import scan
    from liketree.api.screen import screen
    from liketree.api.tree import Tree, load
    from liketree.experiments.compare import compare
    from liketree.experiments.comparison import Comparison
    from liketree.experiments.plugin_checks.report import check_plugin
    from liketree.experiments.scenarios import Trial
    from liketree.experiments.simulate import simulate
    from liketree.likelihood.hookspecs import hookimpl
    from liketree.likelihood.results import Assumption, Bars, Box, Fit, Point, Steps, Summary

__all__ = [
    "Assumption",
    "Bars",
    "Box",
    "Comparison",
    "DataNotice",
    "Fit",
    "InputError",
    "OutcomeError",
    "PluginError",
    "Point",
    "Steps",
    "Summary",
    "Tree",
    "Trial",
    "check_plugin",
    "compare",
    "datasets",
    "fit",
    "hookimpl",
    "load",
    "manhattan",
    "overlap",
    "read",
    "regress",
    "scan",
    "screen",
    "simulate",
    "simulation",
]

# Importing these lazily keeps pandas and numba out of the startup time of `liketree --help`.
_MODULE_BY_NAME = {
    "fit": "api.fit",
    "read": "api.read",
    "regress": "api.regress",
    "scan": "api.scan",
    "screen": "api.screen",
    "manhattan": "api.manhattan",
    "overlap": "api.overlap",
    "Tree": "api.tree",
    "load": "api.tree",
    "check_plugin": "experiments.plugin_checks.report",
    "compare": "experiments.compare",
    "Comparison": "experiments.comparison",
    "simulate": "experiments.simulate",
    "Trial": "experiments.scenarios",
    "hookimpl": "likelihood.hookspecs",
    **dict.fromkeys(
        ["Assumption", "Bars", "Box", "Fit", "Point", "Steps", "Summary"], "likelihood.results"
    ),
}


def __getattr__(name: str) -> Any:
    """Import the public attribute `name`, and cache it in the module namespace."""
    if name in ("datasets", "simulation"):
        value: Any = importlib.import_module(f"liketree.{name}")
    elif name == "__version__":
        value = importlib.import_module("importlib.metadata").version("liketree")
    elif name in _MODULE_BY_NAME:
        module = importlib.import_module(f"liketree.{_MODULE_BY_NAME[name]}")
        value = getattr(module, name)
    else:
        raise AttributeError(f"module 'liketree' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
