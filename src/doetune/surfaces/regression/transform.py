"""Power transforms of a response, and the choice of one by Box and Cox (1964)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import boxcox, chdtri, stdtrit

from doetune.checks import finite
from doetune.errors import SpecError, suggest
from doetune.space.parameters import Floats
from doetune.surfaces.regression.least_squares import Basis

POWERS = np.linspace(-3, 3, 49)
# Powers with a meaning. The log goes first, since every prediction on its scale can be turned back.
USUAL = (1, 0, 0.5, -0.5, -1, 2, -2)
LEAST_FREEDOM = 3
NAMED = {"none": 1, "log": 0, "log10": 0, "sqrt": 0.5}


@dataclass(frozen=True)
class Transform:
    """``(y + offset) ** power``, where a power of 0 stands for the logarithm."""

    power: float = 1
    offset: float = 0
    decimal: bool = False

    @property
    def direction(self) -> int:
        """1 if the transform rises with the response, -1 if it falls."""
        return -1 if self.power < 0 else 1

    def name(self, response: str) -> str:
        inner = f"{response} + {self.offset:.3g}" if self.offset else response
        if self.power in (0, 0.5):
            return f"{'sqrt' if self.power else 'log10' if self.decimal else 'log'}({inner})"
        inner = f"({inner})" if self.offset else inner
        return {1: inner, -1: f"1/{inner}"}.get(self.power, f"{inner}^{self.power:g}")  # type: ignore[call-overload,no-any-return]

    def forward(self, values: Floats) -> Floats:
        if self.power:
            return (values + self.offset) ** self.power
        return np.asarray((np.log10 if self.decimal else np.log)(values + self.offset))

    def backward(self, values: Floats) -> Floats:
        """To natural units. What no response maps to gives the nearest end: 0 or infinity."""
        if self.power == 1:
            return values
        with np.errstate(over="ignore", divide="ignore"):
            if self.power:
                natural = np.maximum(values, 0) ** (1 / self.power)
            else:
                natural = 10**values if self.decimal else np.exp(values)
        return np.maximum(natural - self.offset, 0)


def zero_offset(values: Floats) -> float:
    """What to add to responses that reach zero: q1^2 / q3 of the positive ones' quartiles.

    Unlike the smallest positive value, it does not shrink with the number of runs.
    """
    if values.min() > 0:
        return 0.0
    lower, upper = np.quantile(values[values > 0], [0.25, 0.75]) if values.any() else (1, 1)
    return float(f"{lower * lower / upper:.12g}")


def named_transform(transform: str | float, values: Floats, response: str) -> Transform:
    """The transform that the user asked for, with an offset if it needs one."""
    if isinstance(transform, str) and transform not in NAMED:
        raise SpecError(
            f"transform {transform!r} is unknown. {suggest(transform, ['auto', *NAMED])} "
            "Or give a power."
        )
    power = NAMED[transform] if isinstance(transform, str) else finite(transform, "transform")
    if abs(power) > POWERS[-1]:
        raise SpecError(f"transform must be a power from -3 to 3, not {power:g}.")
    if power != 1 and values.min() < 0:
        raise SpecError(
            f"{response!r} goes down to {values.min():g}, and transform {transform!r} needs "
            'values of at least 0. Use "none", or add a constant to the response.'
        )
    return Transform(power, zero_offset(values) if power <= 0 else 0, transform == "log10")


@dataclass(frozen=True)
class BoxCox:
    """The likeliest power, from -3 to 3, and its 95% intervals.

    Attributes
    ----------
    low, high
        By the likelihood ratio.
    t_low, t_high
        By Student's t, which allows for few degrees of freedom.
    chosen
        A usual power within the t interval, 1 and then 0 if they are, or else the likeliest.
    profile
        The log-likelihood at `POWERS`, less its maximum.
    """

    power: float
    low: float
    high: float
    t_low: float
    t_high: float
    chosen: Transform
    profile: Floats


def box_cox(basis: Basis, values: Floats, doubtful: bool = False) -> BoxCox | None:
    """None for a response that is negative or constant, or with too few degrees of freedom.

    A `doubtful` model may lack terms, for which an odd power could stand in. Then only the log is
    chosen, or no transform.
    """
    if values.min() < 0 or not np.ptp(values) or basis.freedom < LEAST_FREEDOM:
        return None
    offset = zero_offset(values)
    scaled = (values + offset) / np.exp(np.log(values + offset).mean())
    floor = 1e-24 * len(values) * scaled.var()

    def logs(powers: Floats) -> Floats:
        """The log of the residual sum of squares, after scaling by the geometric mean."""
        changed = np.clip(boxcox(scaled, powers[:, None]), -1e140, 1e140)
        changed -= (changed @ basis.q) @ basis.q.T
        return np.asarray(np.log(np.einsum("ij,ij->i", changed, changed) + floor))

    def at(power: float) -> float:
        return float(logs(np.array([power]))[0])

    curve = logs(POWERS)
    nearest = int(curve.argmin())
    around = POWERS[[max(nearest - 1, 0), min(nearest + 1, len(POWERS) - 1)]]
    found = minimize_scalar(at, bounds=around, method="bounded", options={"xatol": 1e-8})
    least, power = min((found.fun, found.x), (curve[nearest], POWERS[nearest]))

    def interval(rise: float) -> list[float]:
        ends = []
        for side in (power > POWERS, power < POWERS):
            beyond = POWERS[side & (curve > least + rise)]
            if len(beyond):
                outer = beyond[np.abs(beyond - power).argmin()]
                ends.append(float(brentq(lambda p: at(p) - least - rise, power, outer, xtol=1e-8)))
            else:
                ends.append(float(POWERS[-1 if ends else 0]))
        return ends

    low, high = interval(np.log1p(stdtrit(basis.freedom, 0.975) ** 2 / basis.freedom))
    inside = [each for each in USUAL if low <= each <= high]
    chosen = min(inside, key=lambda each: abs(each - power), default=round(float(power), 2))
    chosen = min(max(inside[0] if inside[:1] in ([1], [0]) else chosen, -2), 2)
    if doubtful and chosen:
        chosen = 1
    first, last = interval(chdtri(1, 0.05) / len(values))
    transform = Transform(chosen, 0 if chosen == 1 else offset)
    return BoxCox(
        float(power), first, last, low, high, transform, len(values) / 2 * (least - curve)
    )
