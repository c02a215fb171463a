"""Search for regular fractions of least aberration, and write them to `generators.txt`.

    uv run python tools/find_generators.py

For each number of runs, the best few designs of each number of factors are kept. Sweeps upward add
every possible column to them, and sweeps downward remove one, until a sweep finds nothing new. The
sweeps start from the full factorial, and from large designs that adding good columns does not
reach: doubled ones, and the check matrices of cyclic and quasi-cyclic codes.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from doetune.designs import aberration
from doetune.designs.aberration import LONGEST_WORD, as_generators, doubled

# By the number of basic factors: the most factors, and how many designs of each size are kept.
SEARCHES = {
    2: (2, 10),
    3: (4, 10),
    4: (8, 10),
    5: (16, 50),
    6: (32, 100),
    7: (64, 400),
    8: (80, 100),
    9: (64, 60),
    10: (64, 40),
    11: (64, 20),
    12: (65, 10),
}
# Unions of orbits are slow to try, and the other sizes do well without them.
UNION_BASICS = (10, 11)
UNION_TRIES = 20
HEADER = """\
# Regular two-level fractions of least aberration, written by tools/find_generators.py.
# A line holds the number of basic factors, then the generators, whose bits name basic factors.
"""


def orbit(start: int, modulus: int, basic: int) -> list[int]:
    """`start` times each power of x, modulo a binary polynomial; empty if they are too many."""
    columns = [start]
    while len(columns) <= SEARCHES[basic][0]:
        column = columns[-1] << 1
        column ^= modulus * (column >> basic)
        if column == start:
            return columns
        columns.append(column)
    return []


def cyclic_columns(basic: int, rng: np.random.Generator) -> Iterator[list[int]]:
    """Single orbits, and random unions of orbits that keep resolution V."""
    for modulus in range(2**basic + 1, 2 ** (basic + 1), 2):
        if not (first := orbit(1, modulus, basic)):
            continue
        yield first
        if basic not in UNION_BASICS or len(first) % 2 == 0:
            continue
        orbits = {
            min(own): own for start in range(1, 2**basic) if (own := orbit(start, modulus, basic))
        }
        for _ in range(UNION_TRIES):
            counts, columns = aberration.product_counts([], basic, longest=3), list[int]()
            for start in rng.permutation(list(orbits)).tolist():
                grown = counts
                for column in orbits[start]:
                    if grown[:, column].any():
                        break
                    aberration.add_column(grown := grown.copy(), column)
                else:
                    counts, columns = grown, columns + orbits[start]
            yield columns


class Search:
    """`kept[factors]` maps each word-length pattern to the columns of a design that has it."""

    def __init__(self, basic: int) -> None:
        self.basic = basic
        self.most, self.width = SEARCHES[basic]
        self.kept: dict[int, dict[tuple[int, ...], list[int]]] = {
            factors: {} for factors in range(basic, self.most + 1)
        }
        self.done: set[tuple[int, tuple[int, ...], int]] = set()

    def start_from(self, columns: list[int]) -> None:
        if len(columns) in self.kept and len(columns) - len(as_generators(columns)) == self.basic:
            words = aberration.product_counts(columns, self.basic)[1:, 0]
            if not words[:3].any():
                self.kept[len(columns)][tuple(words.tolist())] = columns

    def run(self) -> None:
        before = -1
        while len(self.done) > before:
            before = len(self.done)
            for factors in range(self.most, self.basic + 1, -1):
                self.step(factors, -1)
            for factors in range(self.basic, self.most):
                self.step(factors, 1)

    def step(self, factors: int, change: int) -> None:
        found = self.kept[factors + change]
        worst = max(found) if len(found) >= self.width else (0, 0, 1)
        for pattern, columns in self.kept[factors].items():
            if (factors, pattern, change) in self.done:
                continue
            self.done.add((factors, pattern, change))
            moves, patterns = self.neighbours(columns, change)
            for move, new in zip(moves.tolist(), map(tuple, patterns.T.tolist()), strict=True):
                if new < worst and new not in found:
                    found[new] = sorted(set(columns) ^ {move})
        self.kept[factors + change] = dict(sorted(found.items())[: self.width])

    def neighbours(self, columns: list[int], change: int) -> tuple[np.ndarray, np.ndarray]:
        """The best columns to add or remove, and the pattern that each leaves."""
        counts = aberration.product_counts(columns, self.basic)
        if change > 0:
            moves = np.flatnonzero(counts[:3].sum(axis=0) == 0)
            patterns = counts[1:, :1] + counts[:-1, moves]
        else:
            # Undo `add_column`, at the two products that matter: 0 and the column itself.
            moves = np.array(columns)
            words, holding = np.ones_like(moves), np.zeros_like(moves)
            patterns = np.empty((LONGEST_WORD, len(moves)), dtype=np.int64)
            for length in range(1, LONGEST_WORD + 1):
                words, holding = counts[length, 0] - holding, counts[length, moves] - words
                patterns[length - 1] = words
            # Without a column that is in no word, the runs would repeat.
            in_words = (patterns != counts[1:, :1]).any(axis=0)
            moves, patterns = moves[in_words], patterns[:, in_words]
        patterns, first = np.unique(patterns, axis=1, return_index=True)
        return moves[first][:20], patterns[:, :20]


def main() -> None:
    lines = []
    smaller: list[list[int]] = []
    for basic in SEARCHES:
        started = time.process_time()
        search = Search(basic)
        starts = [
            [1 << bit for bit in range(basic)],
            *cyclic_columns(basic, np.random.default_rng(1)),
        ]
        for columns in smaller:
            starts.append(doubled(columns, basic - 1, basic))
            # The fold-over with one more factor, which lengthens every odd word.
            starts.append([column | 1 << (basic - 1) for column in [0, *columns]])
        for columns in starts:
            search.start_from(columns)
        search.run()
        smaller = [next(iter(kept.values())) for kept in search.kept.values() if kept]
        lines += [(basic, *as_generators(each)) for each in smaller if len(each) > basic + 1]
        print(f"{2**basic} runs: {time.process_time() - started:.1f} s", flush=True)
    text = HEADER + "".join(" ".join(map(str, line)) + "\n" for line in lines)
    Path(aberration.__file__).with_name("generators.txt").write_text(text, encoding="ascii")


if __name__ == "__main__":
    main()
