"""What Optuna's two set-ups share."""

import warnings

import optuna

import doetune as dt
from tuners import active

warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
optuna.logging.set_verbosity(optuna.logging.ERROR)


def version():
    return optuna.__version__


def suggest(trial, space, conditional):
    """With `conditional`, a parameter that is switched off is not asked for."""
    config = {}
    for name, each in space.items():
        if conditional and each.when and name not in active(space, config | {name: _any(each)}):
            continue
        if isinstance(each, dt.Choice) and each.ordered:
            config[name] = each.values[trial.suggest_int(name, 0, each.count - 1)]
        elif isinstance(each, dt.Choice):
            config[name] = trial.suggest_categorical(name, each.values)
        else:
            ask = trial.suggest_int if isinstance(each, dt.Int) else trial.suggest_float
            config[name] = ask(name, each.low, each.high, log=each.log)
    config = active(space, config)
    trial.set_user_attr("config", config)
    return config


def answer(study):
    return study.best_trial.user_attrs["config"]


def _any(parameter):
    return parameter.values[0] if isinstance(parameter, dt.Choice) else parameter.low
