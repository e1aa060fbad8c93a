"""The joint model of the outcome and of the binary confounders that the primary table lacks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ...factory import Settings
from ...kernels.confounding import imputation
from ...kernels.confounding.laplace import LogLikelihood
from ...priors import Prior
from .base import KernelModel
from .borrowing import Borrowing
from .feedforward import Feedforward
from .parameters import LOG_ODDS_RATIO_SD, logistic_scales, outcome_blocks, stratum_block
from .probit import Probits
from .quick_fits import logistic_fit
from .readers import ImputationReader
from .roles import Roles
from .sources import Sources

if TYPE_CHECKING:
    import pymc as pm


class ConfounderImputation(KernelModel, Borrowing):
    """Adjusts for binary confounders that only a supplement records, by modelling them jointly.

    The outcome is a logistic regression on the formula's terms and the confounders. The confounders
    are probit regressions on the same terms: a bivariate probit if there are two, and otherwise a
    chain, each given those before it. Both tables inform both parts, and the confounders that a
    row lacks are summed out.

    Parameters
    ----------
    data, supplement : DataFrame
        The primary table, and different people for whom `confounders` are known.
    formula : str
        The binary outcome, the exposure and the measured confounders, as in
        `"low_weight ~ thm + C(age_class) + male"`.
    exposure : str
        The formula's column whose effect is wanted.
    confounders : list of str
        One to six binary columns of the supplement. They may have gaps.
    strata : str, optional
        The column, in both tables, by which the supplement was sampled. It joins the probits, and
        the outcome as a shrunken `stratum_effect`.
    weights : str, optional
        The supplement's sampling weights, in any unit. They weight its likelihood.
    auxiliary : list of str, optional
        Columns of both tables, such as census variables, that enter the probits alone. They must
        have no effect of their own on the outcome, which would be taken for the confounders'.
    priors : mapping of name to Prior, optional
        For "intercept" (at the predictors' means), "beta" (or its parts "beta_exposure",
        "beta_measured" and "beta_confounder"), "stratum_effect", "gamma" (the probits' intercepts
        and slopes) and "dependence": atanh of the correlation, or a chain's coefficients.
    preset : {None, "published"}
        With "published", a weight divides its row's latent variance, as in Richardson and others
        (2010). That removes only part of the design's bias. The outcome has no `stratum_effect`.
    missing : {"raise", "drop"}
        What to do with rows that lack any other value.
    """

    reader = ImputationReader

    def __init__(
        self,
        data: Any,
        supplement: Any,
        formula: str,
        *,
        exposure: str,
        confounders: Iterable[str] | str,
        strata: str | None = None,
        weights: str | None = None,
        auxiliary: Iterable[str] | str | None = None,
        priors: Mapping[str, Prior] | None = None,
        preset: str | None = None,
        missing: str = "raise",
    ) -> None:
        roles = Roles(formula, exposure, confounders, strata, weights, auxiliary)
        sources = Sources(data, supplement, roles, missing, allow_gaps=True)
        super().__init__(sources, preset)
        self.probits = Probits(sources, published=preset == "published")
        self.terms = sources.columns.terms + sources.confounder_terms
        count = self.probits.count
        self.centre = np.append(self.probits.centre[: sources.measured.stop], np.zeros(count))
        scale = np.append(logistic_scales(self.scored.design), np.full(count, LOG_ODDS_RATIO_SD))
        self.outcome_blocks = outcome_blocks(self.terms, scale, sources.measured)
        self.outcome_blocks.insert(-1, stratum_block(self.probits.stratum_terms))
        self._set_parameters(self.outcome_blocks + self.probits.blocks, priors)

    def feedforward(self, with_outcome: bool = True, imputations: int = 1000) -> Feedforward:
        """The factory for multiple imputation: the outcome model does not inform the probits.

        Parameters
        ----------
        with_outcome : bool
            Let the probits use the outcome as a predictor. Without it the imputed confounders are
            unrelated to the outcome, and almost no confounding is removed.
        imputations : int
            The number of imputed tables, each with its own converged fit.
        """
        return Feedforward(self, with_outcome, imputations)

    def log_likelihood(self) -> LogLikelihood:
        records = self.probits.primary().joined(self.probits.supplement()).merged()
        return partial(imputation.log_likelihood, rows=records.rows(self.probits.count))

    def build(self) -> pm.Model:
        """The model with the confounders summed out. The supplement enters as a potential."""
        from .graphs import imputation_likelihood

        model, variables = self.new_graph()
        with model:
            imputation_likelihood(variables, self.probits)
        return model

    def complete(self, fit: xr.DataTree, settings: Settings) -> None:
        super().complete(fit, settings)
        self.add_log_prior(fit)
        self.probits.complete(fit, self.probits.primary(), self.parameters.names)

    def state(self) -> dict[str, Any]:
        return super().state() | self.probits.state() | {"alone": self._effects_alone()}

    def _effects_alone(self) -> dict[str, Any] | None:
        """The confounders' log odds ratios by the supplement's whole rows, with their errors."""
        if np.isnan(self.sources.confounders).any(axis=1).all():
            return None
        alone = self.supplement_only(missing="drop")
        mode, root = logistic_fit(
            alone.scored.outcome, alone.scored.design - alone.centre, alone.scored.effective_weight
        )
        count = self.probits.count
        return {"estimate": mode[-count:], "error": np.linalg.norm(root[-count:], axis=1)}
