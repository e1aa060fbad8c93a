"""Grouped tables, and a simulator of weight by height, country and GDP."""

import numpy as np
import pandas as pd

from ..arguments import Seed, number_between, whole_number
from .bundled import read_table

__all__ = [
    "ankylosing_spondylitis",
    "cbpp",
    "davis",
    "eight_schools",
    "simulate_weights",
    "sleepstudy",
]


def sleepstudy() -> pd.DataFrame:
    """`Reaction` time in ms of 18 people (`Subject`) over ten `Days` of a sleep study, from lme4.

    Belenky et al. (2003); GPL (>= 2).
    """
    return read_table("sleepstudy")


def cbpp() -> pd.DataFrame:
    """New cases (`incidence`) of bovine pleuropneumonia among `size` cattle, from lme4.

    15 herds (`herd`) over four periods; `period` is categorical. Lesnoff et al. (2004); GPL (>= 2).
    """
    return read_table("cbpp").astype({"period": "category"})


def eight_schools() -> pd.DataFrame:
    """The estimated effect `y` of coaching in each `school`, with its `se`. Rubin (1981)."""
    return read_table("eight_schools")


def ankylosing_spondylitis() -> pd.DataFrame:
    """`responders` among `patients` on placebo in each earlier `study`. Baeten et al. (2013)."""
    return read_table("ankylosing_spondylitis")


def davis(corrected: bool = True) -> pd.DataFrame:
    """`sex`, `weight` in kg and `height` in cm of 200 adults who exercise, from carData.

    `repwt` and `repht` are what they reported, and have gaps. Davis (1990); GPL (>= 2).

    Parameters
    ----------
    corrected : bool
        The source has one woman of 166 kg and 57 cm, who reported 56 kg and 163 cm. By default her
        two measurements are swapped back.
    """
    table = read_table("davis")
    if corrected:
        table.loc[11, ["weight", "height"]] = table.loc[11, ["height", "weight"]].to_numpy()
    return table


def simulate_weights(
    random_seed: Seed = None, countries: int = 20, people: int = 400, country_sd: float = 6.0
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Weights that depend on height, on a country's GDP, and on the country beyond that.

    Sex affects weight only through height, and countries are of very unequal size.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator, optional
    countries, people : int
        Each country has at least two of the people.
    country_sd : float
        The SD, in pounds, of what GDP does not explain of a country's weights.

    Returns
    -------
    data : pandas.DataFrame
        `weight` in pounds, `height` in whole inches and `height_cm` in whole centimetres, `male`,
        `country`, and its `gdp` in thousands of dollars a head.
    truth : dict
        The parameters of `"weight ~ height + gdp + (1 | country)"`, by their `bz.summary` names.
    """
    rng, countries = np.random.default_rng(random_seed), whole_number("countries", countries)
    people = whole_number("people", people, least=2 * countries)
    truth = {
        "beta[Intercept]": -140.0,
        "beta[height]": 4.0,
        "beta[gdp]": 0.4,
        "sd_country": number_between("country_sd", country_sd, 0),
        "sigma": 15.0,
    }
    sizes = 2 + rng.multinomial(people - 2 * countries, rng.dirichlet(np.full(countries, 0.5)))
    country = np.repeat(np.arange(countries), sizes)
    gdp = rng.uniform(2, 60, countries).round(1)[country]
    male = rng.random(people) < 0.5
    inches = rng.normal(np.where(male, 69.5, 64.0), 2.7)
    mean = truth["beta[Intercept]"] + truth["beta[height]"] * inches.round()
    mean += truth["beta[gdp]"] * gdp + rng.normal(0, country_sd, countries)[country]
    columns = {
        "weight": rng.normal(mean, truth["sigma"]),
        "height": inches.round(),
        "height_cm": (2.54 * inches).round(),
        "male": male,
        "country": [f"country {code + 1:0{len(str(countries))}}" for code in country],
        "gdp": gdp,
    }
    return pd.DataFrame(columns), truth
