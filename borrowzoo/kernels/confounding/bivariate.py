"""The four quadrant probabilities of a bivariate probit.

Quadrant u has U₁ in its lowest bit and U₂ in the next. `fisher` is atanh of the correlation ρ.
Both routines use Plackett's identity, that ∂Φ₂/∂ρ is the bivariate normal density.
"""

import math

import numpy as np

from ..elementary import exp, log_normal_cdf, log_normal_pdf, normal_cdf, vectorised
from ..jit import kernel

MAX_NODES = 48
#: `quadrants` errs by about 1e-15, so a probability below this has to come from `log_quadrant`.
SMALLEST_RELIABLE = 1e-6

_RULES = np.zeros((MAX_NODES + 1, 2, MAX_NODES))
for _count in range(1, MAX_NODES + 1):
    _RULES[_count, :, :_count] = np.polynomial.legendre.leggauss(_count)


@kernel
def node_count(fisher: float) -> int:
    """Gauss-Legendre nodes for an error of 1e-15; above `MAX_NODES`, `quadrants` is unreliable."""
    pole = math.pi / max(math.asin(math.tanh(abs(fisher))), 1e-3) - 1
    return int(min(2 + 18 / np.arccosh(pole), MAX_NODES + 1))


@vectorised
def quadrants(first: np.ndarray, second: np.ndarray, fisher: float, cells: np.ndarray) -> None:
    """Fill `cells[u, i]` with quadrant u's probability, given the latent means of row i."""
    rows, count = len(first), min(node_count(fisher), MAX_NODES)
    neither, only_first, only_second, both = cells[0], cells[1], cells[2], cells[3]
    angle = math.asin(math.tanh(fisher))
    both[:] = 0.0
    for node in range(count):
        sine = math.sin(angle * (_RULES[count, 0, node] + 1) / 2)
        weight, precision = angle * _RULES[count, 1, node] / (4 * math.pi), 1 / (1 - sine * sine)
        for i in range(rows):
            a, b = first[i], second[i]
            both[i] += weight * exp(precision * (sine * a * b - 0.5 * (a * a + b * b)))
    for i in range(rows):
        only_first[i] = normal_cdf(first[i])
    for i in range(rows):
        only_second[i] = normal_cdf(second[i])
    for i in range(rows):
        p, q, excess = only_first[i], only_second[i], both[i]
        neither[i] = max((1 - p) * (1 - q) + excess, 0.0)
        only_first[i] = max(p * (1 - q) - excess, 0.0)
        only_second[i] = max((1 - p) * q - excess, 0.0)
        both[i] = max(p * q + excess, 0.0)


@vectorised
def quadrant_slopes(
    first: np.ndarray, second: np.ndarray, fisher: float, adjoints: np.ndarray, slopes: np.ndarray
) -> float:
    """Differentiate Σ adjoints × cells: by the means into `slopes`, and by `fisher` as a result."""
    rho, stretch = math.tanh(fisher), math.cosh(fisher)
    neither, both = adjoints[0], adjoints[3]
    for j, own, other in ((0, first, second), (1, second, first)):
        alone, other_alone, out = adjoints[1 + j], adjoints[2 - j], slopes[j]
        for i in range(len(own)):
            out[i] = normal_cdf((other[i] - rho * own[i]) * stretch)
        for i in range(len(own)):
            gain = out[i] * (both[i] - other_alone[i]) + (1 - out[i]) * (alone[i] - neither[i])
            out[i] = exp(log_normal_pdf(own[i])) * gain
    total, only_first, only_second = 0.0, adjoints[1], adjoints[2]
    for i in range(len(first)):
        residual = (second[i] - rho * first[i]) * stretch
        density = exp(log_normal_pdf(first[i]) + log_normal_pdf(residual))
        total += density * (both[i] + neither[i] - only_first[i] - only_second[i])
    return total / stretch


@kernel
def log_quadrant(
    u: int, first: float, second: float, fisher: float
) -> tuple[float, float, float, float]:
    """Quadrant u's log-probability, in any tail, and its derivatives by the other arguments."""
    sign_a, sign_b = 2 * (u & 1) - 1, (u & 2) - 1
    a, b, fisher = sign_a * first, sign_b * second, sign_a * sign_b * fisher
    value = _log_orthant(a, b, fisher)
    rho, stretch = math.tanh(fisher), math.cosh(fisher)
    b_given_a, a_given_b = (b - rho * a) * stretch, (a - rho * b) * stretch
    by_a = math.exp(log_normal_pdf(a) + log_normal_cdf(b_given_a) - value)
    by_b = math.exp(log_normal_pdf(b) + log_normal_cdf(a_given_b) - value)
    by_fisher = math.exp(log_normal_pdf(a) + log_normal_pdf(b_given_a) - value) / stretch
    return value, sign_a * by_a, sign_b * by_b, sign_a * sign_b * by_fisher


@kernel
def log_quadrants(first: np.ndarray, second: np.ndarray, fisher: float) -> np.ndarray:
    """The (quadrant, row) log-probabilities, each by the quicker routine that is accurate."""
    cells = np.empty((4, len(first)))
    quadrants(first.copy(), second.copy(), fisher, cells)
    floor = SMALLEST_RELIABLE if node_count(fisher) <= MAX_NODES else np.inf
    for u in range(4):
        for i in range(len(first)):
            if cells[u, i] > floor:
                cells[u, i] = math.log(cells[u, i])
            else:
                cells[u, i] = log_quadrant(u, first[i], second[i], fisher)[0]
    return cells


@kernel
def _log_orthant(a: float, b: float, fisher: float) -> float:
    """log Φ₂(a, b), integrated upwards from ρ = 0 or ρ = -1 so that every term is positive."""
    if fisher >= 0:
        base, low = log_normal_cdf(a) + log_normal_cdf(b), 0.0
    else:
        upper, lower = log_normal_cdf(min(a, b)), log_normal_cdf(-max(a, b))
        base = upper + math.log(-math.expm1(lower - upper)) if lower < upper else -np.inf
        low = fisher - 40
    integral = _log_integral((a + b) ** 2 / 8, (a - b) ** 2 / 8, low, fisher)
    return np.logaddexp(base, integral - (a * a + b * b) / 4 - math.log(2 * math.pi))


@kernel
def _log_integral(p: float, q: float, low: float, high: float) -> float:
    """log ∫ exp(-p e⁻²ᵛ - q e²ᵛ) sech(v) dv. The integrand is log-concave: march from its peak."""
    peak = min(max(math.log((p + 1e-300) / (q + 1e-300)) / 4, low), high)
    left, right = p * math.exp(-2 * peak), q * math.exp(2 * peak)
    total = 0.0
    for end in (low - peak, high - peak):
        v = 0.0
        while v != end:
            falling, rising = left * math.exp(-2 * v), right * math.exp(2 * v)
            if not falling + rising - left - right < 45:
                break
            width = 1 / (1.5 + abs(falling - rising) / 2 + math.sqrt(falling + rising))
            step = math.copysign(min(width, abs(end - v)), end)
            for node in range(12):
                t = v + step * (_RULES[12, 0, node] + 1) / 2
                height = math.exp(-left * math.expm1(-2 * t) - right * math.expm1(2 * t))
                total += abs(step) / 2 * _RULES[12, 1, node] * height / math.cosh(peak + t)
            # A step lost to rounding means that the integrand is too steep for it to matter.
            v = v + step if v + step != v and width < abs(end - v) and left + right < 1e14 else end
    return np.log(total) - left - right
