"""Dividing the runs of a design into blocks that disturb its effects as little as they can."""

import numpy as np
from numpy.typing import NDArray

from doetune.designs.aberration import least, product_counts
from doetune.designs.fractions import Fraction
from doetune.errors import SpecError
from doetune.space.parameters import Floats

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
    for attempt in range(CONFOUNDING_TRIES):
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
    columns: Floats, main_effects: int, blocks: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Each run's block, of nearly equal sizes, as orthogonal to a model as swaps of runs make it.

    `columns` are the model's without the intercept, and start with `main_effects` that count more.
    """
    runs = len(columns)
    if runs > MAX_SWAPPED_RUNS:
        raise SpecError(
            f"This design is divided into blocks only up to {MAX_SWAPPED_RUNS:,} runs, not "
            f"{runs:,}. Use a smaller design, with a replicate for each block."
        )
    basis = np.linalg.qr(columns - columns.mean(axis=0))[0]
    basis[:, :main_effects] *= MAIN_EFFECT_WEIGHT
    products = basis @ basis.T
    best, lowest = rng.permutation(runs) % blocks, np.inf
    for _ in range(max(1, min(500, 15_000 // runs))):
        labels, shaken = best.copy(), rng.random(runs) < rng.random()
        labels[shaken] = rng.permutation(labels[shaken])
        if (overlap := _swap_down(products, labels, blocks)) < lowest + 1e-9:
            best, lowest = labels, overlap
        if lowest < 1e-9:
            break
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
