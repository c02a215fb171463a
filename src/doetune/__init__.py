"""Tune solvers and heuristics over sets of problem instances, by Design of Experiments.

The names are loaded on first use, so that the command line and worker processes start quickly.
"""

from doetune.version import VERSION
lazy from doetune.designs.design import Design, design
lazy from doetune.errors import (
    ClusterError,
    DoetuneError,
    DoetuneWarning,
    SpecError,
    StoreError,
    TargetError,
)
lazy from doetune.formats.best_known import read_best_known
lazy from doetune.formats.sources import read_space
lazy from doetune.formats.space_text import write_space
lazy from doetune.formats.tables import read_table
lazy from doetune.goals import Maximize, Minimize, Target
lazy from doetune.space import Choice, Int, Real, Space
lazy from doetune.strategies import (
    Adaptive,
    ConvexSearch,
    ParamILS,
    Random,
    SecondOrder,
    ThreePhase,
)
lazy from doetune.study.answers import Optima
lazy from doetune.study.ask_tell import Request, Study
lazy from doetune.study.modelling.model import Model
lazy from doetune.study.modelling.start import model
lazy from doetune.study.result import Result
lazy from doetune.study.tune import load, tune
lazy from doetune.study.validation import Gain
lazy from doetune.surfaces.regression.fitting import fit
lazy from doetune.surfaces.regression.optimum import Optimum, optimize
lazy from doetune.surfaces.regression.surface import Fit

__version__ = VERSION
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
