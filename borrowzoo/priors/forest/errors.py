"""The prior of a forest model's errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arguments import number_between, one_of, positive_number, whole_number
from ...kernels.forest.variates import GRID_POINTS, GRID_START, GRID_STEP
from ..base import Prior
from ..distributions import Distribution, Gamma, InverseGamma

LOG_SCALES = GRID_START + GRID_STEP * np.arange(GRID_POINTS)

# Which of the scale, the atoms and the weights each source has to itself.
OWN_PARTS = {
    "gaussian": (),
    "source_gaussian": ("scale",),
    "shared_dp": (),
    "source_dp": ("atoms", "weights"),
    "source_dp_scale": ("scale", "atoms", "weights"),
    "source_hdp": ("weights",),
    "source_hdp_scale": ("scale", "weights"),
    "arm_gaussian": ("scale",),
    "arm_mixture": ("scale",),
}


@dataclass(frozen=True)
class Errors:
    """An error model and its settings, for `errors=`. Every model has mean 0 in each source.

    Parameters
    ----------
    model : str, optional
        "arm_mixture" is a mixture of normals whose shape differs by source and by arm as far as the
        data ask, and "arm_gaussian" has a scale for each arm of each source. The others give both
        arms one shape: "gaussian" or "source_gaussian"; a Dirichlet process mixture of normals,
        "shared_dp", "source_dp" or "source_dp_scale"; or a hierarchical one, in which the sources
        weight the same components differently, "source_hdp" or "source_hdp_scale". Each source has
        its own scale under "source_gaussian" and the names that end in "_scale". The default is
        the factory's.
    components : int, optional
        Of a mixture: 30, or 50 where a Dirichlet process is truncated.
    atom_scale : float
        The prior SD of the components' locations, in SDs of the outcome, in a Dirichlet process.
    initial_mass : float
        Where a Dirichlet process's concentrations start. Their prior is Gamma(2, rate 0.1).
    nu, q : float
        The squared scale is inverse chi-squared with `nu` degrees of freedom, and lies below the
        outcome's variance with probability `q`.
    """

    model: str | None = None
    components: int | None = None
    atom_scale: float = 0.5
    initial_mass: float = 1.0
    nu: float = 3.0
    q: float = 0.9

    def __post_init__(self) -> None:
        if self.model is not None:
            one_of("errors", self.model, OWN_PARTS)
        if self.components is not None:
            number_between("components", whole_number("components", self.components), 2, 1000)
        for name in ("atom_scale", "initial_mass", "nu"):
            positive_number(name, getattr(self, name))
        number_between("q", self.q, 1e-6, 1 - 1e-6)

    @property
    def is_mixture(self) -> bool:
        return "gaussian" not in str(self.model)

    @property
    def is_process(self) -> bool:
        return "dp" in str(self.model)

    @property
    def is_hierarchical(self) -> bool:
        return "hdp" in str(self.model)

    @property
    def is_by_arm(self) -> bool:
        return str(self.model).startswith("arm")

    @property
    def size(self) -> int:
        """The number of normal components."""
        return (self.components or (50 if self.is_process else 30)) if self.is_mixture else 1

    def copies(self, part: str, sources: int) -> int:
        """How many there are of the "scale", the "atoms" or the "weights"."""
        each = 2 if self.model == "arm_gaussian" else 1
        return sources * each if part in OWN_PARTS[str(self.model)] else 1

    def scale_prior(self, spread: float) -> "RootInverseGamma":
        """The prior of the scale, for an outcome whose SD is `spread`."""
        from scipy.special import gammainccinv

        rate = gammainccinv(self.nu / 2, self.q) * spread**2
        return RootInverseGamma(InverseGamma(self.nu / 2, float(rate)))


@dataclass(frozen=True)
class RootInverseGamma(Prior):
    """The square root of an inverse gamma `variance`, cut off below each element's `least`."""

    variance: InverseGamma
    least: tuple[float, ...] = ()

    def create(self, name: str, **shape: Any) -> Any:
        import pymc as pm

        least, transforms = np.array(self.least), pm.distributions.transforms

        def root(alpha: Any, beta: Any, size: Any) -> Any:
            if not least.any():
                return pm.math.sqrt(pm.InverseGamma.dist(alpha, beta, size=size))
            whole = pm.InverseGamma.dist(alpha, beta)
            return pm.math.sqrt(pm.Truncated.dist(whole, lower=least**2, size=size))

        parameters = self.variance.alpha, self.variance.beta
        bounded = (
            transforms.Interval(bounds_fn=lambda *_: (least, None))
            if least.any()
            else transforms.log
        )
        start = {
            "support_point": lambda rv, *_: pm.math.zeros_like(rv) + least + self.variance.beta**0.5
        }
        options = {"default_transform": bounded, **(start if least.any() else {})}
        return pm.CustomDist(name, *parameters, dist=root, **options, **shape)


def log_density(prior: Prior, values: np.ndarray) -> np.ndarray:
    """Any scalar prior's log-density; one that only `create` describes goes through PyMC."""
    if isinstance(prior, RootInverseGamma):
        return prior.variance.log_density(values**2) + np.log(2 * values)
    if isinstance(prior, Distribution) and prior.compiled() is not None:
        return prior.log_density(values)
    import pymc as pm

    with pm.Model(model=None) as model:
        variable = prior.create("scale", shape=())
    if model.free_RVs != [variable] or model.potentials:
        raise ValueError(f"A forest model's scales need a prior of one variable, unlike {prior!r}.")
    return pm.logp(variable, values).eval(mode="FAST_COMPILE")


def scale_table(prior: Prior, unit: float = 1.0, least: float = 0.0) -> tuple[np.ndarray, float]:
    """The table that `slice_scale` takes for a scale counted in `unit`s, and its median."""
    scale = np.exp(LOG_SCALES) * unit
    with np.errstate(all="ignore"):
        table = np.fmax(log_density(prior, scale) + LOG_SCALES, -1e300)
        is_signed = not isinstance(prior, RootInverseGamma) and (
            np.isfinite(log_density(prior, -scale[::50])).any()
        )
    if is_signed or table.max() == -1e300:
        raise ValueError(f"A scale needs a prior on positive numbers, unlike {prior!r}.")
    return _with_median(np.where(scale < least, -1e300, table))


def root_table(variance: Gamma) -> tuple[np.ndarray, float]:
    """As `scale_table`, for the square root of a gamma `variance`."""
    return _with_median(2 * variance.alpha * LOG_SCALES - variance.beta * np.exp(2 * LOG_SCALES))


def _with_median(table: np.ndarray) -> tuple[np.ndarray, float]:
    cumulative = np.exp(table - table.max()).cumsum()
    return table, float(np.exp(LOG_SCALES[np.searchsorted(cumulative, cumulative[-1] / 2)]))
