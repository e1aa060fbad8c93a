"""The outcome's curve in the propensity score, and a grid on which to average over the score."""

import math
from typing import Any

import numpy as np

from ..jit import kernel

#: The 5%, 35%, 65% and 95% points of a standard normal. Fixed knots cannot tie, as quantiles can.
KNOTS = np.array([-1.645, -0.385, 0.385, 1.645])
PANEL_NODES = 8


def _natural_spline() -> tuple[np.ndarray, np.ndarray]:
    """Coefficients of 1, s and each (s - knot)₊³, for a line and two bends orthogonal to it."""
    basis = np.zeros((2 + len(KNOTS), len(KNOTS)))
    basis[0, 0] = basis[1, 1] = 1
    for bend in range(2):
        for knot, sign in [(bend, 1), (2, -1)]:
            basis[[2 + knot, -1], 2 + bend] += sign * np.array([1, -1]) / (KNOTS[-1] - KNOTS[knot])
    s = np.linspace(-8, 8, 4001)
    weights = np.exp(-s * s / 2) / np.exp(-s * s / 2).sum()
    values = np.column_stack([s**0, s, np.maximum(s[:, None] - KNOTS, 0) ** 3]) @ basis
    root = np.linalg.cholesky(values.T @ (weights[:, None] * values))
    orthonormal = (basis @ np.linalg.inv(root).T)[:, 1:]
    return orthonormal[:2].copy(), orthonormal[2:].copy()


#: Term t at s is LINE[0, t] + LINE[1, t] s + Σₖ CUBICS[k, t] (s - KNOTS[k])₊³.
LINE, CUBICS = _natural_spline()
TERMS = LINE.shape[1]

_CHEBYSHEV = np.cos(np.pi * (np.arange(PANEL_NODES) + 0.5) / PANEL_NODES)
_LAGRANGE = np.linalg.inv(np.vander(_CHEBYSHEV))


def spline_basis(s: Any) -> Any:
    """The (row, term) basis of a NumPy or PyTensor vector."""
    past = s[:, None] - KNOTS
    return s[:, None] * LINE[1] + LINE[0] + (((past + abs(past)) / 2) ** 3) @ CUBICS


@kernel
def spline_term(term: int, s: float) -> tuple[float, float]:
    """One basis function at `s`, and its derivative."""
    value, slope = LINE[0, term] + LINE[1, term] * s, LINE[1, term]
    for knot in range(len(KNOTS)):
        past = max(s - KNOTS[knot], 0.0)
        value += CUBICS[knot, term] * past * past * past
        slope += 3 * CUBICS[knot, term] * past * past
    return value, slope


@kernel
def curve(coefficients: np.ndarray, s: float) -> tuple[float, float]:
    """The spline at `s`, and its derivative."""
    value, slope = 0.0, 0.0
    for term in range(TERMS):
        height, rise = spline_term(term, s)
        value += coefficients[term] * height
        slope += coefficients[term] * rise
    return value, slope


@kernel
def _panel_edges(scores: np.ndarray, coefficients: np.ndarray, strength: float) -> np.ndarray:
    """Panels that end at the knots, and over which the two log-odds move by 2 at most.

    Empty if their nodes would outnumber the scores.
    """
    edges, count = np.empty(len(scores) // PANEL_NODES + 1), 1
    edges[0], top = scores.min(), scores.max()
    for knot in range(len(KNOTS) + 1):
        low, high = edges[count - 1], min(KNOTS[knot], top) if knot < len(KNOTS) else top
        if not high > low:
            continue
        left, right = curve(coefficients, low)[1], curve(coefficients, high)[1]
        middle = curve(coefficients, (low + high) / 2)[1]
        steepest = max(abs(left), abs(middle), abs(right))
        bending = 4 * (abs(left - middle) + abs(right - middle))
        movement = (high - low) * (abs(strength) + steepest + bending)
        if not count + movement / 2 + 1 <= len(edges):
            return edges[:0]
        pieces = math.floor(movement / 2) + 1
        for piece in range(pieces):
            edges[count] = low + (high - low) * (piece + 1) / pieces
            count += 1
    return edges[:count]


@kernel
def score_grid(
    scores: np.ndarray, coefficients: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes such that f(scores[j]) = Σₘ basis[j, m] f(nodes[first[j] + m]).

    f is a row's likelihood as a function of the scaled score; the relative error is below 1e-7.
    Few scores are their own nodes, without error. Returns `nodes`, `first` and `basis`.
    """
    edges = _panel_edges(scores, coefficients, strength)
    if len(edges) < 2:
        return scores.copy(), np.arange(len(scores)), np.ones((len(scores), 1))
    panels = len(edges) - 1
    nodes = np.empty(panels * PANEL_NODES)
    for node in range(len(nodes)):
        low, high = edges[node // PANEL_NODES], edges[node // PANEL_NODES + 1]
        nodes[node] = low + (high - low) * (_CHEBYSHEV[node % PANEL_NODES] + 1) / 2
    first, basis = np.empty(len(scores), np.int64), np.zeros((len(scores), PANEL_NODES))
    for j in range(len(scores)):
        panel = 0
        for edge in range(1, panels):
            panel += scores[j] > edges[edge]
        first[j] = panel * PANEL_NODES
        t = 2 * (scores[j] - edges[panel]) / (edges[panel + 1] - edges[panel]) - 1
        for m in range(PANEL_NODES):
            value = 0.0
            for power in range(PANEL_NODES):
                value = value * t + _LAGRANGE[power, m]
            basis[j, m] = value
    return nodes, first, basis
