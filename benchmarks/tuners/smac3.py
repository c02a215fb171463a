"""SMAC3's algorithm-configuration facade, by ask and tell, with nothing written to disk between.

It starts from a random setting, since there is no default. As its manual advises where instances
have no features, each gets its index as one.
"""

import importlib.metadata
import tempfile
from pathlib import Path

import ConfigSpace as cs
from smac import AlgorithmConfigurationFacade, Scenario
from smac.initial_design import RandomInitialDesign
from smac.runhistory import TrialValue

import doetune as dt
from tuners import active


def version():
    return importlib.metadata.version("smac")


def configuration_space(space, seed):
    """A choice is given by its position. Each condition here is on one choice."""
    made = cs.ConfigurationSpace(seed=seed)
    for name, each in space.items():
        if isinstance(each, dt.Choice):
            made.add(cs.Categorical(name, list(range(each.count)), ordered=each.ordered))
        else:
            kind = cs.Integer if isinstance(each, dt.Int) else cs.Float
            made.add(kind(name, (each.low, each.high), log=each.log))
    for name, each in space.items():
        if each.when:
            parent = each.when.split()[0]
            values = space[parent].values
            pair = dt.Space({parent: dt.Choice(values), name: dt.Real(0, 1, when=each.when)})
            on = [
                at
                for at, value in enumerate(values)
                if name in active(pair, {parent: value, name: 0})
            ]
            made.add(cs.InCondition(made[name], made[parent], on))
    return made


def tune(space, instances, target, budgets, seed):
    def plain(configuration):
        return {
            name: space[name].values[value] if isinstance(space[name], dt.Choice) else value
            for name, value in dict(configuration).items()
        }

    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            configuration_space(space, seed),
            output_directory=Path(folder),
            n_trials=max(budgets),
            instances=[str(each) for each in instances],
            instance_features={str(each): [each] for each in instances},
            seed=seed,
        )
        smac = AlgorithmConfigurationFacade(
            scenario,
            lambda config, instance, seed: None,
            initial_design=RandomInitialDesign(scenario, n_configs=1),
            logging_level=False,
        )
        for runs in range(1, max(budgets) + 1):
            trial = smac.ask()
            cost = target(plain(trial.config), int(trial.instance), trial.seed + 1)
            smac.tell(trial, TrialValue(cost), save=False)
            if runs in budgets:
                yield runs, plain(smac.intensifier.get_incumbent())
