"""The Gaussian process of a long study, at a cost that grows only in step with the runs.

The surfaces are interpolated from their values at a few hundred of the runs, and what that misses
at a run counts as noise there (FITC; Snelson and Ghahramani, 2006). All runs inform those values.
"""

import numpy as np
from scipy.linalg import blas, cholesky, lapack, solve_triangular
from scipy.sparse.linalg import LinearOperator

from doetune.space.parameters import Floats
from doetune.surfaces.gaussian_process import LEVEL_VARIANCE, Layout, Process
from doetune.surfaces.scores import Ints

CANDIDATES, KNOTS = 1000, 500
# Rows of the kernel that are computed at once, to stay within the processor's cache.
CHUNK = 250


def latest_and_earlier(count: int, most: int) -> Ints:
    """At most so many rows: the latest, which lie near the optimum, and a sample of the rest."""
    if count <= most:
        return np.arange(count)
    split = count - most // 2
    earlier = np.linspace(0, split - 1, most // 2).astype(np.intp)
    return np.concatenate([earlier, np.arange(split, count)])


class SparseProcess(Process):
    def __init__(self, layout: Layout, theta: Floats) -> None:
        super().__init__(layout, theta)
        count = len(layout.instances)
        candidates = layout.take(latest_and_earlier(count, CANDIDATES))
        # Each knot is the candidate that those before it say least about.
        covariance = self._covariance(candidates, candidates)
        factor, pivots, rank, _ = lapack.dpstrf(covariance, tol=self.noise / 1e4, lower=True)
        rank = min(rank, KNOTS)
        self._knots = candidates.take(pivots[:rank] - 1)
        self._root = np.tril(factor[:rank, :rank])
        # Independent standard normal weights on these columns make the scores, less noise.
        basis = np.empty((count, rank + len(layout.log_sizes)))
        for rows in np.array_split(np.arange(count), -(-count // CHUNK)):
            cross = self._covariance(layout.take(rows), self._knots)
            basis[rows, :rank] = blas.dtrsm(1, self._root, cross.T, lower=True).T
        basis[:, rank:] = self.offset**0.5 * layout.membership
        whole = self.kernel.variances(layout.features) * np.diag(self.coupling)[layout.instances]
        missed = whole + LEVEL_VARIANCE + self.offset - np.einsum("ij,ij->i", basis, basis)
        self._scales = (self.noise + np.maximum(missed, 0)) ** -0.5
        basis *= self._scales[:, None]
        self._learnt = cholesky(basis.T @ basis + np.eye(basis.shape[1]), lower=True)
        self._shared = blas.dtrsm(1, self._learnt, basis.T, lower=True, overwrite_b=True)
        self._shared *= self._scales
        # Woodbury's identity: the precision of the noise, less that which the runs share.
        own, shared = self._scales**2, self._shared

        def times(columns: Floats) -> Floats:
            return np.asarray((own * columns.T).T - shared.T @ (shared @ columns))

        self.precision = LinearOperator((count, count), times, matmat=times, dtype=float)
        self.diagonal = own - np.einsum("ij,ij->j", shared, shared)

    def _covariance(self, first: Layout, second: Layout) -> Floats:
        coupling = self.coupling[first.instances].take(second.instances, axis=1)
        return np.asarray(self.kernel(first.features, second.features) * coupling + LEVEL_VARIANCE)

    def _support(self, scores: Floats) -> tuple[Layout, Floats, Floats]:
        rank = len(self._root)
        to_weights = solve_triangular(self._root, np.eye(rank), lower=True)
        left = solve_triangular(
            self._learnt, np.eye(len(self._learnt), rank) @ to_weights, lower=True
        )
        precision = to_weights.T @ to_weights - left.T @ left
        return self._knots, precision, left.T @ (self._shared @ scores)
