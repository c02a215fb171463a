"""Steepest descent, ridge analysis and canonical analysis of a fit, in natural units."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from doetune.checks import finite
from doetune.errors import SpecError
from doetune.space import Choice
from doetune.space.cells import held_row
from doetune.space.coding import uncode
from doetune.space.parameters import Floats
from doetune.surfaces.regression.quadratic import Quadratic
from doetune.surfaces.scores import Ints
lazy from doetune.surfaces.regression.surface import Fit


@dataclass(frozen=True)
class Canonical:
    """The point where a second-order surface is level.

    Attributes
    ----------
    kind
        Of the natural response. A ``"ridge"`` is flat in some direction.
    point, coded
        The numeric factors there, in natural and in coded units.
    fit, outside
        The prediction there, and whether that lies beyond the runs.
    eigenvalues, eigenvectors
        The bends on the model's scale, the highest first, and a row for the direction of each.
    """

    kind: Literal["minimum", "maximum", "saddle", "ridge"]
    point: dict[str, float]
    coded: dict[str, float]
    fit: float
    outside: bool
    eigenvalues: Floats
    eigenvectors: pd.DataFrame


def _shape(fit: Fit, fixed: Mapping[str, Any] | None) -> tuple[Quadratic, Floats, Ints]:
    """The surface in the free numeric factors, averaged over the choices that are not fixed."""
    origin, held = held_row(fit.space, fixed)
    numeric = fit.experiment.numeric & ~held
    free = np.flatnonzero(numeric & np.isin(list(fit.space), fit.factors))
    names = {list(fit.space)[at] for at in free}
    if not names:
        raise SpecError(
            f"The model of {fit.response!r} has no numeric factor that is free to move."
        )
    if max(sum(name in names for name, _ in parts) for parts in fit.regression.basis.parts) > 2:
        raise SpecError('This needs a model of at most second order. Fit model="quadratic".')
    origin[free] = 0
    return Quadratic.measure(fit.regression.at, origin, free), origin, free


def _natural(fit: Fit, coded: Floats, free: Ints) -> dict[str, Floats]:
    columns = {}
    for at, (name, parameter) in enumerate(fit.space.items()):
        if at in free and not isinstance(parameter, Choice):
            with np.errstate(over="ignore"):
                columns[name] = uncode(parameter, coded[:, at])
    return columns


def path(
    fit: Fit,
    radii: Iterable[float],
    maximize: bool,
    fixed: Mapping[str, Any] | None,
    straight: bool,
) -> pd.DataFrame:
    distances = [finite(each, "A radius") for each in radii]
    if min(distances, default=-1) < 0:
        raise SpecError(f"radii must be distances of at least 0, not {distances}.")
    shape, origin, free = _shape(fit, fixed)
    shape *= fit.transform.direction * (-1 if maximize else 1)
    coded = np.tile(origin, (len(distances), 1))
    coded[:, free] = [shape.descent() * r if straight else shape.ridge(r) for r in distances]
    parts = [pd.DataFrame(each) for each in (_natural(fit, coded, free), fit.intervals(coded))]
    return pd.concat(parts, axis=1).set_axis(pd.Index(distances, name="radius"))


def canonical(fit: Fit, fixed: Mapping[str, Any] | None) -> Canonical:
    shape, origin, free = _shape(fit, fixed)
    if not shape.bends.any():
        raise SpecError("The surface is a plane, which has no stationary point. Use steepest().")
    origin[free], values, vectors = shape.stationary()
    signs = set(np.sign(values) * fit.transform.direction)
    point = {name: float(own[0]) for name, own in _natural(fit, origin[None], free).items()}
    return Canonical(
        "saddle" if {-1, 1} <= signs else "ridge" if 0 in signs else _extreme(1 in signs),
        point,
        dict(zip(point, origin[free].tolist(), strict=True)),
        float(fit.median(origin[None])[0]),
        bool(fit.experiment.outside(origin[None])[0]),
        values,
        pd.DataFrame(vectors, columns=list(point)),
    )


def _extreme(bends_up: bool) -> Literal["minimum", "maximum"]:
    return "minimum" if bends_up else "maximum"
