import copy
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import borrowzoo as bz


def fit_of(labels):
    data = pd.DataFrame({"site/é": np.repeat(labels, 2), "y": [0.0, 1, 3, 5]})
    return bz.sample(bz.models.MEM(data, "y", "site/é"), random_seed=0)


@pytest.fixture
def path(tmp_path):
    bz.save(fit_of(["a", "b"]), tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.parametrize(
    "labels", [["a/b", "é <i>"], [True, False], [0.5, 2], [2**60, 1], ["NA", "007"], ["1", "2"]]
)
def test_labels_survive(labels, tmp_path):
    fit = fit_of(labels)
    bz.save(fit, tmp_path / "fit.nc")
    loaded = copy.deepcopy(bz.load(tmp_path / "fit.nc"))
    assert loaded.identical(fit)
    pd.testing.assert_frame_equal(bz.estimands.borrowing(loaded), bz.estimands.borrowing(fit))


def test_a_failed_save_leaves_the_old_file_and_no_other(path):
    before, fit = path.read_bytes(), bz.load(path)
    fit["posterior"]["bad"] = ("chain", np.array([{}, [], 1, None], object))
    with pytest.raises((TypeError, ValueError)):
        bz.save(fit, path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def flip_a_draw(content):
    at = content.index(fit_of(["a", "b"])["posterior"]["theta"].values[0, 0, 0].tobytes())
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda content: content[:-5000], lambda content: b"", lambda _: b"a,b\n", flip_a_draw],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        bz.load(path)


def test_a_foreign_file_is_refused(path):
    xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a borrowzoo fit"):
        bz.load(path)


def rewrite(path, **changes):
    fit = bz.load(path)
    fit.attrs["borrowzoo"] = json.dumps(json.loads(fit.attrs["borrowzoo"]) | changes)
    bz.save(fit, path)


def test_a_newer_file_is_refused(path):
    rewrite(path, format=99)
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        bz.load(path)


def test_a_reader_is_looked_up_and_never_imported(path):
    rewrite(path, reader="this.Reader")
    with pytest.raises(LookupError, match="import the module that defines it"):
        bz.summary(bz.load(path))
