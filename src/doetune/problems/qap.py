"""Quadratic assignment instances: their costs, and a generator."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Qap:
    """Facilities and as many locations, both numbered from 0.

    Either matrix may be asymmetric or have a diagonal. `best_known` is the cost of the best
    published assignment, which need not be optimal.
    """

    name: str
    flows: Ints
    distances: Ints
    best_known: int | None = None

    def __len__(self) -> int:
        return len(self.flows)

    def cost(self, places: Ints) -> int:
        """The sum of flow times distance, with facility i at location ``places[i]``."""
        return int((self.flows * self.distances[np.ix_(places, places)]).sum())

    def mean_cost(self) -> float:
        """The mean cost of all assignments: a yardstick for the instance."""
        size = len(self)
        own = [int(matrix.trace()) for matrix in (self.flows, self.distances)]
        between = (int(self.flows.sum()) - own[0]) * (int(self.distances.sum()) - own[1])
        return own[0] * own[1] / size + between / (size * (size - 1))


def generate_qap(size: int, seed: int, kind: Literal["uniform", "grid"] = "uniform") -> Qap:
    """A symmetric instance with zero diagonals.

    ``uniform`` draws flows and distances from 0 to 99, like QAPLIB's unstructured class. ``grid``
    has Manhattan distances on a near-square grid, and flows of 1 to 10 between half of the pairs.
    """
    rng = np.random.default_rng(seed)
    if kind == "grid":
        cells = np.column_stack(np.divmod(np.arange(size), int(np.ceil(np.sqrt(size)))))
        distances = np.abs(cells[:, None] - cells).sum(axis=-1)
        flows = rng.integers(1, 11, (size, size)) * rng.integers(2, size=(size, size))
    else:
        flows, distances = rng.integers(100, size=(2, size, size))
    flows, distances = np.triu(flows, 1), np.triu(distances, 1)
    return Qap(f"{kind}-{size}-{seed}", flows + flows.T, distances + distances.T)
