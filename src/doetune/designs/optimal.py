"""D- and I-optimal designs, and Minimum Run Resolution V designs."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from doetune.designs.anneal import anneal
from doetune.designs.exchange import exchange
from doetune.designs.exchange_algebra import Criterion, design_matrix
from doetune.designs.exchange_start import first_design, unknown_directions
from doetune.designs.region import Region
from doetune.errors import SpecError
from doetune.space.parameters import Floats, Real
from doetune.space.space import Space
from doetune.space.terms import Polynomial, polynomial

type Ints = NDArray[np.intp]

MAX_COEFFICIENTS = 1300
MAX_RUNS = 20_000
# A search's time grows as the runs times the square of the coefficients.
MAX_SIZE = 3 * 10**9
MAX_RES5_FACTORS = 50
# Values between the levels make a design harder to read, so they must gain this much efficiency.
WORTHWHILE = 1e-3


def optimal_design(
    model: Polynomial,
    runs: int,
    rng: np.random.Generator,
    *,
    criterion: Literal["D", "I"] = "D",
    existing: Floats | None = None,
    blocks: Ints | None = None,
) -> Floats:
    """Search for the allowed runs that estimate a model best.

    The search is a heuristic of fixed effort, so the design is good but not proven to be the best.

    Parameters
    ----------
    model
        The model, whose space gives the ranges, the conditions and the forbidden regions.
    runs
        How many new runs to choose.
    rng
        The source of all randomness.
    criterion
        "D" maximises det(X'X), for precise coefficients. "I" minimises the variance of a
        prediction, averaged over the allowed region.
    existing
        Coded runs already made. With `blocks`, they count as one more block.
    blocks
        The block of each new run. Each block has a fixed effect.

    Returns
    -------
    The new runs as coded rows, settled and allowed.
    """
    made = np.empty((0, len(model.space))) if existing is None else existing
    groups = 1 if blocks is None else len(np.unique(blocks)) + bool(len(made))
    _check_size(runs, len(model.owners) + groups - 1)
    effects = _block_columns(blocks, runs, len(made))
    old, effects = design_matrix(model, made, effects[: len(made)]), effects[len(made) :]
    with threadpool_limits(1):
        unknown = unknown_directions(old)
        if runs < max(1, unknown.shape[1]):
            raise SpecError(_too_few(model, runs, max(1, unknown.shape[1]), len(made), groups))
        region = Region(model)
        coded = first_design(region, unknown, effects, rng)
        moments = None
        if criterion == "I":
            # The ridge keeps a term estimable even if it acts in next to none of the region.
            moments = np.pad(region.moments(rng), (0, groups - 1)) + 1e-7 * np.eye(len(unknown))
        return _search(region, Criterion(old.T @ old, moments), coded, effects, rng)


def min_run_res5(factors: int, rng: np.random.Generator) -> Floats:
    """A two-level design of the fewest runs for all main effects and two-factor interactions.

    As in Oehlert and Whitcomb (2002), there is a run for each coefficient, and one more if that
    makes an odd number; each factor is at -1 as often as at 1; and D-efficiency decides the rest.
    """
    if not 1 <= factors <= MAX_RES5_FACTORS:
        raise SpecError(
            f"A Minimum Run Resolution V design takes 1 to {MAX_RES5_FACTORS} factors, not "
            f"{factors}. Screen them first, with a Plackett-Burman design."
        )
    model = polynomial(Space({f"x{at}": Real(-1, 1) for at in range(factors)}), "2fi")
    size = len(model.terms)
    region, no_blocks = Region(model), np.empty((size + size % 2, 0))
    with threadpool_limits(1):
        coded = first_design(region, np.eye(size), no_blocks, rng)
        criterion = Criterion(np.zeros((size, size)))
        return anneal(region, criterion, coded, no_blocks, rng, balanced=True)


def _search(
    region: Region, criterion: Criterion, coded: Floats, blocks: Floats, rng: np.random.Generator
) -> Floats:
    def score(rows: Floats) -> float:
        return criterion.score(design_matrix(region.model, rows, blocks))

    if region.tied:
        coded = exchange(region, criterion, coded, blocks, region.tied, rng, explore=True)
    if region.free:
        coded = anneal(region, criterion, coded, blocks, rng)
    # Under D, a factor without powers is best at an end of its range.
    least = 2 if criterion.moments is None else 1
    between = [at for at in region.free if region.powers[at] >= least and region.has_more(at)]
    if not (factors := region.tied + between):
        return coded
    finer = exchange(region, criterion, coded, blocks, factors, rng, explore=False)
    gain = (score(finer) - score(coded)) / len(criterion.prior)
    return finer if gain > (0 if region.tied else WORTHWHILE) else coded


def _block_columns(blocks: Ints | None, runs: int, made: int) -> Floats:
    """Sum-to-zero columns for the blocks, over the runs already made and then the new ones."""
    if blocks is None:
        return np.empty((made + runs, 0))
    if len(blocks) != runs:
        raise SpecError(f"blocks has {len(blocks)} entries. Give one for each of the {runs} runs.")
    labels = np.concatenate([np.full(made, np.min(blocks) - 1), blocks])
    marks = labels[:, None] == np.unique(labels)
    return np.asarray(1.0 * marks[:, :-1] - marks[:, -1:])


def _check_size(runs: int, size: int) -> None:
    if size > MAX_COEFFICIENTS:
        raise SpecError(
            f"The model has {size:,} coefficients, and an optimal design can have at most "
            f"{MAX_COEFFICIENTS:,}. Use a lower order, fewer factors, or a list of terms."
        )
    if runs > (most := min(MAX_RUNS, MAX_SIZE // size**2)):
        raise SpecError(
            f"An optimal design for {size:,} coefficients can have at most {most:,} runs, not "
            f"{runs:,}. Replicate a smaller one."
        )


def _too_few(model: Polynomial, runs: int, least: int, made: int, groups: int) -> str:
    factors = len(model.space)
    subject = "1 factor needs" if factors == 1 else f"{factors} factors need"
    return (
        f"{subject} at least {least} {'more ' if made else ''}run{'s' * (least > 1)} for this "
        f"model{f' in {groups} blocks' if groups > 1 else ''}, not {runs}. "
        "Allow more runs, or use a model with fewer terms."
    )
