"""Reading symmetric instances and tours in TSPLIB's format (Reinelt, 1991)."""

import math
import re
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from doetune.errors import suggest
from doetune.problems.files import numbered_lines, refuse
from doetune.problems.tsp import METRICS, Floats, Tsp

MAX_CITIES = 10_000
MAX_BYTES = 100_000_000
MAX_NUMBER = 1e10

# Which triangle each format lists row by row, and whether with the diagonal. The columns of one
# triangle are the rows of the other.
_TRIANGLES = {
    "UPPER_ROW": (np.triu_indices, 1),
    "LOWER_COL": (np.triu_indices, 1),
    "UPPER_DIAG_ROW": (np.triu_indices, 0),
    "LOWER_DIAG_COL": (np.triu_indices, 0),
    "LOWER_ROW": (np.tril_indices, -1),
    "UPPER_COL": (np.tril_indices, -1),
    "LOWER_DIAG_ROW": (np.tril_indices, 0),
    "UPPER_DIAG_COL": (np.tril_indices, 0),
}


class _File:
    """A file as its ``KEY: value`` entries and the numbers of its sections."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, str] = {}
        self.sections: dict[str, list[float]] = {}
        numbers: list[float] | None = None
        for place, line in numbered_lines(path, MAX_BYTES):
            line = line.strip()
            key, colon, value = (part.strip() for part in line.partition(":"))
            if (key := key.upper()) == "EOF":
                break
            if key.endswith("_SECTION"):
                numbers = self.sections.setdefault(key, [])
            elif colon and re.fullmatch("[A-Z_]+", key):
                self.entries[key], numbers = value, None
            elif numbers is not None:
                numbers += [self._number(word, place) for word in line.split()]
            elif line:
                self.refuse(
                    f"line {place}, {line[:40]!r}, is neither KEY: value nor in a section. "
                    "Save the file as plain UTF-8 text in TSPLIB's format."
                )

    def refuse(self, why: str) -> NoReturn:
        refuse(self.path, why)

    def _number(self, word: str, place: int) -> float:
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if not abs(number) <= MAX_NUMBER:
            self.refuse(
                f"line {place} holds {word[:40]!r}. Write numbers up to {MAX_NUMBER:g}, such as "
                "12.5, with spaces between them."
            )
        return number

    def word(self, key: str, known: list[str] | None = None) -> str:
        """The first word of an entry. Some files go on with a remark."""
        if not (words := self.entries.get(key, "").upper().split()):
            self.refuse(f"it has no line {key}: value. Add one.")
        if known and words[0] not in known:
            self.refuse(f"{key} {words[0]} is not supported. {suggest(words[0], known)}")
        return words[0]

    def numbers(self, section: str, count: int) -> Floats:
        found = self.sections.get(section, [])
        if len(found) != count:
            self.refuse(
                f"{section} holds {len(found)} numbers where the header calls for {count}. "
                "Check DIMENSION, and that the file is whole."
            )
        return np.array(found)

    def order(self, labels: Floats, section: str) -> NDArray[np.int64]:
        """City numbers counted from 0, if they name each city once."""
        if not len(labels) or (np.sort(labels) != np.arange(len(labels)) + labels.min()).any():
            self.refuse(f"{section} must number each city once, from 1 to {len(labels)}.")
        return np.asarray(labels - labels.min(), dtype=np.int64)


def read_tsp(path: Path) -> Tsp:
    """The instance in a ``.tsp`` file. It is named after the file, since NAME is not unique."""
    file = _File(path)
    if "TYPE" in file.entries:
        file.word("TYPE", ["TSP"])
    size = file.word("DIMENSION")
    if not re.fullmatch("[0-9]{1,9}", size) or not 3 <= (cities := int(size)) <= MAX_CITIES:
        file.refuse(f"DIMENSION is {size[:20]}. Use instances of 3 to {MAX_CITIES} cities.")
    metric = file.word("EDGE_WEIGHT_TYPE", [*METRICS, "EXPLICIT"])
    if metric == "EXPLICIT":
        data = _matrix(file, cities)
    else:
        width = 4 if metric.endswith("3D") else 3
        rows = file.numbers("NODE_COORD_SECTION", cities * width).reshape(cities, width)
        data = rows[file.order(rows[:, 0], "NODE_COORD_SECTION").argsort(), 1:]
    ends = [each - 1 for each in file.sections.get("FIXED_EDGES_SECTION", []) if each != -1]
    if len(ends) % 2 or not set(ends) <= set(range(cities)):
        file.refuse(f"FIXED_EDGES_SECTION must hold pairs of cities from 1 to {cities}.")
    edges = zip(map(int, ends[::2]), map(int, ends[1::2]), strict=True)
    return Tsp(path.stem, metric, data, tuple(edges))


def _matrix(file: _File, cities: int) -> Floats:
    layout = file.word("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
    if layout == "FULL_MATRIX":
        matrix = file.numbers("EDGE_WEIGHT_SECTION", cities**2).reshape(cities, cities)
        if (matrix != matrix.T).any():
            file.refuse("its distances are not symmetric. Use symmetric instances only.")
        return matrix
    indices, offset = _TRIANGLES[layout]
    side = cities - abs(offset)
    weights = file.numbers("EDGE_WEIGHT_SECTION", side * (side + 1) // 2)
    rows, columns = indices(cities, offset)
    matrix = np.zeros((cities, cities))
    matrix[rows, columns] = matrix[columns, rows] = weights
    return matrix


def read_tour(path: Path) -> NDArray[np.int64]:
    """The cities of the first tour in a ``.tour`` file, numbered from 0."""
    file = _File(path)
    cities = [*file.sections.get("TOUR_SECTION", []), -1]
    return file.order(np.array(cities[: cities.index(-1)]), "TOUR_SECTION")
