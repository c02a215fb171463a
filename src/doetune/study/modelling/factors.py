"""The factors of a model study, which are its parameters and then its features, and its runs."""

from collections.abc import Sequence

import numpy as np

from doetune.errors import SpecError
from doetune.runs import TIME_RESPONSES, Run
from doetune.space import Space
from doetune.space.coding import code_configs
from doetune.space.parameters import Floats
from doetune.store.record import Setup
from doetune.study.speeds import host_factors


def joined(space: Space, features: Space) -> Space:
    if shared := [name for name in features if name in space or name in ("instance", "seed")]:
        raise SpecError(f"The name {shared[0]!r} is taken, so no feature can have it. Rename one.")
    return Space({**space, **features}, [*space.forbidden, *features.forbidden])


def features_of(setup: Setup) -> Space:
    assert setup.model is not None
    return Space.from_json(setup.model["features"])


def coded_runs(setup: Setup, factors: Space, runs: Sequence[Run]) -> Floats:
    return code_configs(factors, [run.call.config | setup.features_of(run.call) for run in runs])


def response_names(setup: Setup, runs: Sequence[Run]) -> list[str]:
    """Those with a goal or a limit, and then the others that the target gave."""
    assert setup.model is not None
    seen = (name for run in runs if run.outcome and run.ok for name in run.outcome.responses)
    own = [name for name in seen if name not in TIME_RESPONSES]
    return list(dict.fromkeys([*setup.model["goals"], *setup.model["limits"], *own]))


def response_values(runs: Sequence[Run], name: str) -> Floats:
    """NaN where a run failed, or lacks this response. Times are those of an average host."""
    found = [run.outcome.responses.get(name) if run.outcome and run.ok else None for run in runs]
    slowness = host_factors(runs, name) if name in TIME_RESPONSES else {}
    factors = [slowness.get(run.outcome.host, 1) if run.outcome else 1 for run in runs]
    return np.asarray(np.array(found, dtype=float) / factors)
