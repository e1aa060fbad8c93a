"""Predictions use the confounders that a row has, and average over the rest."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import borrowzoo as bz
from tests.confounding.studies import cohort, imputation, propensity, sample, small_tables, split
from tests.confounding.test_defaults import QUESTION

TABLE = cohort(6000).assign(v=lambda t: np.where(t.index % 3, "never", "ever"))


@pytest.fixture(scope="module", params=[imputation, propensity])
def fit(request):
    question = QUESTION | {"confounders": ["u", "v"]}
    return sample(request.param(split(TABLE, 0.3), **question), draws=100, tune=100)


def risk(fit, table):
    return bz.predict(fit, table).mean(["chain", "draw"]).values


def test_standardising_removes_the_confounding(fit):
    def contrast(table):
        return (risk(fit, table.assign(x=1)) - risk(fit, table.assign(x=0))).mean()

    rows = TABLE.head(500)
    assert contrast(rows.drop(columns=["u", "v"])) > 0.08
    assert abs(contrast(rows)) < 0.04
    assert abs(contrast(rows.drop(columns="v"))) < 0.04
    truth = expit(-1.5 + 0.1 * rows["a"] + 0.3 * rows["b"] + 1.4 * rows["u"])
    assert np.abs(risk(fit, rows) - truth).mean() < 0.03


def test_each_row_uses_what_it_has(fit):
    row = TABLE.head(1)
    gappy = pd.concat([row.assign(u=np.nan), row, row.assign(u=np.nan, v=None), row.assign(v="")])
    parts = [row.drop(columns=lacking) for lacking in ("u", [], ["u", "v"], "v")]
    np.testing.assert_allclose(risk(fit, gappy), [risk(fit, part)[0] for part in parts])
    low, high = (risk(fit, row.assign(u=u))[0] for u in (0, 1))
    assert low < risk(fit, parts[0])[0] < high
    with pytest.raises(ValueError, match=r"'v'.*unseen levels"):
        bz.predict(fit, row.assign(v="once"))


@pytest.mark.parametrize("preset", [None, "published"])
def test_a_continuous_confounder_moves_the_risk_when_another_is_lacking(preset):
    rng, table = np.random.default_rng(0), cohort(4000)
    table["u"], table["w"] = table["u"] + rng.normal(0, 0.2, 4000), rng.normal(size=4000)
    question = QUESTION | {"confounders": ["u", "w"]}
    fit = sample(propensity(split(table, 0.4), preset=preset, **question), draws=50, tune=100)
    rows = table.head(200)
    assert np.abs(risk(fit, rows.drop(columns="w")) - risk(fit, rows)).mean() < 0.015
    assert np.abs(risk(fit, rows.drop(columns="u")) - risk(fit, rows)).mean() > 0.05


def test_fits_of_the_first_format_use_confounders_or_say_why_not(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "saved/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = small_tables()[1].head(3)
    old = bz.load(tmp_path / "imputation.nc")
    odds = [bz.predict(old, rows.assign(smoking=u)) for u in (0, 1)]
    ratio = np.log(odds[1] / (1 - odds[1]) / odds[0] * (1 - odds[0])).isel(row=0)
    np.testing.assert_allclose(ratio, old["posterior"]["beta"].sel(term="smoking"), atol=1e-4)
    with pytest.raises(ValueError, match="Fit the model again"):
        bz.predict(bz.load(tmp_path / "propensity.nc"), rows)
