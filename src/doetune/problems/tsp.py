"""Symmetric travelling salesman instances: their distances, and a generator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]


def _euclidean(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.sqrt(((a - b) ** 2).sum(axis=-1)))


def _pseudo_euclidean(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.ceil(np.sqrt(((a - b) ** 2).sum(axis=-1) / 10)))


def _geographic(a: Floats, b: Floats) -> Floats:
    """Kilometres between places given as DDD.MM, with TSPLIB's own pi and radius of the earth."""
    a, b = (3.141592 * (np.trunc(x) + 5 * (x - np.trunc(x)) / 3) / 180 for x in (a, b))
    across = np.cos(a[..., 1] - b[..., 1])
    apart, together = np.cos(a[..., 0] - b[..., 0]), np.cos(a[..., 0] + b[..., 0])
    cosine = ((1 + across) * apart - (1 - across) * together) / 2
    return np.asarray(np.floor(6378.388 * np.arccos(np.clip(cosine, -1, 1)) + 1))


# Each is rounded to the nearest whole number afterwards, halves upwards.
METRICS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "EUC_2D": _euclidean,
    "EUC_3D": _euclidean,
    "MAN_2D": lambda a, b: np.abs(a - b).sum(axis=-1),
    "MAN_3D": lambda a, b: np.abs(a - b).sum(axis=-1),
    "MAX_2D": lambda a, b: np.abs(a - b).max(axis=-1),
    "MAX_3D": lambda a, b: np.abs(a - b).max(axis=-1),
    "CEIL_2D": lambda a, b: np.ceil(_euclidean(a, b)),
    "ATT": _pseudo_euclidean,
    "GEO": _geographic,
}


@dataclass(frozen=True, eq=False)
class Tsp:
    """Cities, numbered from 0.

    `data` holds a row of coordinates for each, or the distances when `metric` is ``EXPLICIT``.
    Every tour must use `fixed_edges`.
    """

    name: str
    metric: str
    data: Floats
    fixed_edges: tuple[tuple[int, int], ...] = ()

    def __len__(self) -> int:
        return len(self.data)

    def distances(self) -> NDArray[np.int64]:
        """The matrix of distances, with a zero diagonal."""
        matrix = np.empty((len(self), len(self)), dtype=np.int64)
        for start in range(0, len(self), 256):
            rows = self.data[start : start + 256]
            if self.metric != "EXPLICIT":
                rows = METRICS[self.metric](rows[:, None], self.data)
            matrix[start : start + 256] = np.floor(rows + 0.5)
        np.fill_diagonal(matrix, 0)
        return matrix

    def tour_length(self, tour: NDArray[np.int64]) -> int:
        return int(self.distances()[tour, np.roll(tour, 1)].sum())


def generate_tsp(cities: int, seed: int, clusters: int = 0) -> Tsp:
    """Cities in a square: uniform, or normally scattered around `clusters` centres."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, 1e5, (clusters or cities, 2))
    if clusters:
        places = places[rng.integers(clusters, size=cities)] + rng.normal(0, 5e3, (cities, 2))
    return Tsp(f"{'clustered' if clusters else 'uniform'}-{cities}-{seed}", "EUC_2D", places)


def generate_lognormal_tsp(cities: int, stdev: float, seed: int) -> Tsp:
    """Independent log-normal edge costs of mean 100 and deviation `stdev`, in whole numbers from 1.

    These are the instances of Ridge and Kudenko (2007). They do not obey the triangle inequality.
    """
    variance = np.log1p((stdev / 100) ** 2)
    rng = np.random.default_rng(seed)
    costs = rng.lognormal(np.log(100) - variance / 2, np.sqrt(variance), (cities, cities))
    costs = np.triu(np.maximum(np.rint(costs), 1), 1)
    return Tsp(f"lognormal-{cities}-{stdev:g}-{seed}", "EXPLICIT", costs + costs.T)
