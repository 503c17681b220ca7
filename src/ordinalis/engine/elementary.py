"""Elementary functions of Lanes. The polynomials interpolate at Chebyshev nodes."""

import math

from ordinalis.engine.compiler import inner
from ordinalis.engine.lanes import (
    Lanes,
    any_lane,
    at_least,
    at_most,
    binary_exponent,
    low_bits_as_exponent,
    polynomial,
    rarely,
    splat,
    where,
)

# log(2) in two parts, the first of which multiplies any exponent without rounding.
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a rounded, biased exponent in the low bits
_SMALLEST = 2.2250738585072014e-308
_MILLS_KNEE = 6.0
LEAST_PRODUCT = 1e-150

# fmt: off
_exp_series = polynomial(  # (exp(r) - 1 - r) / r**2, for |r| <= log(2) / 2
    0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065,
    0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05, 2.7557268480310024e-06,
    2.7620075879983367e-07, 2.5100375832561234e-08,
)
_atanh_series = polynomial(  # 2 atanh(s) / s in powers of s**2, for |s| <= 3 - 2 sqrt(2)
    2.0, 0.6666666666666765, 0.3999999999930234, 0.2857142876064168, 0.22222197056726048,
    0.18183631680229329, 0.1531252814836419, 0.14809710360655276,
)
_atan_series = polynomial(  # atan(z) / z in powers of z**2, for |z| <= tan(pi / 8)
    1.0, -0.3333333333332844, 0.1999999999885511, -0.14285714180976467, 0.11111106180455946,
    -0.09090773074808414, 0.07689953496306857, -0.06640233930429408, 0.056883492268090106,
    -0.04348052215716462, 0.021135373157693246,
)
# (x + knee) * scaled_normal_tail(x) in powers of (x - knee) / (x + knee), for x >= 0
_mills_series = polynomial(
    0.7773517718933602, -0.7010090295908713, 0.5689688918151787, -0.41390358577444447,
    0.26797424582848545, -0.1526802321024745, 0.07517191584076553, -0.03098531501702526,
    0.01002981949048593, -0.0021316084455735218, 3.287449603579206e-05, 0.0001813727646443229,
    -6.476277512425051e-05, 1.0466061676477186e-06, 6.812725342848148e-06, -1.7569102802216303e-06,
    -4.449171254921092e-07, 2.712686061792063e-07, 1.5803310263877927e-08, -2.2598037549528315e-08,
)
# fmt: on
_stirling_series = polynomial(1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
_stirling_slope_series = polynomial(1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132)
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@inner
def exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return (power, excess), where exp(x) = power * (1 + excess) and power is a power of two."""
    # At these bounds the exponent's bits spell exactly 0 and infinity.
    x = at_most(at_least(x, -709.0), 709.79)
    rounded = x * 1.4426950408889634 + _ROUNDER
    exponent = rounded - _ROUNDER
    rest = x - exponent * _LOG2_HIGH - exponent * _LOG2_LOW
    return low_bits_as_exponent(rounded), rest + rest * rest * _exp_series(rest)


@inner
def exp(x: Lanes) -> Lanes:
    power, excess = exp_parts(x)
    return power * excess + power


@inner
def decay(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return exp(-x) and 1 - exp(-x), each to full relative precision."""
    power, excess = exp_parts(-x)
    return power * excess + power, (1.0 - power) - power * excess


@inner
def log(x: Lanes) -> Lanes:
    # Scaling by sqrt(1/2) first centres the mantissa on 1.
    exponent = binary_exponent(x * 0.7071067811865476) - (2.0**52 + 1022)
    mantissa = x * low_bits_as_exponent(_ROUNDER - exponent)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    near = ratio * _atanh_series(ratio * ratio) + exponent * _LOG2_LOW
    extreme = where(x >= 1.0, math.inf, where(x >= 0.0, -math.inf, math.nan))
    return where((x > _SMALLEST) & (x < 1e307), exponent * _LOG2_HIGH + near, extreme)


@inner
def accumulate_log(
    total: Lanes, product: Lanes, weight: float, factor: Lanes
) -> tuple[Lanes, Lanes]:
    """Add weight * log(factor) to total + log(product). Unit weights share one logarithm."""
    if rarely(weight != 1.0):
        return total + weight * log(factor), product
    product *= factor
    if rarely(any_lane(product < LEAST_PRODUCT)):
        return total + log(product), splat(1.0)
    return total, product


@inner
def softplus(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return log(1 + exp(x)) and its slope."""
    small = exp(-abs(x))
    rounded = 1.0 + small
    share = 1.0 / rounded
    log1p = log(rounded) + (small - (rounded - 1.0)) * share
    return at_least(x, 0.0) + log1p, where(x > 0.0, share, small * share)


@inner
def angle(y: Lanes, x: Lanes) -> Lanes:
    """Return atan2(y, x), for y >= 0."""
    size = abs(x)
    short, long = at_most(y, size), at_least(y, size)
    far = short > 0.41421356237309503 * long
    z = where(far, short - long, short) / where(far, short + long, long)
    octant = z * _atan_series(z * z) + where(far, math.pi / 4, 0.0)
    quadrant = where(y > size, math.pi / 2 - octant, octant)
    return where(x < 0.0, math.pi - quadrant, quadrant)


@inner
def scaled_normal_tail(x: Lanes) -> Lanes:
    """Return P(Z > x) * exp(x**2 / 2), for x >= 0."""
    inverse = 1.0 / (x + _MILLS_KNEE)
    return inverse * _mills_series(1.0 - 2 * _MILLS_KNEE * inverse)


@inner
def stirling(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return log(Gamma(x)) and its slope by Stirling's series, which needs x of about 8 or more."""
    inverse, log_x = 1.0 / x, log(x)
    square = inverse * inverse
    value = (x - 0.5) * log_x - x + LOG_ROOT_TWO_PI + inverse * _stirling_series(square)
    return value, log_x - 0.5 * inverse - square * _stirling_slope_series(square)


@inner
def log_gamma(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return log(Gamma(x)) and its slope, for 0 < x < 1e30."""
    product, harmonic = splat(1.0), splat(0.0)
    for _ in range(10):
        product *= x
        harmonic += 1.0 / x
        x += 1.0
    value, slope = stirling(x)
    return value - log(product), slope - harmonic
