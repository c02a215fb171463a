"""Tune solvers and heuristics over sets of problem instances, by Design of Experiments.

The names are loaded on first use, so that the command line and worker processes start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doetune.errors import DoetuneError, SpecError, StoreError, TargetError
    from doetune.formats.study_file import read_space
    from doetune.objective import Maximize, Minimize
    from doetune.space import Choice, Int, Real, Space
    from doetune.strategies import Adaptive, Random
    from doetune.study.result import Result
    from doetune.study.tune import load, tune
    from doetune.study.validation import Gain

_HOMES = {
    "errors": ["DoetuneError", "SpecError", "StoreError", "TargetError"],
    "formats.study_file": ["read_space"],
    "objective": ["Maximize", "Minimize"],
    "space": ["Choice", "Int", "Real", "Space"],
    "strategies": ["Adaptive", "Random"],
    "study.result": ["Result"],
    "study.tune": ["load", "tune"],
    "study.validation": ["Gain"],
}

__version__ = "0.1.0"
__all__ = [
    "Adaptive",
    "Choice",
    "DoetuneError",
    "Gain",
    "Int",
    "Maximize",
    "Minimize",
    "Random",
    "Real",
    "Result",
    "Space",
    "SpecError",
    "StoreError",
    "TargetError",
    "load",
    "read_space",
    "tune",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"doetune.{module}"), name)
    raise AttributeError(f"module 'doetune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
