"""Moves one component of the errors, with the censored outcomes integrated out.

The component of the cured lies beyond follow-up, where the data hardly place it. Given its rows'
imputed times it can only creep, and the errors' SD creeps with it.
"""

import math

import numpy as np

from .inner import inner_kernel
from .mixture_density import log_normal_mass
from .shapes import Shapes
from .sums import inner
from .variates import truncated_normal

STEP = 0.4  # in prior SDs of an atom
UNMOVED = 1e-12


@inner_kernel
def move_atom(
    shapes: Shapes,
    weights: np.ndarray,
    atoms: np.ndarray,
    precisions: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    term_raw: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """A Metropolis step. The intercepts undo the change in centring, as far as they can."""
    lower, upper, value, label, mean, spans = rows
    k, position = 0, rng.random() - shapes.tilts.base[0]
    while position > 0 and k < len(shapes.raw) - 1:
        k += 1
        position -= shapes.tilts.base[k]
    step, groups = STEP * rng.standard_normal(), len(spans)
    own, centre, moved = np.empty(groups), np.empty(groups), np.zeros(groups)
    for g in range(groups):
        own[g] = step * shapes.scale[g // 2]
        centre[g] = weights[g, k] * own[g]
    loss = step * (shapes.raw[k] + step / 2)
    for j in range(len(shapes.terms)):
        change = inner(shapes.inverse[j], centre)
        loss += change * (term_raw[shapes.terms[j]] + change / 2)
        for g in range(groups):
            moved[g] += change * shapes.intercepts[j, g]
    for g in range(groups):
        root = math.sqrt(precisions[g])
        for i in range(spans[g, 0], spans[g, 1]):
            shift = moved[g] - centre[g] + own[g] * (label[i] == k)
            if abs(shift) > UNMOVED:
                old = mean[i] + atoms[g, label[i]]
                low, high, shift = (lower[i] - old) * root, (upper[i] - old) * root, shift * root
                loss += log_normal_mass(low, high) - log_normal_mass(low - shift, high - shift)
    if not rng.standard_exponential() > loss:
        return
    shapes.raw[k] += step
    for j in range(len(shapes.terms)):
        term_raw[shapes.terms[j]] += inner(shapes.inverse[j], centre)
    for g in range(groups):
        root = math.sqrt(precisions[g])
        for other in range(len(shapes.raw)):
            atoms[g, other] += own[g] * (other == k) - centre[g]
        for i in range(spans[g, 0], spans[g, 1]):
            mean[i] += moved[g]
            shift = moved[g] - centre[g] + own[g] * (label[i] == k)
            if abs(shift) > UNMOVED and lower[i] < upper[i]:
                new = mean[i] + atoms[g, label[i]]
                low, high = (lower[i] - new) * root, (upper[i] - new) * root
                value[i] = new + truncated_normal(low, high, rng) / root
