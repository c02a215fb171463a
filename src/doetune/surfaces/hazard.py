"""Where rare disasters happen, and what they add to the mean.

Ranks see a disaster as just one bad run. Here each disaster's excess over the usual range of costs
is an event of a Poisson process whose rate is a base plus terms in single parameters: a step, a
ramp or one value of a choice. Each term is an average over all such shapes, weighted by how well
they explain the events.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from doetune.space import Choice, Parameter, Space
from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints

BINS = 20
MAX_TERMS = 3
# The share of the remaining events that a term may claim, and the prior of each share.
SHARES = np.array([0.5, 0.8, 0.95, 1.0])
SHARE_PRIOR = np.array([0.2, 0.2, 0.2, 0.4])


@dataclass(frozen=True)
class Term:
    """Expected excess in each cell of one parameter, if it matters; `belief` is that chance."""

    column: int
    excess: Floats
    belief: float


@dataclass(frozen=True)
class Hazard:
    space: Space
    terms: tuple[Term, ...] = ()

    def by_term(self, points: Floats) -> Floats:
        """Each term's expected excess at each point, a row for a term."""
        parameters = list(self.space.values())
        rows = [t.excess[_cells(parameters[t.column], points[:, t.column])] for t in self.terms]
        return np.reshape(rows, (len(self.terms), len(points)))

    @property
    def beliefs(self) -> Floats:
        return np.array([term.belief for term in self.terms])

    def excess(self, points: Floats) -> Floats:
        """The expected excess at each point, less a constant."""
        return self.beliefs @ self.by_term(points)


def _cells(parameter: Parameter, unit: Floats) -> Ints:
    """The cell of each coded value. The last cell is for the parameter being inactive."""
    count = parameter.count if isinstance(parameter, Choice) else BINS
    cells = np.minimum((np.nan_to_num(unit) * count).astype(np.intp), count - 1)
    return np.where(np.isnan(unit), count, cells)


def _shapes(parameter: Parameter) -> Floats:
    """The candidate shapes over the cells, a row for each."""
    if isinstance(parameter, Choice):
        single = np.eye(parameter.count)
        shapes = np.vstack([single, 1 - single])
    else:
        ramps = np.maximum(np.arange(BINS) + 0.5 - np.arange(BINS)[:, None], 0)
        rising = np.vstack([ramps[1:] > 0, ramps[::2], ramps[::2] ** 2])
        shapes = np.vstack([rising, rising[:, ::-1]])
    return np.hstack([shapes, np.zeros((len(shapes), 1))])


def fit_hazard(space: Space, points: Floats, excess: Floats, blame: bool = False) -> Hazard:
    """Explain the runs' `excess` costs, which are zero for all but the disasters.

    With `blame`, the likeliest parameter is taken to be a cause, however weak the evidence.
    """
    terms: list[Term] = []
    if not excess.any():
        return Hazard(space)
    # Events count by their size, so that many mild ones cannot hide a few grave ones.
    size = float((excess / excess.max()) @ excess / (excess / excess.max()).sum())
    events = excess / size
    candidates = {
        column: (_shapes(parameter), _cells(parameter, points[:, column]))
        for column, parameter in enumerate(space.values())
    }
    while candidates and len(terms) < MAX_TERMS and events.sum() > 0.5:
        fits = {column: _explain(*each, events) for column, each in candidates.items()}
        column = max(fits, key=lambda each: fits[each][0])
        evidence, rate, claimed = fits[column]
        # Even odds that some parameter is to blame, shared among the parameters.
        total = logsumexp([np.log(len(fits)), *(fit[0] for fit in fits.values())])
        belief = 1.0 if blame and not terms else float(np.exp(evidence - total))
        if belief < 0.1:
            break
        terms.append(Term(column, size * rate, belief))
        events = events * (1 - belief * claimed[candidates.pop(column)[1]])
    return Hazard(space, tuple(terms))


def _explain(shapes: Floats, cells: Ints, events: Floats) -> tuple[float, Floats, Floats]:
    """One parameter's log Bayes factor against a constant rate, and two values for each cell.

    They are the rate that the parameter adds, and the share of the events there that it claims.
    """
    counts = np.bincount(cells, events, shapes.shape[1])
    exposure = shapes @ np.bincount(cells, minlength=shapes.shape[1]) / len(cells)
    shapes = shapes[exposure > 0] / exposure[exposure > 0, None]
    if not len(shapes):
        return 0.0, np.zeros(len(counts)), np.zeros(len(counts))
    added = SHARES[:, None, None] * shapes
    relative = added + np.maximum(1 - SHARES, 1e-3)[:, None, None]
    weights = np.log(relative) @ counts + np.log(SHARE_PRIOR / len(shapes))[:, None]
    evidence = float(logsumexp(weights))
    posterior = np.exp(weights - evidence)
    rate = np.tensordot(posterior, added, 2) * events.sum() / len(cells)
    return evidence, np.minimum(rate, 1), np.tensordot(posterior, added / relative, 2)
