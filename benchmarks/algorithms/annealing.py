"""Simulated annealing on spin glasses. The energies of large instances dwarf those of small."""

import numpy as np
from numba import njit

import doetune as dt

SPACE = dt.Space(
    {
        "temperature": dt.Real(0.05, 50, log=True),
        "cooling": dt.Real(0.5, 0.999),
        "sweeps": dt.Int(1, 30, log=True),
    }
)
TEST_SEEDS = 5
SWEEPS = 60


def instance(rng):
    """A torus with Gaussian couplings, as each spin's four neighbours and the couplings to them."""
    side = int(rng.integers(6, 24))
    grid, bonds = np.arange(side**2).reshape(side, side), rng.normal(size=(2, side, side))
    near = [np.roll(grid, step, axis) for step in (-1, 1) for axis in (0, 1)]
    couplings = [*bonds, np.roll(bonds[0], 1, 0), np.roll(bonds[1], 1, 1)]
    return np.stack(near, -1).reshape(-1, 4), np.stack(couplings, -1).reshape(-1, 4)


def run(config, glass, seed):
    return _anneal(*glass, config["temperature"], config["cooling"], config["sweeps"], seed)


@njit(cache=True)
def _anneal(near, couplings, temperature, cooling, sweeps, seed):
    np.random.seed(seed)
    spins = np.where(np.random.random(len(near)) < 0.5, -1.0, 1.0)
    energy = 0.0
    for sweep in range(SWEEPS + 1):
        heat = temperature * cooling ** (sweep // sweeps)
        for at in range(len(near)):
            field = 0.0
            for side in range(4):
                field += couplings[at, side] * spins[near[at, side]]
            rise = 2 * spins[at] * field
            if sweep == SWEEPS:
                energy -= rise / 4
            elif rise < 0 or np.random.random() < np.exp(-rise / heat):
                spins[at] = -spins[at]
    return energy
