"""A first design that can estimate the model, or the reason why there is none."""

import numpy as np
from scipy.linalg import null_space

from doetune.designs.exchange_algebra import design_matrix
from doetune.designs.region import Region
from doetune.errors import SpecError
from doetune.space.parameters import Floats

# A row adds to the rank if more than this is left of it, beside the rows before.
TOLERANCE = 1e-5
# The model counts as beyond estimation when this many batches in a row add nothing.
IDLE_BATCHES = 12


def unknown_directions(made: Floats) -> Floats:
    """Orthonormal columns: the combinations of coefficients on which rows `made` are silent."""
    if not len(made):
        return np.eye(made.shape[1])
    return np.asarray(null_space(np.linalg.qr(made, mode="r"), rcond=TOLERANCE**1.5))


def first_design(
    region: Region, unknown: Floats, blocks: Floats, rng: np.random.Generator
) -> Floats:
    """Coded runs, one for each row of the block columns, that span the `unknown` directions.

    Random runs will often do. If not, each run in turn is the one that adds most to those before.
    """
    runs, model = len(blocks), region.model
    coded = region.draw(runs, rng)
    if _spans(design_matrix(model, coded, blocks) @ unknown):
        return coded
    waiting = np.ones(runs, dtype=bool)
    idle = 0
    while unknown.shape[1] and idle < IDLE_BATCHES:
        slots = rng.choice(np.flatnonzero(waiting), max(2 * len(unknown), 200 + 400 * idle))
        batch = region.draw(len(slots), rng)
        left = design_matrix(model, batch, blocks[slots]) @ unknown
        lengths = np.square(left).sum(axis=1)
        found = np.empty((0, unknown.shape[1]))
        while len(found) < unknown.shape[1]:
            pick = np.argmax(lengths * waiting[slots])
            direction = left[pick] - found @ left[pick] @ found
            if not waiting[slots[pick]] or (length := np.linalg.norm(direction)) < TOLERANCE:
                break
            found = np.vstack([found, direction / length])
            lengths -= np.square(left @ found[-1])
            coded[slots[pick]], waiting[slots[pick]] = batch[pick], False
        idle = 0 if len(found) else idle + 1
        unknown = unknown @ unknown_directions(found)
    if unknown.shape[1]:
        raise SpecError(_inestimable(region, unknown))
    return coded


def _spans(matrix: Floats) -> bool:
    """Whether the columns are independent, by a margin that keeps the inverse accurate."""
    try:
        return bool((np.diag(np.linalg.cholesky(matrix.T @ matrix)) > 1e-2).all())
    except np.linalg.LinAlgError:
        return False


def _inestimable(region: Region, unknown: Floats) -> str:
    """Name the last terms without which the rest of the model could be estimated."""
    model = region.model
    lost: dict[str, None] = {}
    left = unknown[: len(model.owners)]
    for column in reversed(range(len(left))):
        if (length := np.linalg.norm(left[column])) > 1e-3:
            direction = left[column] / length
            left = left - np.outer(left @ direction, direction)
            lost[model.names[model.owners[column]]] = None
    names = ", ".join(list(lost)[::-1][:10]) + (", ..." if len(lost) > 10 else "")
    return (
        f"No design can estimate this model: the allowed settings do not tell {names} from the "
        "other terms. Give the model as a list of terms without "
        f"{'it' if len(lost) == 1 else 'them'}, or allow more settings."
    )
