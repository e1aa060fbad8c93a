"""The reference hierarchies, with what lme4, posteriordb and RBesT report for them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

import borrowzoo as bz
from borrowzoo.priors import HalfCauchy, HalfNormal, Normal


@dataclass(frozen=True)
class Hierarchy:
    data: Callable
    formula: str
    coefficients: dict = field(default_factory=dict)  # lme4's estimate and SE
    variances: dict = field(default_factory=dict)  # lme4's estimate
    options: dict = field(default_factory=dict)

    def model(self, **options):
        return bz.models.PartialPooling(self.data(), self.formula, **self.options | options)


def table(name):
    return lambda: pd.read_csv(Path(__file__).parent / "tables" / name)


HIERARCHIES = {
    "sleepstudy": Hierarchy(
        bz.datasets.sleepstudy,
        "Reaction ~ Days + (Days | Subject)",
        {"Intercept": (251.41, 6.82), "Days": (10.467, 1.546)},
        {
            "sd_Subject[Intercept]": 24.74,
            "sd_Subject[Days]": 5.92,
            "corr_Subject[Intercept, Days]": 0.07,
            "sigma": 25.59,
        },
    ),
    "Dyestuff": Hierarchy(
        table("dyestuff.csv"),
        "Yield ~ (1 | Batch)",
        {"Intercept": (1527.5, 19.4)},
        {"sd_Batch": 42.0, "sigma": 49.5},
    ),
    "Penicillin": Hierarchy(
        table("penicillin.csv"),
        "diameter ~ (1 | plate) + (1 | sample)",
        {"Intercept": (22.972, 0.809)},
        {"sd_plate": 0.847, "sd_sample": 1.932, "sigma": 0.550},
    ),
    "Exam": Hierarchy(
        bz.datasets.exam,
        "normexam ~ standLRT + sex + (1 | school)",
        {"Intercept": (0.0764, 0.042), "standLRT": (0.5595, 0.0125), "sex[T.M]": (-0.1714, 0.0328)},
        {"sd_school": 0.300, "sigma": 0.750},
    ),
    "Chem97": Hierarchy(
        table("chem97.csv.xz"),
        "score ~ gcsecnt + (1 | school) + (1 | lea)",
        {"Intercept": (5.6355, 0.0312), "gcsecnt": (2.4726, 0.0169)},
        {"sd_school": 1.080, "sd_lea": 0.122, "sigma": 2.270},
    ),
    "cbpp": Hierarchy(
        bz.datasets.cbpp,
        "incidence ~ period + (1 | herd)",
        {
            "Intercept": (-1.398, 0.231),
            "period[T.2]": (-0.992, 0.303),
            "period[T.3]": (-1.128, 0.323),
            "period[T.4]": (-1.580, 0.422),
        },
        {"sd_herd": 0.642},
        {"family": "binomial", "trials": "size"},
    ),
    "eight schools": Hierarchy(
        bz.datasets.eight_schools,
        "y ~ (1 | school)",
        options={"se": "se", "priors": {"Intercept": Normal(0, 5), "sd_school": HalfCauchy(5)}},
    ),
    "ankylosing spondylitis": Hierarchy(
        bz.datasets.ankylosing_spondylitis,
        "responders ~ (1 | study)",
        options={
            "family": "binomial",
            "trials": "patients",
            "priors": {"Intercept": Normal(0, 2), "sd_study": HalfNormal(1)},
        },
    ),
}


def quick_fit(model, **options):
    """A short run, whose own convergence is not the point."""
    defaults = {"draws": 400, "tune": 200, "chains": 2, "random_seed": 0}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bz.ConvergenceWarning)
        return bz.sample(model, **defaults | options, cores=1, progressbar=False)


@cache
def default_fit(name):
    return bz.sample(HIERARCHIES[name].model(), random_seed=0, cores=1, progressbar=False)
