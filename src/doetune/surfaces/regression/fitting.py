"""From a table of results to a fitted surface."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from doetune.checks import finite
from doetune.errors import DoetuneWarning, SpecError
from doetune.space import Space
from doetune.space.cells import as_table, coded_rows, column_of, fault, is_missing, numbers
from doetune.space.parameters import Floats
from doetune.space.terms import MAX_COLUMNS, Model
from doetune.surfaces.regression import selection
from doetune.surfaces.regression.cautions import cautions
from doetune.surfaces.regression.experiment import Experiment
from doetune.surfaces.regression.least_squares import Basis, Regression
from doetune.surfaces.regression.surface import Fit
from doetune.surfaces.regression.transform import Transform, box_cox, named_transform
from doetune.surfaces.regression.variance import with_instance_variance
from doetune.text import folded


def fit(
    table: Any,
    space: Space,
    response: str,
    *,
    model: Model = "auto",
    transform: str | float = "auto",
    block: str | None = None,
    reduce: bool = True,
    alpha: float = 0.05,
    drop_outliers: bool = False,
) -> Fit:
    """Fit a polynomial response surface to a table with a row for each run.

    Parameters
    ----------
    space
        The factors. Their ranges are coded to -1..1; the data may lie outside them.
    response
        Its column. Rows without a value there are left out, with a warning.
    model
        ``"auto"`` takes the highest significant order that is not aliased. Else ``"linear"``,
        ``"2fi"``, ``"3fi"``, ``"factorial"``, ``"quadratic"``, ``"cubic"``, or a list of terms such
        as ``["A", "B", "A:B", "A^2"]``.
    transform
        ``"auto"`` chooses by Box-Cox. Else ``"none"``, ``"log"``, ``"log10"`` or a power.
    block
        A column of labels, such as instances or days, that each shift the response.
    reduce
        Whether to remove terms that are not significant at `alpha`, keeping hierarchy.
    drop_outliers
        Whether to drop the rows that the fit flags, once, and analyse the rest.
    """
    if not isinstance(space, Space):
        raise SpecError(f"space must be a dt.Space, not a {type(space).__name__}. Wrap it in one.")
    if not 0 < finite(alpha, "alpha") < 1:
        raise SpecError(f"alpha must be a share such as 0.05, not {alpha}.")
    if len({response, block} - space.keys()) < 2:
        raise SpecError("The response and the block need columns of their own, not a factor's.")
    table = as_table(table, "table")
    values = numbers(column_of(table, response))
    used = ~np.isnan(values)
    if not used.any():
        raise SpecError(f"No row has a value for {response!r}. Fill in that column.")

    def analyse() -> Fit:
        rows = table if used.all() else table[used]
        experiment = read_experiment(rows, space, block)
        options = model, transform, reduce, alpha
        return fit_experiment(experiment, values[used], response, rows.index, *options)

    result = analyse()
    if drop_outliers and (dropped := result.outliers):
        used[np.flatnonzero(used)[result.diagnostics["outlier"].to_numpy()]] = False
        result = analyse()
        result.dropped = dropped
    result.left_out = list(table.index[np.isnan(values)])
    for caution in cautions(result):
        warnings.warn(caution, DoetuneWarning, stacklevel=2)
    return result


def read_experiment(table: pd.DataFrame, space: Space, block: str | None) -> Experiment:
    coded = coded_rows(space, table)
    if block is None:
        return Experiment(space, coded, np.zeros(len(table), dtype=np.intp))
    column = column_of(table, block)
    places, labels = pd.factorize(column, sort=True, use_na_sentinel=False)
    if len(labels) > MAX_COLUMNS:
        raise SpecError(f"{block!r} has more than {MAX_COLUMNS:,} blocks. Use fewer.")
    spellings: dict[str, Any] = {}
    for at, label in enumerate(labels):
        row = int(np.argmax(places == at))
        if is_missing(label):
            raise fault(column, row, "The run has no block. Fill it in.")
        if (other := spellings.setdefault(folded(label), label)) != label:
            why = f"{label!r} may or may not be block {other!r}. Spell them alike, or rename one."
            raise fault(column, row, why)
    return Experiment(space, coded, places, block, tuple(labels))


def fit_experiment(
    experiment: Experiment,
    observed: Floats,
    response: str,
    rows: pd.Index[Any],
    model: Model = "auto",
    transform: str | float = "auto",
    reduce: bool = True,
    alpha: float = 0.05,
    power: int = 2,
) -> Fit:
    """Box-Cox on the widest model, then the choice of an order, then of terms."""
    automatic = isinstance(model, str) and model == "auto"
    given = None if transform == "auto" else named_transform(transform, observed, response)
    basis = (
        selection.widest(experiment, power)
        if automatic
        else Basis(experiment, experiment.model(model))
    )
    judge = selection.for_box_cox(basis) if automatic else basis
    powers = box_cox(judge, observed, doubtful=len(judge.parts) < len(basis.parts))
    scale = given or (powers.chosen if powers else Transform())
    values = scale.forward(observed)

    def regress(basis: Basis) -> Regression:
        return Regression(with_instance_variance(basis, values), values)

    regression = regress(basis)
    candidates, order = selection.fit_summary(regression), None
    if automatic and candidates:
        order = selection.highest_order(candidates, alpha)
        if (chosen := candidates[order].model).terms != basis.model.terms:
            regression = regress(Basis(experiment, chosen))
    whole, aliased = regression, regression.basis.aliased
    removed: dict[str, float] = {}
    if reduce:
        reduced, removed = selection.eliminate(regression, alpha)
        if removed:
            regression = regress(Basis(experiment, reduced))
    return Fit(
        response,
        rows,
        observed,
        scale,
        regression,
        powers,
        candidates,
        order,
        aliased,
        removed,
        whole,
    )
