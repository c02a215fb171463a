"""A paragraph on what a study did, for a paper, with the works that it cites."""

from collections.abc import Sequence

from doetune.report.document import Bullets, Section
from doetune.text import counted, some
from doetune.version import VERSION
lazy from doetune.report.findings import objective_name
lazy from doetune.study.modelling.model import Model
lazy from doetune.study.result import Result
lazy from doetune.surfaces.regression.surface import Fit

WORKS = {
    "Box and Cox, 1964": "G. E. P. Box and D. R. Cox. An analysis of transformations. Journal of "
    "the Royal Statistical Society B 26(2), 211-252, 1964.",
    "Box and Wilson, 1951": "G. E. P. Box and K. B. Wilson. On the experimental attainment of "
    "optimum conditions. Journal of the Royal Statistical Society B 13(1), 1-45, 1951.",
    "Derringer and Suich, 1980": "G. Derringer and R. Suich. Simultaneous optimization of several "
    "response variables. Journal of Quality Technology 12(4), 214-219, 1980.",
    "Gunawan et al., 2011": "A. Gunawan, H. C. Lau and Lindawati. Fine-tuning algorithm parameters "
    "using the design of experiments approach. LION 5, LNCS 6683, 278-292, 2011.",
    "Hall, 1992": "P. Hall. On the removal of skewness by transformation. Journal of the Royal "
    "Statistical Society B 54(1), 221-228, 1992.",
    "Hutter et al., 2009": "F. Hutter, H. H. Hoos, K. Leyton-Brown and T. Stützle. ParamILS: an "
    "automatic algorithm configuration framework. Journal of Artificial Intelligence Research 36, "
    "267-306, 2009.",
    "McKay et al., 1979": "M. D. McKay, R. J. Beckman and W. J. Conover. A comparison of three "
    "methods for selecting values of input variables in the analysis of output from a computer "
    "code. Technometrics 21(2), 239-245, 1979.",
    "Rasmussen and Williams, 2006": "C. E. Rasmussen and C. K. I. Williams. Gaussian Processes for "
    "Machine Learning. MIT Press, 2006.",
    "Ridge and Kudenko, 2007": "E. Ridge and D. Kudenko. Analyzing heuristic performance with "
    "response surface models: prediction, optimization and robustness. GECCO, 150-157, 2007.",
    "Simes, 1986": "R. J. Simes. An improved Bonferroni procedure for multiple tests of "
    "significance. Biometrika 73(3), 751-754, 1986.",
}
_PARAMILS = "doetune's implementation of ParamILS (Hutter et al., 2009)"
_CONVEX = "a reconstruction of Randomized Convex Search, as Gunawan et al., 2011 describe it"
_SCREENING = "A two-level factorial screened the parameters (Gunawan et al., 2011)"
_DESCENT = f"{_SCREENING}, and steepest descent (Box and Wilson, 1951) moved their ranges"
_SEARCHES = {
    "adaptive": "A Latin hypercube (McKay et al., 1979) with instances as blocks screened the "
    "parameters. Further runs were placed in rounds by a Gaussian process (Rasmussen and Williams, "
    "2006) of all runs so far, which chose the answer. The phases follow Gunawan et al., 2011.",
    "random": "Random settings were compared on the same instances and seeds.",
    "paramils": f"The search was {_PARAMILS}.",
    "rcs": f"The search was {_CONVEX}.",
    "screening": f"{_SCREENING}.",
    "exploration": f"{_DESCENT}.",
    "three-phase-paramils": f"{_DESCENT}, which were then searched by {_PARAMILS}.",
    "three-phase-rcs": f"{_DESCENT}, which were then searched by {_CONVEX}.",
    "three-phase-rsm": f"{_DESCENT}, in which a second-order surface was then optimised.",
}
_DESIRABILITY = "Goals were combined by desirability (Derringer and Suich, 1980)."
_DESIGNS = {"ccd": "a central composite design", "face-centred": "a face-centred composite design"}


def _section(*sentences: str) -> Section:
    text = " ".join(filter(None, sentences))
    return Section(
        "Methods",
        [text, Bullets([work for key, work in WORKS.items() if key in text])],
        quotable=True,
    )


def of_tuning(result: Result) -> Section:
    setup, gain, objective = result.record.setup, result.gain, result.objective
    search = result.searched
    trained = counted(len({run.call.instance for run in search}), "training instance")
    aim = "maximise" if objective.maximize or objective.goals else "minimise"
    own_tests = "screening" in result.record.state.trace
    judging = ""
    if gain and gain.pairs and result.best != result.space.default:
        unseen = " that the search had not seen" * (gain.scope != "these instances only")
        interval = "inverts the sign-flip test, or is Student's for under 6 or over 300 units, "
        interval += "with a correction for skewness (Hall, 1992)"
        if objective.goals or objective.aggregate == "median":
            interval = "is a bootstrap interval"
        judging = (
            f"The answer was then fixed and compared with the default in "
            f"{counted(gain.pairs, 'fresh pair')} of runs, each with a common seed, on "
            f"{counted(gain.instances, 'instance')}{unseen}. The gain's 95% interval {interval}."
        )
    return _section(
        f"We tuned {counted(len(setup.space), 'parameter')} with doetune {VERSION} to "
        f"{aim} the {objective_name(result)}, in {counted(len(search), 'run')} on {trained}.",
        _SEARCHES[setup.strategy["name"]],
        _DESIRABILITY * bool(objective.goals),
        "Runs that were cut off or timed out counted as censored."
        * (setup.strategy["name"] == "adaptive" and any(run.capped for run in search)),
        "Effects were tested on the screening runs alone, without adjusting for the number of "
        "parameters.",
        "The tests of one parameter were joined by a weighted rule (Simes, 1986)."
        * (not own_tests),
        judging,
    )


def _surfaces(fits: Sequence[Fit]) -> str:
    described = (
        f"{fit.transform.name(fit.response)} ({counted(len(fit.terms), 'term')})" for fit in fits
    )
    chosen = any(fit.box_cox for fit in fits)
    return (
        f"Polynomial response surfaces were fitted to {some(described)}."
        + " Scales were checked by the likelihood of Box and Cox, 1964." * chosen
        + " Terms that were not significant were removed, and the p-values do not allow for that."
        * any(fit.removed for fit in fits)
    )


def of_modelling(model: Model) -> Section:
    setup = model.record.setup
    fresh = len(model.made) - len(model.searched)
    design = _DESIGNS.get(setup.strategy["options"].get("design"), "an optimal design")
    return _section(
        f"Following Ridge and Kudenko, 2007, we modelled {some(model.fits)} in "
        f"{counted(len(model.space), 'parameter')} and "
        f"{counted(len(model.features), 'instance feature')} with doetune {VERSION}, "
        f"from {counted(len(model.searched), 'run')} of {design}.",
        _surfaces(list(model.fits.values())),
        "Instances were a random effect.",
        _DESIRABILITY,
        f"The predictions were tested on {counted(fresh, 'fresh run')}." * bool(fresh),
    )


def of_analysis(fits: Sequence[Fit], goals: int) -> Section:
    runs = counted(max(len(fit.rows) for fit in fits), "run")
    return _section(
        f"We analysed {runs} in {counted(len(fits[0].space), 'factor')} with doetune "
        f"{VERSION}, by response surface methods (Box and Wilson, 1951).",
        _surfaces(fits),
        _DESIRABILITY * (goals > 1),
    )
