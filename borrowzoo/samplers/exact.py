"""The sampler for posteriors that can be integrated."""

from typing import Protocol, runtime_checkable

import xarray as xr

from ..factory import Sampler, Settings


@runtime_checkable
class Integrable(Protocol):
    """A factory that can draw from its posterior without a Markov chain."""

    def draw_exactly(self, settings: Settings) -> xr.DataTree: ...


class Exact(Sampler):
    """Independent draws from a posterior that is integrated numerically; nothing is compiled.

    `tune` and `thin` have no effect.
    """

    follows_build = False

    def run(self, factory: object, settings: Settings) -> xr.DataTree:
        if not isinstance(factory, Integrable):
            raise TypeError(f"{type(factory).__name__} has no exact sampler: leave sampler unset.")
        return factory.draw_exactly(settings)
