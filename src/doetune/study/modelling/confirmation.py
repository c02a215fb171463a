"""Fresh runs against the models' prediction intervals (Ridge and Kudenko, 2007, section 5)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from doetune.surfaces.scores import percentiles

LEVEL = 0.95
# A model fails when its coverage is under this, and significantly under LEVEL.
ACCEPTABLE = 0.9
LEAST_SETTINGS = 5


class Verdict(NamedTuple):
    """How one response's model did on one kind of instance.

    Attributes
    ----------
    coverage
        The share of the runs within their 95% intervals.
    conservative
        The share of the settings whose prediction was no better than their median run.
    trend
        The rank correlation of the settings' predictions with their median runs.
    extremes
        Whether the settings predicted best and worst were in the best and the worst quarter.
    confirmed
        None when the settings are too few to tell.
    """

    runs: int
    settings: int
    coverage: float
    conservative: float
    trend: float
    extremes: bool
    confirmed: bool | None


def judge(runs: pd.DataFrame, sign: int) -> Verdict:
    """`runs` has `setting`, `actual`, `fit`, `low` and `high`; `sign` is -1 if high is good."""
    slack = 1e-9 * runs["actual"].abs()
    held = runs["actual"].between(runs["low"] - slack, runs["high"] + slack)
    shares = held.groupby(runs["setting"]).mean().to_numpy()
    medians = sign * runs.groupby("setting")[["fit", "actual"]].median()
    predicted, observed = (percentiles(medians[name].to_numpy()) for name in ("fit", "actual"))
    varied = np.ptp(predicted) and np.ptp(observed)
    count, confirmed = len(shares), None
    if count > 1 and runs["low"].notna().all():
        # The runs of one setting share its instance and the model's error there, so it counts once.
        reach = stdtrit(count - 1, 0.95) * shares.std(ddof=1) / count**0.5
        failed = held.mean() < ACCEPTABLE and shares.mean() + reach < LEVEL
        confirmed = False if failed else True if count >= LEAST_SETTINGS else None
    return Verdict(
        len(runs),
        count,
        float(held.mean()),
        float((medians["fit"] >= medians["actual"]).mean()),
        float(np.corrcoef(predicted, observed)[0, 1]) if varied else np.nan,
        bool(observed[predicted.argmin()] <= 0.25 and observed[predicted.argmax()] >= 0.75),
        confirmed,
    )
