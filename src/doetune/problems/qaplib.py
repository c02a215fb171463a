"""Reading instances and solutions in QAPLIB's format (Burkard, Karisch and Rendl, 1997)."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from doetune.errors import DoetuneWarning
from doetune.problems.files import numbered_lines, refuse
from doetune.problems.qap import Ints, Qap

MAX_SIZE = 1000
MAX_BYTES = 30_000_000
# Costs, and the sums of a few that a search forms, stay exact in double precision.
MAX_COST = 10**14

_WHOLE = re.compile(r"([+-]?[0-9]{1,15})(\.0*)?")


def _numbers(path: Path) -> Ints:
    """All numbers of a file. Line ends mean nothing, since the rows of a matrix may wrap."""
    numbers = []
    for place, line in numbered_lines(path, MAX_BYTES):
        for word in re.findall(r"[^\s,;]+", line):
            if not (match := _WHOLE.fullmatch(word)):
                refuse(
                    path,
                    f"line {place} holds {word[:40]!r}. Write only whole numbers of up to 15 "
                    "digits, with spaces between them, and save the file as plain UTF-8 text.",
                )
            numbers.append(int(match[1]))
    if not numbers:
        refuse(path, "it is empty. A QAPLIB file starts with the instance's size.")
    return np.array(numbers, dtype=np.int64)


def read_qap(path: Path) -> Qap:
    """The instance in a ``.dat`` file, named after the file.

    A ``.sln`` file of the same name beside it gives the best-known cost.
    """
    numbers = _numbers(path)
    if not 2 <= (size := int(numbers[0])) <= MAX_SIZE:
        refuse(path, f"its first number, the size, is {size}. Use sizes of 2 to {MAX_SIZE}.")
    if len(numbers) - 1 != 2 * size**2:
        refuse(
            path,
            f"{len(numbers) - 1} numbers follow the size, where two matrices of {size} by {size} "
            f"call for {2 * size**2}. Check the size, that the file is whole, and that no number "
            "holds a comma.",
        )
    flows, distances = numbers[1:].reshape(2, size, size)
    a, b = (np.sort(np.abs(matrix), axis=None).astype(float) for matrix in (flows, distances))
    if a @ b > MAX_COST:
        refuse(path, f"its costs may exceed {MAX_COST:g}. Scale one of the matrices down.")
    instance = Qap(path.stem, flows, distances)
    for solution in map(path.with_suffix, (".sln", ".SLN")):
        if solution.exists():
            return replace(instance, best_known=instance.cost(read_solution(solution, instance)))
    return instance


def read_solution(path: Path, instance: Qap) -> Ints:
    """The location of each facility in a ``.sln`` file, numbered from 0.

    Published files count from 0 or from 1, and some list the facility at each location, so the
    reading that has the stated cost is taken. Where a better assignment was put under an old cost,
    the assignment counts, with a warning.
    """
    numbers, size = _numbers(path), len(instance)
    if numbers[0] != size:
        refuse(
            path,
            f"its first number, the size, is {numbers[0]}, but {instance.name} has size {size}. "
            "Use that instance's own solution, or remove the file.",
        )
    if len(numbers) != size + 2:
        refuse(
            path,
            f"it holds {len(numbers)} numbers where the size, the cost and {size} locations make "
            f"{size + 2}. Check that the file is whole, and that the cost holds no comma.",
        )
    stated, listed = int(numbers[1]), numbers[2:] - (0 not in numbers[2:])
    if (np.sort(listed) != np.arange(size)).any():
        refuse(path, f"after the size and the cost, it must list each of 1 to {size} once.")
    readings = {instance.cost(places): places for places in (listed.argsort(), listed)}
    if stated in readings:
        return readings[stated]
    cost = min(readings)
    mismatch = f"it states a cost of {stated}, but its assignment costs {cost}."
    if cost > stated:
        refuse(path, f"{mismatch} Check that it belongs to {instance.name}, or remove it.")
    warnings.warn(f"{path}: {mismatch} The lower cost is used.", DoetuneWarning, stacklevel=2)
    return readings[cost]
