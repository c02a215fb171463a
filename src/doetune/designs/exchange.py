"""Exchange of runs for nearby allowed ones: for tied factors, and for values between levels."""

import numpy as np
from numpy.typing import NDArray

from doetune.designs.exchange_algebra import (
    Criterion,
    design_matrix,
    dot,
    kernel,
    merit,
    multiply,
    update,
)
from doetune.designs.region import Region
from doetune.space.parameters import Floats

# Offers to each run in a round.
OFFERS = 16
# The numbers that the offers of one batch of runs may hold.
BATCH = 2_000_000
# The effort, in offers times columns, and the least and most rounds that it may buy.
WORK = 2e7
MIN_ROUNDS, MAX_ROUNDS = 8, 60
# The temperatures at which exploring starts and ends, for as many runs as coefficients.
HOT, COLD = 0.1, 0.03


def exchange(
    region: Region,
    criterion: Criterion,
    coded: Floats,
    blocks: Floats,
    factors: list[int],
    rng: np.random.Generator,
    *,
    explore: bool,
) -> Floats:
    """Improve a design by changing `factors`, in rounds in which each run takes its best offer.

    With `explore`, some offers are far away, and early rounds may take one that is a little worse.
    """
    coded, model = coded.copy(), region.model
    matrix = design_matrix(model, coded, blocks)
    runs, size = matrix.shape
    rounds = int(np.clip(WORK / (runs * OFFERS * size), MIN_ROUNDS, MAX_ROUNDS))
    heats = np.geomspace(HOT, COLD, rounds) * explore * min(1, size / runs) ** 2
    heats[-rounds // 4 :] = 0
    batches = np.array_split(np.arange(runs), -(-runs * OFFERS * size // BATCH))
    pool = region.draw(max(runs, 256), rng) if explore else coded
    for heat in heats:
        inverses, variance = criterion.invert(matrix)
        for batch in batches:
            offers = np.repeat(coded[batch], OFFERS, axis=0)
            if explore:
                far = np.vstack([pool, coded])[:, factors]
                offers[::8, factors] = rng.choice(far, len(offers[::8]))
                offers[1::8, factors] = rng.choice(coded[:, factors], len(offers[1::8]))
            offers = region.step(offers, factors, rng)
            if region.tied:
                offers[::2] = region.step(offers[::2], factors, rng)
            columns = design_matrix(model, offers, np.repeat(blocks[batch], OFFERS, axis=0))
            luck = np.exp(heat * rng.exponential(size=len(offers)))
            taken = np.full(len(batch), -1)
            own = matrix[batch[0] : batch[-1] + 1]
            variance = _take(own, columns, luck, inverses, variance, taken)
            coded[batch[taken >= 0]] = offers[taken[taken >= 0]]
    return coded


@kernel
def _take(
    matrix: Floats,
    offers: Floats,
    luck: Floats,
    inverses: Floats,
    variance: float,
    taken: NDArray[np.int64],
) -> float:
    """Give each row the offer whose merit times `luck` is highest, if that is above 1."""
    layers, size = len(inverses), matrix.shape[1]
    old, new, forms = np.empty((layers, size)), np.empty((layers, size)), np.empty((layers, 3))
    steps, changed = np.empty(size), np.empty(size, dtype=np.uint32)
    for run in range(len(matrix)):
        multiply(inverses, matrix[run], old)
        best = 1 + 1e-7
        for offer in range(run * OFFERS, (run + 1) * OFFERS):
            count = 0
            for column in range(size):
                steps[count], changed[count] = offers[offer, column] - matrix[run, column], column
                count += abs(steps[count]) > 1e-14
            for layer in range(layers):
                xx, xy = dot(old[layer], matrix[run]), dot(old[layer], offers[offer])
                yy = 2 * xy - xx
                for i in range(count):
                    for j in range(count):
                        yy += steps[i] * steps[j] * inverses[layer, changed[i], changed[j]]
                forms[layer, 0], forms[layer, 1], forms[layer, 2] = xx, xy, yy
            found = merit(forms, variance, size) * luck[offer]
            if count and found > best:
                best, taken[run] = found, offer
        if taken[run] >= 0:
            row = offers[taken[run]]
            multiply(inverses, row, new)
            for layer in range(layers):
                forms[layer, 1], forms[layer, 2] = dot(old[layer], row), dot(new[layer], row)
            variance = update(inverses, forms, old, new, variance)
            for column in range(size):
                matrix[run, column] = row[column]
    return variance
