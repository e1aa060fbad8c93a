"""Pairs of tables in which only the smaller one records some confounders."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..arguments import Seed, number_between, one_of, whole_number
from .bundled import read_table

__all__ = ["nmes1988", "simulate_birthweight"]

_AGE_CLASSES = {"25-29": 0.28, "under 25": 0.27, "30-34": 0.29, "35 and over": 0.16}
_STRATA = pd.DataFrame(
    {
        "share": [0.58, 0.34, 0.08],
        "oversampling": [1.0, 2.5, 4.0],
        "deprivation": [-0.45, 0.55, 0.95],
        "smoking": [0.0, 0.55, 0.0],
        "non_white": [0.0, 0.1, 1.3],
    },
    index=["advantaged", "disadvantaged", "diverse"],
)
#: For each term, its odds ratio for low weight and its log odds ratio for exposure.
_MEASURED = {
    "C(age_class)[T.under 25]": (1.0, 0.0),
    "C(age_class)[T.30-34]": (0.85, 0.0),
    "C(age_class)[T.35 and over]": (1.4, 0.0),
    "male": (0.76, 0.0),
    "deprivation": (1.25, 0.1),
}
_MAIN = {"smoking": (4.0, 0.35), "non_white": (4.0, 0.4)}
_FURTHER = {
    "education[T.secondary]": (0.9, -0.05),
    "education[T.degree]": (0.8, -0.15),
    "lone_parent": (1.25, 0.15),
    "alcohol": (1.1, 0.1),
    "bmi": (0.97, -0.02),
}


class SplitTables(NamedTuple):
    """A primary table, its supplement, and the rows of both with nothing hidden."""

    primary: pd.DataFrame
    supplement: pd.DataFrame
    complete: pd.DataFrame


def simulate_birthweight(
    random_seed: Seed = None,
    *,
    primary: int = 8969,
    supplement: int = 824,
    stratified: bool = True,
    confounders: int = 2,
) -> tuple[SplitTables, dict[str, float]]:
    """Simulate a birth registry and a survey like those of Richardson and others (2010).

    Exposure to trihalomethanes, `thm`, has an odds ratio of 1.20 for `low_weight`, which 3.5% of
    babies have. Adjusting only for `age_class`, `male` and `deprivation` gives about 1.39, because
    `smoking` and `non_white`, each with an odds ratio of 4, are commoner among the exposed.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator, optional
    primary, supplement : int
        The numbers of rows.
    stratified : bool
        Oversample the survey's deprived strata, by 2.5 and by 4. Both tables have `stratum`, and
        the survey has `weight`, the inverse of that rate.
    confounders : {2, 6}
        Six adds `education` (three levels), `lone_parent`, `alcohol` and the continuous `bmi`.

    Returns
    -------
    tables : SplitTables
        With the fields `primary`, `supplement` and `complete`.
    truth : dict
        The log odds ratios, under `bz.summary`'s names for the formula
        `"low_weight ~ thm + C(age_class) + male + deprivation"`.
    """
    rng = np.random.default_rng(random_seed)
    sizes = whole_number("primary", primary), whole_number("supplement", supplement)
    hidden = _MAIN | (_FURTHER if one_of("confounders", confounders, [2, 6]) == 6 else {})
    rates = _STRATA["oversampling"].to_numpy() ** bool(stratified)
    shares = _STRATA["share"].to_numpy()
    sampled = shares * rates / (shares @ rates)
    stratum = np.concatenate([rng.choice(3, n, p=p) for n, p in zip(sizes, [shares, sampled])])
    births = _mothers(stratum, rng)
    effects = pd.DataFrame(_MEASURED | hidden, index=["odds_ratio", "exposure"]).T
    terms = pd.get_dummies(births.rename(columns={"age_class": "C(age_class)"}), prefix_sep="[T.")
    terms = terms.rename(columns=lambda name: name + "]" * ("[" in name))
    values = terms.assign(bmi=terms["bmi"] - 25)[effects.index].to_numpy(float)
    log_odds_ratios = np.log(effects["odds_ratio"])
    thm = rng.random(len(births)) < expit(-0.45 + values @ effects["exposure"].to_numpy())
    risk = expit(-4.17 + np.log(1.2) * thm + values @ log_odds_ratios.to_numpy())
    births.insert(0, "thm", thm.astype(int))
    births.insert(0, "low_weight", rng.binomial(1, risk))
    unmeasured = list(dict.fromkeys(term.split("[")[0] for term in hidden))
    complete = births[
        ["low_weight", "thm", "age_class", "male", "deprivation", "stratum", *unmeasured]
    ]
    tables = _split(complete, np.arange(len(births)) >= primary, unmeasured)
    tables.supplement["weight"] = 1 / rates[stratum[primary:]]
    truth = {"thm": np.log(1.2), **log_odds_ratios}
    return tables, {f"beta[{term}]": float(value) for term, value in truth.items()}


def _mothers(stratum: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    rows = len(stratum)
    shift = {name: values.to_numpy()[stratum] for name, values in _STRATA.items()}
    age = rng.choice(4, rows, p=list(_AGE_CLASSES.values()))
    deprivation = rng.normal(shift["deprivation"], 0.85)
    first, second = rng.multivariate_normal(
        [0, 0], [[1, -0.3], [-0.3, 1]], rows, method="cholesky"
    ).T
    by_age = np.array([0, 0.3, -0.15, -0.25])[age]
    smoking = first - 0.85 + shift["smoking"] + 0.1 * deprivation + by_age > 0
    non_white = second - 1.35 + shift["non_white"] + 0.05 * deprivation > 0
    schooling = np.digitize(rng.normal(-0.3 * deprivation - 0.3 * smoking), [-0.8, 0.5])
    return pd.DataFrame(
        {
            "age_class": pd.Categorical.from_codes(age, list(_AGE_CLASSES)),
            "male": rng.binomial(1, 0.51, rows),
            "deprivation": deprivation,
            "stratum": pd.Categorical.from_codes(stratum, _STRATA.index),
            "smoking": smoking.astype(int),
            "non_white": non_white.astype(int),
            "education": pd.Categorical.from_codes(schooling, ["basic", "secondary", "degree"]),
            "lone_parent": rng.binomial(1, expit(-2 + 0.3 * deprivation + 0.6 * smoking)),
            "alcohol": rng.binomial(1, expit(-0.8 + 0.3 * smoking - 1.2 * non_white)),
            "bmi": rng.lognormal(np.log(24.6), 0.17, rows),
        }
    )


def nmes1988(supplement_share: float = 0.1, random_seed: Seed = 0) -> SplitTables:
    """The US National Medical Expenditure Survey of 1987-88, split at random in two.

    4,406 people aged 66 and over (Deb and Trivedi, 1997). With all rows complete, `medicaid` has
    an odds ratio of 1.10 for a `hospital_stay`, given `age` in years, `gender`, `poor_health` and
    `limited_activity`. Without the last two, which the primary table lacks, it is 1.48.

    Parameters
    ----------
    supplement_share : float
        The share of rows that keep the two confounders.
    random_seed : int or numpy.random.Generator, optional
        Chooses those rows.

    Returns
    -------
    SplitTables
        With the fields `primary`, `supplement` and `complete`.
    """
    share = number_between("supplement_share", supplement_share, 0.01, 0.99)
    complete = read_table("nmes1988")
    order = np.random.default_rng(random_seed).permutation(len(complete))
    return _split(complete, order < share * len(complete), ["poor_health", "limited_activity"])


def _split(complete: pd.DataFrame, surveyed: np.ndarray, hidden: list[str]) -> SplitTables:
    primary = complete[~surveyed].drop(columns=hidden).reset_index(drop=True)
    return SplitTables(primary, complete[surveyed].reset_index(drop=True), complete)
