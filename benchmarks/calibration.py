"""Whether p-values, claims of a gain and intervals keep their promises.

Each simulated study has 300 runs and 5 parameters, on instances whose scales span two orders of
magnitude. `slope` and `bend` each move the response by 1.5 noise deviations over their ranges; the
three others are idle. With `gain`, the default is worse than the optimum by 0.6 deviations of the
paired differences. Without, the default is the optimum, so no answer can beat it.
"""

import numpy as np
from harness import options, run_cases
from scenarios import noise
from scipy.optimize import brentq

import doetune as dt

NOISES = ("normal", "log-normal", "student")
# Training and test instances.
LAYOUTS = {"few": (10, 0), "held out": (40, 0), "test set": (30, 30)}
IDLE = ["real", "count", "rule"]
SCALE_MEAN, SCALE_SQUARE = 99 / np.log(100), 9999 / 2 / np.log(100)


def effect(config):
    return 1.5 * config["slope"] + 1.5 * (2 * config["bend"] - 1) ** 2


def measure(kind, layout, gain, seed):
    rng = np.random.default_rng([seed, NOISES.index(kind), gain, list(LAYOUTS).index(layout)])
    train, test = LAYOUTS[layout]
    scales = 10 ** rng.uniform(0, 2, train + test)
    # A claim about new instances is judged on the population that the instances came from.
    mean, square = (scales.mean(), (scales**2).mean())
    if layout != "few":
        mean, square = SCALE_MEAN, SCALE_SQUARE

    def standardised(shift):
        return shift * mean / np.sqrt(2 * square + shift**2 * (square - mean**2))

    # The ranges allow a shift of 3, which on a few very unlike instances is less than 0.6.
    shift = 3.0 * gain
    if standardised(shift) > 0.6:
        shift = brentq(lambda each: standardised(each) - 0.6, 0, 3)
    space = dt.Space(
        {
            "slope": dt.Real(0, 1, default=shift / 3),
            "bend": dt.Real(0, 1, default=0.5 + (shift / 3) ** 0.5 / 2),
            "real": dt.Real(0.01, 100, log=True, default=1),
            "count": dt.Int(1, 20, default=5),
            "rule": dt.Choice(["a", "b", "c"], default="a"),
        }
    )

    def target(config, instance, seed):
        # Two settings share no noise, although they share the seed.
        key = [seed, *np.frombuffer(repr(config).encode(), np.uint8).tolist()]
        return scales[instance] * (10 + effect(config) + noise(kind, key))

    result = dt.tune(
        target,
        space,
        range(train),
        test_instances=range(train, train + test) or None,
        budget=300,
        seed=int(rng.integers(2**31)),
    )
    truth = mean * (effect(space.default) - effect(result.best))
    significant = result.effects["significant"]
    return {
        "idle": float(significant[IDLE].mean()),
        "slope": bool(significant["slope"]),
        "bend": bool(significant["bend"]),
        "claimed": result.gain.significant,
        "covered": bool(result.gain.low <= truth <= result.gain.high),
        "size": float(standardised(truth / mean)),
    }


def table(rows, by):
    groups = rows.groupby(by, sort=False)
    shares = groups[["idle", "slope", "bend", "covered"]].mean()
    shares["false gain"] = rows[~rows.gain].groupby(by).claimed.mean()
    shares["gain found"] = rows[rows.gain].groupby(by).claimed.mean()
    shares = (100 * shares).round(1)
    shares["true gain / sd"] = rows[rows.gain].groupby(by)["size"].mean().round(2)
    return shares.assign(studies=groups.size()).to_string()


if __name__ == "__main__":
    chosen = options(__doc__, seeds=56)
    cases = [
        {"kind": kind, "layout": layout, "gain": gain, "seed": seed}
        for seed in range(1, chosen.seeds + 1)
        for kind in NOISES
        for layout in chosen.only or LAYOUTS
        for gain in (False, True)
    ]
    rows = run_cases("calibration", measure, cases, chosen.workers)
    print(table(rows, "kind"), table(rows, ["kind", "layout"]), sep="\n\n")
