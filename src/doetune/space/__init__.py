"""Parameters, their conditions, and their coding to the unit interval."""

from doetune.space.parameters import Choice, Int, Parameter, Real
from doetune.space.space import Space

__all__ = ["Choice", "Int", "Parameter", "Real", "Space"]
