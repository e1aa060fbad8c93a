import numpy as np
import pymc as pm
import pytest

from borrowzoo import priors
from borrowzoo.kernels.densities import log_density

READY_MADE = [
    priors.Flat(),
    priors.Normal(-1, 2),
    priors.HalfNormal(2),
    priors.StudentT(3, -1, 2),
    priors.HalfStudentT(3, 2),
    priors.Cauchy(-1, 2),
    priors.HalfCauchy(2),
    priors.Exponential(2),
    priors.Gamma(3, 2),
    priors.InverseGamma(3, 2),
    priors.LogNormal(-1, 2),
    priors.Beta(3, 2),
    priors.Uniform(0, 2),
]


@pytest.mark.parametrize("prior", READY_MADE, ids=repr)
def test_the_compiled_density_is_pymcs(prior):
    points = np.array([0.2, 0.9, -0.5, 3.0])
    with pm.Model():
        expected = pm.logp(prior.create("x"), points).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(prior.log_density(points), expected)
    slope = np.diff(prior.log_density(0.2 + np.array([-1e-6, 1e-6]))).item() / 2e-6
    assert log_density(prior.compiled(), 0.2)[1] == pytest.approx(slope, rel=1e-6)


def test_a_subclass_that_creates_its_own_variable_is_not_compiled():
    class Renamed(priors.Normal):
        pass

    class Changed(priors.Normal):
        def create(self, name, **shape):
            return pm.Laplace(name, self.mu, self.sigma, **shape)

    np.testing.assert_array_equal(Renamed().compiled(), priors.Normal().compiled())
    assert Changed().compiled() is None


def test_parameters_are_checked():
    with pytest.raises(ValueError, match="Normal's sigma must be a finite number above 0"):
        priors.Normal(0, -1)
