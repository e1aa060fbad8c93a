"""The strata's terms, where the formula already tells some strata apart.

That is so if they were cut by exposure, or if the formula has their column. Indicators would then
share an effect with the formula's terms, and only the priors could divide it.
"""

import numpy as np

_ROUNDING = 1e-6


def contrasts(terms: list[str], known: np.ndarray, sizes: np.ndarray) -> dict[str, list[float]]:
    """What is left of each indicator in `terms` after regression on the (stratum, column) `known`.

    `sizes` are the strata's rows. An indicator that adds nothing to the others is left out.
    """
    root = np.sqrt(sizes)
    varying = known[:, np.ptp(known, axis=0) > 0]
    varying = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    axes, lengths, _ = np.linalg.svd(np.c_[root, root[:, None] * varying], full_matrices=False)
    spanned = formula = axes[:, lengths > _ROUNDING * lengths[0]]
    found = {}
    for stratum, term in enumerate(terms, 1):
        indicator = 1.0 * (np.arange(len(sizes)) == stratum)
        new = indicator - spanned @ spanned[stratum]
        if (length := np.linalg.norm(new)) > _ROUNDING:
            spanned = np.column_stack([spanned, new / length])
            found[term] = (indicator - formula @ formula[stratum] * root[stratum] / root).tolist()
    return found
