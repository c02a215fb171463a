"""The shape of a surface of at most second order: steepest paths, ridges, the stationary point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import brentq

from doetune.errors import SpecError
from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints


@dataclass(frozen=True)
class Quadratic:
    """``slopes @ x + x @ bends @ x`` in coded units, up to a constant."""

    slopes: Floats
    bends: Floats

    @classmethod
    def measure(cls, surface: Callable[[Floats], Floats], origin: Floats, free: Ints) -> Self:
        """From a surface's values around `origin`, in the columns `free`. It is exact."""
        steps = np.eye(len(origin))[free]
        pairs = (steps[:, None] + steps).reshape(-1, len(origin))
        values = surface(origin + np.vstack([np.zeros(len(origin)), steps, -steps, pairs]))
        noise = 1e-13 * np.abs(values).max()
        up, down, both = np.split(values[1:] - values[0], [len(free), 2 * len(free)])
        slopes, bends = (up - down) / 2, (both.reshape(len(free), len(free)) - up - up[:, None]) / 2
        return cls(slopes * (np.abs(slopes) > noise), bends * (np.abs(bends) > noise))

    def __mul__(self, sign: int) -> Quadratic:
        return Quadratic(sign * self.slopes, sign * self.bends)

    def descent(self) -> Floats:
        """The unit step that lowers the surface fastest at the centre (Box and Wilson, 1951)."""
        if not self.slopes.any():
            raise SpecError("The surface has no slope at its centre. Try wider ranges.")
        return -self.slopes / float(np.linalg.norm(self.slopes))

    def ridge(self, radius: float) -> Floats:
        """The lowest point at a distance `radius` from the centre (Hoerl, 1959)."""
        values, vectors = np.linalg.eigh(self.bends)
        pulls, gaps = vectors.T @ self.slopes / 2, values - values[0]
        if not radius:
            return np.zeros(len(values))
        most = float(np.linalg.norm(pulls)) / radius
        least = 1e-13 * (most + gaps[-1]) or 1.0

        def excess(log: float) -> float:
            return float(np.linalg.norm(pulls / (gaps + np.exp(log)))) - radius

        if excess(np.log(least)) > 0:
            log = brentq(excess, np.log(least), np.log(2 * most), xtol=1e-14)
            return np.asarray(vectors @ (-pulls / (gaps + np.exp(log))))
        # The slopes have no part along the lowest bend, so the rest of the way runs along that.
        point = -pulls / (gaps + least)
        point[0] = np.sqrt(max(radius**2 - point[1:] @ point[1:], 0))
        return np.asarray(vectors @ point)

    def stationary(self) -> tuple[Floats, Floats, Floats]:
        """The stationary point, the eigenvalues from the highest, and their vectors as rows.

        Along a direction without a bend, the point stays at the centre.
        """
        values, vectors = np.linalg.eigh(self.bends)
        values[np.abs(values) < 1e-9 * np.abs(values).max()] = 0
        point = -np.linalg.pinv(self.bends, 1e-9, hermitian=True) @ self.slopes / 2
        return point, values[::-1], vectors.T[::-1]
