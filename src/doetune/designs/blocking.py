"""Dividing the runs of a design into blocks that disturb its effects as little as they can."""

import numpy as np
from numpy.typing import NDArray

from doetune.designs.aberration import least, product_counts
from doetune.designs.fractions import Fraction
from doetune.errors import SpecError
from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial

MAX_SWAPPED_RUNS = 4096
CONFOUNDING_TRIES = 200
MAIN_EFFECT_WEIGHT = 3.0


def confounded_blocks(
    fraction: Fraction, blocks: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Each run's block, of a power of two, by confounding blocks with the longest interactions.

    Block generators are added one at a time. The best first one can leave only bad second ones, so
    some tries look only at the low orders, and break the ties at random.
    """
    counts = product_counts(fraction.columns, fraction.basic, longest=4)
    tries, patterns = [], []
    for attempt in range(min(CONFOUNDING_TRIES, 2**21 // fraction.runs)):
        # At [j, x], how many effects of order j the generator x would newly confound.
        costs, words = counts, list[int]()
        while 2 ** len(words) < blocks:
            order = rng.permutation(np.flatnonzero(costs[0] == 0))
            seen = costs if 2 ** (len(words) + 1) == blocks else costs[: 2 + attempt % 4]
            words.append(int(order[least(seen[:, order])]))
            costs = costs + costs[:, np.arange(fraction.runs) ^ words[-1]]
        tries.append(words)
        patterns.append(costs[:, 0])
    words = tries[least(np.transpose(patterns))]
    return np.asarray((fraction.matrix(words) > 0) @ 2 ** np.arange(len(words)), dtype=np.intp)


def balanced_blocks(
    model: Polynomial, coded: Floats, blocks: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Each run's block, of nearly equal sizes, as orthogonal to a model as swaps of runs make it.

    Main effects count most. The search starts from the sum of a run's levels modulo `blocks`, which
    is the classical answer for factorials of more than two levels.
    """
    runs = len(coded)
    if runs > MAX_SWAPPED_RUNS:
        raise SpecError(
            f"This design is divided into blocks only up to {MAX_SWAPPED_RUNS:,} runs, not "
            f"{runs:,}. Use a smaller design, with a replicate for each block."
        )
    degrees = np.array([len(parts) for parts in model.parts])
    columns = model.matrix(coded)[:, np.argsort(degrees, kind="stable")]
    basis = np.linalg.qr(columns)[0][:, 1:]
    basis[:, : np.count_nonzero(degrees == 1)] *= MAIN_EFFECT_WEIGHT
    products = basis @ basis.T
    sums = np.sum([np.unique(own, return_inverse=True)[1] for own in coded.T], axis=0)
    best = np.empty(runs, dtype=np.intp)
    best[np.argsort(sums % blocks, kind="stable")] = np.arange(runs) * blocks // runs
    lowest = _swap_down(products, best, blocks)
    for _ in range(max(1, min(500, 15_000 // runs))):
        if lowest < 1e-9:
            break
        labels, shaken = best.copy(), rng.random(runs) < rng.random()
        labels[shaken] = rng.permutation(labels[shaken])
        if (overlap := _swap_down(products, labels, blocks)) < lowest + 1e-9:
            best, lowest = labels, overlap
    return best


def _swap_down(products: Floats, labels: NDArray[np.intp], blocks: int) -> float:
    """Swap labels in place while the blocks' squared column totals fall, and return their sum."""
    rows, own = np.arange(len(labels)), np.diag(products)
    totals = np.array([products[labels == block].sum(axis=0) for block in range(blocks)])
    improved = True
    while improved:
        improved = False
        for row in rows:
            home = labels[row]
            change = totals[home] - totals[labels, rows] + totals[labels, row] - totals[home, row]
            change += own + own[row] - 2 * products[row]
            if change[other := int(change.argmin())] < -1e-9:
                moved = products[other] - products[row]
                totals[home] += moved
                totals[labels[other]] -= moved
                labels[row], labels[other] = labels[other], home
                improved = True
    return float(totals[labels, rows].sum())
