"""After `fit.sel` or `fit.isel`, a function answers rightly or refuses."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import borrowzoo as bz
from tests.contract import all_cases

SOURCE = np.repeat(list("abcdef"), 10)
DATA = pd.DataFrame({"s": SOURCE, "y": np.random.default_rng(0).normal(np.arange(60) // 20 * 5)})


@pytest.fixture(scope="module", params=["mixture", "basket"])
def fit(request):
    if request.param == "mixture":
        model = bz.models.SourceMixture(DATA, "y", "s")
    else:
        model = bz.models.BasketMEM(DATA.assign(y=DATA["y"] > 5), "y", source="s")
    return bz.sample(model, random_seed=0, progressbar=False)


def test_pairs_of_selected_sources_are_those_of_the_whole(fit):
    whole = bz.estimands.pairwise_probabilities(fit)
    some = bz.estimands.pairwise_probabilities(fit.sel(source=["c", "a"]))
    pd.testing.assert_frame_equal(some, whole.loc[["c", "a"], ["c", "a"]])
    with pytest.raises(ValueError, match="each source as a primary"):
        bz.estimands.source_clusters(fit.sel(primary=["a", "c"]))


@pytest.mark.parametrize("kept", [[4, 5], [5, 4, 3, 2, 1, 0]])
def test_the_fitted_rows_need_every_source_in_order(fit, kept):
    with pytest.raises(ValueError, match="all its sources"):
        bz.predict(fit.isel(source=kept, primary=kept, missing_dims="ignore"))
    xr.testing.assert_equal(
        bz.predict(fit.isel(primary=kept, missing_dims="ignore")), bz.predict(fit)
    )


@pytest.mark.parametrize("kept", [slice(3), slice(None, None, -1)])
def test_pooling_needs_every_group_in_order(kept):
    whole = all_cases()["pooling-gaussian"].fit(draws=10, tune=20).drop_nodes("log_likelihood")
    effects = next(v for name, v in whole["posterior"].data_vars.items() if "effect_" in name)
    for function in (bz.predict, bz.log_likelihood):
        with pytest.raises(ValueError, match="all the groups"):
            function(whole.isel({effects.dims[2]: kept}, missing_dims="ignore"))
