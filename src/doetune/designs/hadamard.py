"""Plackett-Burman and definitive screening designs, from Paley's (1933) matrices."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from doetune.errors import SpecError
from doetune.space.parameters import Floats

MAX_ORDER = 1024


def _prime_power(number: int) -> tuple[int, int] | None:
    """The odd prime of which `number` is a power, and the exponent."""
    if number < 3 or number % 2 == 0:
        return None
    prime = next(each for each in range(3, number + 1, 2) if number % each == 0)
    exponent = round(np.log(number) / np.log(prime))
    return (prime, exponent) if prime**exponent == number else None


def _field_powers(prime: int, degree: int) -> Iterator[list[tuple[int, ...]]]:
    """The powers of x modulo each primitive polynomial, as tuples of coefficients."""
    one = (1,) + (0,) * (degree - 1)
    for taps in product(range(1, prime), *[range(prime)] * (degree - 1)):
        powers = [one]
        while len(powers) == 1 or powers[-1] != one:
            *lower, top = powers[-1]
            shifted = zip((0, *lower), taps, strict=True)
            powers.append(tuple((each + top * tap) % prime for each, tap in shifted))
        if len(powers) == prime**degree:
            yield powers[:-1]


def _paley(prime: int, degree: int) -> Floats:
    """The conference matrix that says which differences in a finite field are squares."""
    size = prime**degree
    places = prime ** np.arange(degree)
    character = np.zeros(size)
    character[np.array(next(_field_powers(prime, degree))) @ places] = np.resize([1, -1], size - 1)
    digits = np.arange(size)[:, None] // places % prime
    matrix = np.zeros((size + 1, size + 1))
    matrix[0, 1:] = 1
    matrix[1:, 0] = 1 if size % 4 == 1 else -1
    matrix[1:, 1:] = character[(digits - digits[:, None]) % prime @ places]
    return matrix


def _has_conference(order: int) -> bool:
    return bool(_prime_power(order - 1)) or (order % 8 == 0 and _has_conference(order // 2))


def _conference(order: int) -> Floats:
    """Orthogonal columns of ±1 with a zero diagonal; skew if the order is a multiple of 4."""
    if field := _prime_power(order - 1):
        return _paley(*field)
    half, eye = _conference(order // 2), np.eye(order // 2)
    return np.block([[half, half + eye], [half - eye, -half]])


def _has_hadamard(order: int) -> bool:
    half = order // 2
    return order % 4 == 0 and (
        _has_conference(order) or _has_conference(half) or _has_hadamard(half)
    )


def _hadamard(order: int) -> Floats:
    if _has_conference(order):
        return _conference(order) + np.eye(order)
    if _has_conference(order // 2):
        half, eye = _conference(order // 2), np.eye(order // 2)
        return np.block([[half + eye, half - eye], [half.T - eye, -half.T - eye]])
    half = _hadamard(order // 2)
    return np.block([[half, half], [half, -half]])


def plackett_burman_sizes(factors: int) -> list[int]:
    """The numbers of runs on offer: multiples of 4, of which the first one missing is 92."""
    return [runs for runs in range(factors + 1, MAX_ORDER + 1) if _has_hadamard(runs)]


def plackett_burman(factors: int, runs: int | None = None) -> Floats:
    """Balanced, orthogonal columns of ±1, by default in the fewest runs."""
    runs = _size(runs, plackett_burman_sizes(factors), factors)
    matrix = _hadamard(runs)
    # With these signs the first column is constant, and in the last run every factor is low.
    matrix *= -matrix[:, :1] * matrix[:1] * matrix[0, 0]
    return matrix[::-1, 1 : factors + 1]


def definitive_sizes(factors: int) -> list[int]:
    """The numbers of runs on offer, without centre runs."""
    return [2 * order for order in range(max(factors, 4), MAX_ORDER + 1) if _has_conference(order)]


def definitive(factors: int, runs: int | None = None) -> Floats:
    """A conference matrix and its mirror image (Xiao, Lin and Bai, 2012), without centre runs.

    Main effects are orthogonal to each other, and to all squares and two-factor interactions.
    """
    half = _conference(_size(runs, definitive_sizes(factors), factors) // 2)[:, :factors]
    return np.vstack([half, -half]) + 0.0


def _size(runs: int | None, sizes: list[int], factors: int) -> int:
    if not sizes or (runs is not None and runs not in sizes):
        raise SpecError(f"This design for {factors} factors comes in {sizes[:5]} runs, not {runs}.")
    return runs or sizes[0]
