"""Optimal tour lengths, proved once and kept in the user's cache folder."""

import hashlib
import json
import math
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from doetune.errors import SpecError
from doetune.problems.exact import Ints, UnprovedError, shortest_tour
from doetune.problems.tsp import Tsp

MAX_CITIES = 2048


def optimum(instance: Tsp, seconds: float = math.inf) -> int:
    """The length of the shortest tour.

    If that is not proved within `seconds`, an `UnprovedError` is raised and nothing is kept.
    """
    if not 3 <= len(instance) <= MAX_CITIES or instance.fixed_edges:
        raise SpecError(
            f"{instance.name}: the exact solver takes 3 to {MAX_CITIES} cities and no fixed "
            "edges. Leave it out."
        )
    costs = instance.distances()
    digest = hashlib.sha256(costs.astype("<i8").tobytes()).hexdigest()
    path = user_cache_path("doetune") / "optima" / f"{digest}.json"
    with ExitStack() as stack:
        # Workers that want the same optimum wait for the first. A cache that cannot be written
        # only costs time.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if (length := _kept(path, costs)) is not None:
            return length
        try:
            tour = shortest_tour(costs, seconds)
        except UnprovedError as error:
            raise UnprovedError(
                f"{instance.name}: {error} Allow more time, or use a smaller instance."
            ) from None
        length = _length(costs, tour)
        with suppress(OSError):
            path.write_text(json.dumps({"length": length, "tour": tour.tolist()}))
        return length


def _length(costs: Ints, tour: Ints) -> int:
    return int(costs[tour, np.roll(tour, 1)].sum())


def _kept(path: Path, costs: Ints) -> int | None:
    """The length in a file of the cache, unless the file is missing, cut short or damaged."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        entry = json.loads(path.read_text())
        if sorted(entry["tour"]) == list(range(len(costs))):
            length = _length(costs, np.array(entry["tour"]))
            return length if length == entry["length"] else None
    return None
