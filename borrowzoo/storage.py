"""Saves a fit as one netCDF file of arrays and JSON, and loads it."""

import os
import tempfile
from pathlib import Path

import xarray as xr

from .reader import Reader
from .record import ATTRIBUTE, FORMAT_VERSION, read_record


def save(fit: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write `fit` to `path`. The file appears whole or not at all, and may replace its source."""
    read_record(fit)
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {target}: its folder does not exist.")
    checksums = {
        node.path: {
            name: {"fletcher32": True}
            for name, variable in node.to_dataset(inherit=False).variables.items()
            if variable.ndim and variable.size and variable.dtype.kind in "biuf"
        }
        for node in fit.subtree
    }
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder:
        draft = Path(folder, target.name)
        fit.to_netcdf(draft, engine="h5netcdf", encoding=checksums)
        draft.replace(target)


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a fit that `save` wrote, wholly into memory. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is damaged, is not a borrowzoo fit, or comes from a newer borrowzoo.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf") as stored:
                fit = stored.load()
            version = int(read_record(fit)["format"]) if ATTRIBUTE in fit.attrs else None
        except (OSError, ValueError, KeyError, RuntimeError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or is not a borrowzoo fit: {error}") from error
    if version is None or "posterior" not in fit.children:
        raise ValueError(f"{path} is a netCDF file, but not a borrowzoo fit.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, newer than this borrowzoo reads ({FORMAT_VERSION}). "
            "Upgrade borrowzoo."
        )
    # Detached from the file, so that the fit can be copied, pickled and saved anew.
    groups = {node.path: node.to_dataset(inherit=False).drop_encoding() for node in fit.subtree}
    return Reader.brought_up_to_date(xr.DataTree.from_dict(groups))
