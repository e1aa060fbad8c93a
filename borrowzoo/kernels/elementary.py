"""exp, log and the normal distribution as branch-free arithmetic, which the compiler vectorises.

A call into the C library stops a loop from using SIMD instructions, and costs four times as much.
Each function here is accurate to a few units in the last place.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, exprel

from .densities import LOG_ROOT_TWO_PI
from .jit import kernel

type Series = tuple[tuple[float, ...], ...]

# Sums may be reordered in loops, but not inside the functions below, which rely on their order.
inlined = kernel(fastmath={"contract"}, forceinline=True)
vectorised = kernel(fastmath={"contract", "reassoc", "nsz"})

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_INTEGER_SHIFT = 2.0**52 + 1023
_MILLS_CENTRE = 5.0


def _series(function: Callable[[np.ndarray], np.ndarray], limit: float, terms: int) -> Series:
    """A polynomial that fits `function` between ±`limit`."""
    nodes = limit * np.cos(np.pi * (np.arange(400) + 0.5) / 400)
    fitted = Chebyshev.fit(nodes, function(nodes), terms - 1, domain=[-limit, limit])
    powers = fitted.convert(kind=Polynomial).coef[::-1].tolist()
    return tuple(powers[::2]), tuple(powers[1::2])


def _scaled_mills_ratio(t: np.ndarray) -> np.ndarray:
    """(z + c) Φ(-z) / φ(z), where t = (z - c) / (z + c) maps the positive z into (-1, 1)."""
    z = _MILLS_CENTRE * (1 + t) / (1 - t)
    return (z + _MILLS_CENTRE) * erfcx(z / math.sqrt(2)) * math.sqrt(math.pi / 2)


_EXPM1_RATIO = _series(exprel, math.log(2) / 2, 12)
_MILLS = _series(_scaled_mills_ratio, 1.0, 24)
_ATANH = tuple(tuple(2 / power for power in range(top, 0, -4)) for top in (19, 17))


def _reinterpreter(source: Any, target: Any) -> Any:
    def typer(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return intrinsic(typer)


_bits_of = _reinterpreter(types.float64, types.int64)
_float_of = _reinterpreter(types.int64, types.float64)


@inlined
def _polynomial(series: Series, x: float) -> float:
    """Odd and even powers apart: the compiler unrolls two short series, but not one long one."""
    odd, even = series[0][0], series[1][0]
    for coefficient in series[0][1:]:
        odd = odd * (x * x) + coefficient
    for coefficient in series[1][1:]:
        even = even * (x * x) + coefficient
    return even + x * odd


@inlined
def clip(x: float, limit: float) -> float:
    """`x`, held within ±`limit`."""
    x = limit if x > limit else x
    return -limit if x < -limit else x


@inlined
def exp(x: float) -> float:
    """e to the power `x`, which is held within ±700."""
    x = clip(x, 700.0)
    twos = np.rint(x * (1 / math.log(2)))
    rest = x - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
    power = _float_of(_bits_of(twos + _INTEGER_SHIFT) << 52)
    return (1 + rest * _polynomial(_EXPM1_RATIO, rest)) * power


@inlined
def log(x: float) -> float:
    """The logarithm of a positive, normal float."""
    exponent = (_bits_of(x * math.sqrt(2)) >> 52) & 0x7FF
    twos = _float_of(exponent | _bits_of(2.0**52)) - _INTEGER_SHIFT
    mantissa = x * _float_of((2046 - exponent) << 52)
    ratio = (mantissa - 1) / (mantissa + 1)
    return twos * math.log(2) + ratio * _polynomial(_ATANH, ratio * ratio)


@inlined
def log1p(x: float) -> float:
    """log(1 + x). The second term restores what rounding took from a small x."""
    return log(1 + x) + (x - (1 + x - 1)) / (1 + x)


@inlined
def log_expit(x: float) -> float:
    """log(1 / (1 + exp(-x)))."""
    return (x if x < 0 else 0.0) - log(1 + exp(-abs(x)))


@inlined
def log_normal_pdf(z: float) -> float:
    """log φ(z)."""
    return -0.5 * z * z - LOG_ROOT_TWO_PI


@inlined
def mills_ratio(z: float) -> float:
    """Φ(-|z|) / φ(z), which never underflows."""
    inverse = 1 / (abs(z) + _MILLS_CENTRE)
    return inverse * _polynomial(_MILLS, (abs(z) - _MILLS_CENTRE) * inverse)


@inlined
def normal_cdf(z: float) -> float:
    """Φ(z)."""
    tail = exp(log_normal_pdf(z)) * mills_ratio(z)
    return tail if z < 0 else 1 - tail


@kernel
def log_normal_cdf(z: float) -> float:
    """log Φ(z), however far into the tails."""
    if z < 0:
        return log_normal_pdf(z) + math.log(mills_ratio(z))
    return math.log1p(-normal_cdf(-z))
