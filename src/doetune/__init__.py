"""Tune solvers and heuristics over sets of problem instances, by Design of Experiments.

The names are loaded on first use, so that the command line and worker processes start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doetune.designs.design import Design, design
    from doetune.errors import (
        ClusterError,
        DoetuneError,
        DoetuneWarning,
        SpecError,
        StoreError,
        TargetError,
    )
    from doetune.formats.best_known import read_best_known
    from doetune.formats.sources import read_space
    from doetune.formats.space_text import write_space
    from doetune.formats.tables import read_table
    from doetune.goals import Maximize, Minimize, Target
    from doetune.space import Choice, Int, Real, Space
    from doetune.strategies import Adaptive, ConvexSearch, ParamILS, Random, SecondOrder, ThreePhase
    from doetune.study.answers import Optima
    from doetune.study.ask_tell import Request, Study
    from doetune.study.modelling.model import Model
    from doetune.study.modelling.start import model
    from doetune.study.result import Result
    from doetune.study.tune import load, tune
    from doetune.study.validation import Gain
    from doetune.surfaces.regression.fitting import fit
    from doetune.surfaces.regression.optimum import Optimum, optimize
    from doetune.surfaces.regression.surface import Fit

_HOMES = {
    "designs.design": ["Design", "design"],
    "errors": [
        "ClusterError",
        "DoetuneError",
        "DoetuneWarning",
        "SpecError",
        "StoreError",
        "TargetError",
    ],
    "formats.best_known": ["read_best_known"],
    "formats.space_text": ["write_space"],
    "formats.sources": ["read_space"],
    "formats.tables": ["read_table"],
    "goals": ["Maximize", "Minimize", "Target"],
    "space": ["Choice", "Int", "Real", "Space"],
    "strategies": ["Adaptive", "ConvexSearch", "ParamILS", "Random", "SecondOrder", "ThreePhase"],
    "study.answers": ["Optima"],
    "study.ask_tell": ["Request", "Study"],
    "study.modelling.model": ["Model"],
    "study.modelling.start": ["model"],
    "study.result": ["Result"],
    "study.tune": ["load", "tune"],
    "study.validation": ["Gain"],
    "surfaces.regression.fitting": ["fit"],
    "surfaces.regression.optimum": ["Optimum", "optimize"],
    "surfaces.regression.surface": ["Fit"],
}

__version__ = "0.1.0"
__all__ = [
    "Adaptive",
    "Choice",
    "ClusterError",
    "ConvexSearch",
    "Design",
    "DoetuneError",
    "DoetuneWarning",
    "Fit",
    "Gain",
    "Int",
    "Maximize",
    "Minimize",
    "Model",
    "Optima",
    "Optimum",
    "ParamILS",
    "Random",
    "Real",
    "Request",
    "Result",
    "SecondOrder",
    "Space",
    "SpecError",
    "StoreError",
    "Study",
    "Target",
    "TargetError",
    "ThreePhase",
    "design",
    "fit",
    "load",
    "model",
    "optimize",
    "read_best_known",
    "read_space",
    "read_table",
    "tune",
    "write_space",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"doetune.{module}"), name)
    raise AttributeError(f"module 'doetune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
