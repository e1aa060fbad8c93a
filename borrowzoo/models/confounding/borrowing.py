"""What the models of both tables share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...arguments import one_of
from ...priors import Prior
from ...tables.labels import listed
from .base import OutcomeModel
from .checks import check_assumptions
from .parameters import Block, Parameters, checked_for
from .regression import Naive, SupplementOnly
from .sources import Sample, Sources


class Borrowing(OutcomeModel):
    """A model of both tables, which also offers the analyses of each alone."""

    def __init__(self, sources: Sources, preset: str | None) -> None:
        self.preset = one_of("preset", preset, [None, "published"])
        self.sources, self.columns, self.scored = sources, sources.columns, sources.primary

    def naive(self) -> Naive:
        """The factory for the primary table alone, with no adjustment for `confounders`."""
        sources = self.sources
        return Naive(sources, sources.primary, sources.columns, self.priors, self.preset)

    def supplement_only(self, missing: str = "raise") -> SupplementOnly:
        """The factory for the supplement alone, adjusted for `confounders`.

        Parameters
        ----------
        missing : {"raise", "drop"}
            What to do with rows that lack a confounder.
        """
        sources = self.sources
        sample = sources.supplement
        gaps = np.isnan(sources.confounders).any(axis=1)
        positions = listed(sample.rows[gaps].tolist())
        if gaps.any() and (one_of("missing", missing, ["raise", "drop"]) == "raise" or gaps.all()):
            raise ValueError(
                f"The supplement lacks a confounder at the positions {positions}. "
                'A regression needs whole rows: pass missing="drop" to use only those.'
            )
        sample = sample._replace(design=np.column_stack([sample.design, sources.confounders]))
        sample = Sample(*(values[~gaps] for values in sample))
        weight = np.ones(len(sample.rows)) if self.preset == "published" else sample.weight
        sample = sample._replace(weight=weight / weight.mean())
        columns = replace(sources.columns, appended=sources.confounder_levels)
        return SupplementOnly(sources, sample, columns, self.priors, self.preset)

    def state(self) -> dict[str, Any]:
        return super().state() | check_assumptions(self.sources, self.tolerated_dependence())

    def tolerated_dependence(self) -> float:
        """The R² of a confounder on the measured ones, past which this model is not reliable."""
        return np.inf

    def _set_parameters(self, blocks: list[Block], priors: Mapping[str, Prior] | None) -> None:
        self.priors = checked_for(blocks, priors)
        self.parameters = Parameters(blocks, self.priors)
