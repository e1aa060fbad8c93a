"""The most memory that a fit by `Gibbs` will take, known before any of it is taken."""

import math

from ...factory import Settings
from ...kernels.forest.tree_prior import MAX_NODES
from ...memory import require_memory
from ...priors.forest.trees import expected_nodes
from ...runner import LOG_LIKELIHOOD_BYTES
from .chain import GRAM_ROWS
from .regression import Regression


def require_room(regression: Regression, settings: Settings) -> None:
    """Refuse a fit that cannot be held, with the remedy for its largest part."""
    parts = fit_bytes(regression, settings)
    require_memory(sum(parts.values()), "This fit", max(parts, key=parts.__getitem__))


def fit_bytes(regression: Regression, settings: Settings) -> dict[str, float]:
    """Upper bounds on the parts of a fit's peak, by the remedy that shrinks each."""
    rows, terms = len(regression.source), len(regression.terms.sd)
    draws, forests = settings.chains * settings.draws, regression.components
    covariates, trees = regression.covariates, sum(part.prior.trees for part in forests)

    # A row's leaf in each tree is one byte, and a tree has 3 kB of room for its nodes.
    chain = trees * (rows + 3100) + rows * (120 + 16 * len(forests))
    # The sampler and the reader each hold the bins and the float32 features.
    row = 8 * len(covariates.basis.kinds) + 2 * len(covariates.grid.covariate)
    design = rows * (row + 16 * len(covariates.names) + 200)
    gram = terms * (8 * (regression.precisions + 1) * terms + 20 * min(rows, GRAM_ROWS))
    # Data enlarge the prior's trees. The nodes are held twice while they are being padded.
    nodes = sum(part.prior.trees * expected_nodes(part.trees.split) for part in forests)
    nodes = min(2 * nodes + 30 * math.sqrt(rows), trees * MAX_NODES)
    mixture = regression.errors.size * (1 + len(regression.tilt_priors) / 1.5)
    draw = 8 * nodes + 48 * (terms + mixture) + 1000
    log_likelihood = min(8 * draws * rows, LOG_LIKELIHOOD_BYTES)
    return {
        "Use fewer trees or rows, or lower cores.": min(settings.cores, settings.chains) * chain,
        "Use fewer covariates or rows.": design,
        "Use fewer covariates or levels, or bz.priors.Forest(smooth=False).": gram,
        "Lower draws, and raise thin instead.": draws * draw + log_likelihood,
    }
