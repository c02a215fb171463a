"""SuperLU's incomplete factors as a preconditioner for BiCGSTAB, on convection and diffusion.

The cost counts multiplications. A singular factor, or no convergence, costs `FAILURE` a row.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, bicgstab, spilu

import doetune as dt

SPACE = dt.Space(
    {
        "drop_tol": dt.Real(1e-5, 0.9, log=True),
        "fill_factor": dt.Real(1, 20, log=True),
        "drop_rule": dt.Choice(["basic", "basic,area", "basic,prows", "basic,column"]),
        "permc_spec": dt.Choice(["NATURAL", "MMD_ATA", "MMD_AT_PLUS_A", "COLAMD"]),
        "diag_pivot_thresh": dt.Real(0, 1),
        "relax": dt.Int(1, 10),
    }
)
TEST_SEEDS = 1
ITERATIONS, FAILURE = 25, 4000


def instance(rng):
    side = int(rng.integers(8, 20))
    winds, weights = rng.normal(0, 1.5, 2), 10 ** rng.uniform(-0.5, 0.5, 2)
    x, y = (
        weight * sparse.diags([-1 - wind, 2, wind - 1], [-1, 0, 1], (side, side))
        for wind, weight in zip(winds, weights, strict=True)
    )
    return sparse.csc_array(sparse.kronsum(x, y))


def run(config, matrix, seed):
    rows, steps = matrix.shape[0], []
    try:
        factors = spilu(matrix, **config)
    except RuntimeError:
        return FAILURE * rows
    right = np.random.default_rng(seed).normal(size=rows)
    solver = LinearOperator(matrix.shape, factors.solve, dtype=float)
    with np.errstate(all="ignore"):
        failed = bicgstab(
            matrix, right, rtol=1e-6, maxiter=ITERATIONS, M=solver, callback=steps.append
        )[1]
    work = factors.nnz**2 / rows + 2 * (len(steps) + 1) * (factors.nnz + matrix.nnz)
    return FAILURE * rows if failed else work
