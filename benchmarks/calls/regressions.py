from functools import partial

import borrowzoo as bz
from benchmarks.calls import Workload, grouped
from borrowzoo import estimands, models, plots


def pooling(scale, formula="y ~ x + kind + (x | g)", family="gaussian"):
    data = grouped(3000 * scale, 100 * scale)
    calls = [estimands.shrinkage, estimands.group_effects, estimands.intraclass_correlation]
    make = partial(models.PartialPooling, data, formula, family)
    return Workload(make, data, [*calls, plots.shrinkage, plots.group_effects])


def confounding(scale, factory=models.ConfounderImputation):
    tables, _ = bz.datasets.simulate_birthweight(5, primary=round(9000 * scale), supplement=800)
    formula = "low_weight ~ thm + C(age_class) + male + deprivation"
    columns = {"exposure": "thm", "confounders": ["smoking", "non_white"], "weights": "weight"}
    make = partial(factory, *tables[:2], formula, **columns)
    calls = [estimands.odds_ratios, plots.odds_ratios, plots.overlap]
    if factory is models.ConfounderImputation:
        calls.append(estimands.confounder_probabilities)
    return Workload(make, tables.primary, calls)


WORKLOADS = {
    "Gaussian pooling": pooling,
    "Bernoulli pooling": partial(pooling, formula="z ~ x + kind + (1 | g)", family="bernoulli"),
    "Imputation": confounding,
    "Propensity": partial(confounding, factory=models.PropensityAdjustment),
}
