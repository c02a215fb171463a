"""A model study's surfaces as plain JSON values. The manual says how to evaluate them."""

from typing import Any

from doetune.goals import goal_to_json
from doetune.space import Choice
from doetune.space.coding import middle_and_half, uncode
from doetune.surfaces.regression.least_squares import t_limit
from doetune.surfaces.regression.surface import Fit
lazy from doetune.study.modelling.model import Model

FORMAT = 1


def _factor(fit: Fit, name: str) -> dict[str, Any]:
    parameter, levels = fit.space[name], fit.experiment.levels[name]
    if isinstance(parameter, Choice):
        return {"values": list(parameter.values), "when": parameter.when}
    middle, half = middle_and_half(parameter)
    modelled = uncode(parameter, levels[[0, -1]]).tolist() if len(levels) else None
    return {
        "log": parameter.log,
        "middle": middle,
        "half": half,
        "modelled": modelled,
        "when": parameter.when,
    }


def _surface(fit: Fit) -> dict[str, Any]:
    regression, seen = fit.regression, fit.regression.basis.model.seen

    def part(name: str, level: int) -> dict[str, Any]:
        if not isinstance(parameter := fit.space[name], Choice):
            return {"factor": name}
        values = parameter.values
        return {"factor": name, "plus": values[level], "minus": values[seen[name][-1]]}

    surface = {
        "power": fit.transform.power,
        "offset": fit.transform.offset,
        "columns": [[part(*each) for each in parts] for parts in regression.basis.parts],
        "coefficients": regression.coded[0].tolist(),
    }
    if not regression.freedom:
        return surface
    root, misfit, scatter, freedom = fit.doubt
    root = regression.basis.to_coded @ root
    covariance = (root @ root.T).tolist()
    return surface | {"covariance": covariance, "variance": misfit + scatter, "t": t_limit(freedom)}


def model_json(model: Model) -> dict[str, Any]:
    first = next(iter(model.fits.values()))
    return {
        "format": FORMAT,
        "parameters": list(model.space),
        "features": list(model.features),
        "factors": {name: _factor(first, name) for name in model.factors},
        "responses": {
            name: _surface(fit) | {"confirmed": model.confirmed[name]}
            for name, fit in model.fits.items()
        },
        "goals": {name: goal_to_json(goal) for name, goal in model.goals.items()},
    }
