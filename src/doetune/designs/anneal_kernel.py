"""The compiled loop of the annealing: visit each run in turn, and try other levels in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doetune.designs.exchange_algebra import (
    determinant_ratio,
    dot,
    kernel,
    merit,
    multiply,
    update,
)
from doetune.space.parameters import Floats

# Unsigned, since Numba checks every signed index for being negative.
type Indices = NDArray[np.uint32]

# How fast the temperature follows the wanted rate of steps downhill.
THERMOSTAT = 0.02
# As many variates as the top 12 bits of the random state can pick from.
NOISE = 2**12


class Moves(NamedTuple):
    """How a factor's level enters the model. A run's *base* has 1 and each factor's own columns.

    Attributes
    ----------
    order
        The factors to try in one visit; one with many levels comes several times.
    counts, first_level
        For each factor, how many levels it has and the row of `values` at which they start.
    values
        For each level, its factor's own columns.
    first_base, widths
        For each factor, where its own columns start in the base, and how many they are.
    first_column, columns
        The model's columns that hold factor f are ``columns[first_column[f]:first_column[f + 1]]``.
    places
        For each entry of `columns`, the places in the base whose product it is.
    """

    order: Indices
    counts: Indices
    first_level: Indices
    values: Floats
    first_base: Indices
    widths: Indices
    first_column: Indices
    columns: Indices
    places: Indices


class Walk(NamedTuple):
    """The state of a search, which `sweep` changes in place.

    Attributes
    ----------
    levels, base, matrix
        For each run, its factors' levels, their own columns and the model's columns.
    excess
        For each two-level factor, half of how many more high runs it has than low ones.
    best
        The levels of the best design so far.
    gauges
        The temperature, the score gained since the start, and the same for `best`.
    """

    levels: Indices
    base: Floats
    matrix: Floats
    excess: Floats
    best: Indices
    gauges: Floats


@kernel
def sweep(
    moves: Moves,
    walk: Walk,
    inverses: Floats,
    variance: float,
    rates: Floats,
    penalty: float,
    noise: Floats,
    seed: int,
) -> None:
    """Visit every run once for each of `rates`, the wanted number of steps downhill in a visit.

    A change of level touches few columns, so it is judged from those alone, and all the changes
    of one visit make one update of the inverse. `noise` holds `NOISE` exponential variates.
    `penalty` times the squared excess is taken from the score; with one, the best is balanced.
    A rate of 0 makes a sweep that only climbs.
    """
    order, counts, first_level, values, first_base, widths, first_column, columns, places = moves
    levels, base, matrix, excess, best, gauges = walk
    temperature, score, record = gauges[0], gauges[1], gauges[2]
    layers, size = len(inverses), matrix.shape[1]
    old, new = np.empty((layers, size)), np.empty((layers, size))
    forms, trial = np.empty((layers, 3)), np.empty((layers, 3))
    steps = np.empty(size)
    state = np.uint64(seed)
    for rate in rates:
        for run in range(len(matrix)):
            multiply(inverses, matrix[run], old)
            for layer in range(layers):
                forms[layer, 0] = forms[layer, 1] = forms[layer, 2] = dot(old[layer], matrix[run])
                for j in range(size):
                    new[layer, j] = old[layer, j]
            current, downhill, moved = 1.0, 0, False
            for factor in order:
                # Knuth's linear congruential generator picks another level and a variate.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                count, was = counts[factor], levels[run, factor]
                draw = (state >> np.uint64(24)) & np.uint64(0xFFFFFF)
                level = was + 1 + np.int64((draw * np.uint64(count - 1)) >> np.uint64(24))
                level -= count if level >= count else 0
                needed = current / (1 + temperature * noise[state >> np.uint64(52)] * (rate > 0))
                needed *= 1 + 1e-9
                if penalty > 0:
                    needed *= np.exp(min(50, penalty * (1 + 2 * (level - was) * excess[factor])))

                for j in range(widths[factor]):
                    base[run, first_base[factor] + j] = values[first_level[factor] + level, j]
                first, last = first_column[factor], first_column[factor + 1]
                along = across = diagonal = 0.0
                for at in range(first, last):
                    column = columns[at]
                    value = base[run, places[at, 0]] * base[run, places[at, 1]]
                    for j in range(2, places.shape[1]):
                        value *= base[run, places[at, j]]
                    steps[column] = step = value - matrix[run, column]
                    along += step * old[0, column]
                    across += step * new[0, column]
                    diagonal += step * step * inverses[0, column, column]

                # The step's own quadratic form is the dear part, and seldom twice its diagonal.
                hope = forms[0, 2] + 2 * across + 2 * diagonal
                found = 0.0
                if layers > 1 or determinant_ratio(forms[0, 0], forms[0, 1] + along, hope) > needed:
                    for layer in range(layers):
                        xy, yy = forms[layer, 1], forms[layer, 2]
                        for at in range(first, last):
                            column = columns[at]
                            if steps[column] != 0:
                                inner = 2 * new[layer, column]
                                for to in range(first, last):
                                    other = columns[to]
                                    inner += inverses[layer, column, other] * steps[other]
                                xy += steps[column] * old[layer, column]
                                yy += steps[column] * inner
                        trial[layer, 0], trial[layer, 1], trial[layer, 2] = forms[layer, 0], xy, yy
                    found = merit(trial, variance, size)
                if found <= needed:
                    for j in range(widths[factor]):
                        base[run, first_base[factor] + j] = values[first_level[factor] + was, j]
                    continue

                for at in range(first, last):
                    column = columns[at]
                    step = steps[column]
                    matrix[run, column] += step
                    for layer in range(layers if step != 0 else 0):
                        for j in range(size):
                            new[layer, j] += step * inverses[layer, column, j]
                for layer in range(layers):
                    forms[layer, 1], forms[layer, 2] = trial[layer, 1], trial[layer, 2]
                levels[run, factor] = level
                excess[factor] += level - was
                downhill += found < current * (1 - 1e-9)
                current, moved = found, True

            if rate > 0:
                temperature = min(1.0, temperature * (1 + THERMOSTAT * max(-25, rate - downhill)))
            if moved:
                variance = update(inverses, forms, old, new, variance)
                score += np.log(current)
                if score > record and (penalty == 0 or dot(excess, excess) == 0):
                    record = score
                    for i in range(len(levels)):
                        for j in range(levels.shape[1]):
                            best[i, j] = levels[i, j]
    gauges[0], gauges[1], gauges[2] = temperature, score, record
