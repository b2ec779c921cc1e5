#!/usr/bin/env python3
"""Derives the maths library's coefficients, and prints them as Rust. Needs mpmath.

Usage: scripts/fit_maths.py | rustfmt > crates/lower/src/maths/coefficients.rs
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.prec = 400
Real = Any
PRECISIONS = {"single": 24, "double": 53}


@dataclass
class Fit:
    name: str
    formula: str
    low: float
    high: float
    target: Callable[[Real], Real]
    #: What an error in the polynomial adds to the relative error of the whole function.
    weight: Callable[[Real], Real]
    #: The precision to reach, given that of the type.
    bits: Callable[[int], float] = lambda precision: precision + 3
    #: The exchange needs a weight that is nowhere zero. This is the least, as a share of the most.
    floor: float = 1 / 16


def odd(name: str, function: str, high: float) -> Fit:
    exact = getattr(mp, function)
    return Fit(
        name,
        f"{function}(x) = x + x³ P(x²)",
        0,
        high**2,
        lambda z: (exact(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / exact(mp.sqrt(z)),
    )


def atanh_tail(z: Real) -> Real:
    return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def erfc_tail(t: Real) -> Real:
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


FITS = [
    Fit("EXP", "exp(x) = 1 + x + x² P(x)", -0.35, 0.35,
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.exp(x)),
    Fit("EXP_M1", "exp(x) - 1 = x + x² P(x)", -0.35, 0.35,
        lambda x: (mp.expm1(x) - x) / x**2, lambda x: abs(x**2 / mp.expm1(x))),
    Fit("EXP2", "2^x = 1 + x P(x)", -0.5, 0.5,
        lambda x: (2**x - 1) / x, lambda x: abs(x) / 2**x),
    odd("SINH", "sinh", 1),
    odd("TANH", "tanh", 0.7),
    Fit("LN_1P", "ln(1 + x) = x + x² P(x)", -0.293, 0.415,
        lambda x: (mp.log1p(x) - x) / x**2, lambda x: abs(x**2 / mp.log1p(x))),
    Fit("ATANH", "2 atanh(x) = 2x + x³ P(x²)", 0, 0.0295, atanh_tail, lambda z: z / 2),
    Fit("ATANH_FINE", "2 atanh(x) = 2x + 2x³/3 + x⁵ P(x²)", 0, 0.0295,
        lambda z: (atanh_tail(z) - mp.mpf(2) / 3) / z, lambda z: z**2 / 2,
        lambda precision: precision + 13),
    odd("SIN", "sin", 0.8),
    Fit("COS", "cos(x) = 1 - x²/2 + x⁴ P(x²)", 0, 0.64,
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, lambda z: z**2 / mp.cos(mp.sqrt(z))),
    odd("TAN", "tan", 0.8),
    odd("ASIN", "asin", 0.5),
    odd("ATAN", "atan", 1),
    Fit("INVERSE_CBRT", "(1 + x)^(-1/3) = P(x), roughly", -0.293, 0.415,
        lambda x: 1 / mp.cbrt(1 + x), lambda x: mp.cbrt(1 + x),
        lambda precision: 15 if precision == 24 else 17),
    Fit("ERF", "erf(x) = x + x P(x²)", 0, 1,
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z))),
    Fit("LN_ERFC", "ln erfc(1 + x) = P(x)", 0, 5,
        lambda x: mp.log(mp.erfc(1 + x)), lambda x: mp.erfc(1 + x) / mp.erf(1 + x), floor=1e-9),
    Fit("ERFC", "(1 + 2x) exp(x²) erfc(x) = 1 + P((x - 4) / (x + 4))", -1, 1,
        erfc_tail, lambda t: 1 / (1 + erfc_tail(t))),
]  # fmt: skip

CONSTANTS = [
    ("LN_2", "ln 2", mp.log(2), 2),
    ("LOG2_E", "1 / ln 2", 1 / mp.log(2), 2),
    ("LOG10_E", "1 / ln 10", 1 / mp.log(10), 2),
    ("LOG10_2", "ln 2 / ln 10", mp.log10(2), 2),
    ("TWO_THIRDS", "2 / 3", mp.mpf(2) / 3, 2),
    ("HALF_PI", "π / 2", mp.pi / 2, 3),
]


def remez(fit: Fit, terms: int) -> tuple[list[Real], Real]:
    """The polynomial with the least weighted error on a dense grid, and that error."""
    size = 30 * terms
    middle, radius = (mp.mpf(fit.high) + fit.low) / 2, (mp.mpf(fit.high) - fit.low) / 2
    grid = [middle - radius * mp.cospi((i + 0.5) / size) for i in range(size)]
    targets, weights = [fit.target(x) for x in grid], [fit.weight(x) for x in grid]
    floor = max(weights) * fit.floor
    weights = [max(weight, floor) for weight in weights]
    points = [i * (size - 1) // terms for i in range(terms + 1)]
    for _ in range(12):
        rows = [
            [grid[i] ** power for power in range(terms)] + [(-1) ** turn / weights[i]]
            for turn, i in enumerate(points)
        ]
        solution = list(mp.lu_solve(rows, [targets[i] for i in points]))[:terms]
        errors = [
            (mp.polyval(solution[::-1], x) - y) * weight
            for x, y, weight in zip(grid, targets, weights)
        ]
        runs = groupby(enumerate(errors), lambda point: point[1] > 0)
        peaks = [max(run, key=lambda point: abs(point[1]))[0] for _, run in runs]
        if peaks == points or len(peaks) != len(points):
            break
        points = peaks
    return solution, max(map(abs, errors))


def shortest(fit: Fit, precision: int) -> list[Real]:
    fits = (remez(fit, terms) for terms in count(2))
    return next(terms for terms, error in fits if error < 2 ** -fit.bits(precision))


def nearest(value: Real, precision: int) -> float:
    with mp.workprec(precision):
        return float(+value)


def parts(value: Real, how_many: int, precision: int) -> list[Real]:
    head = nearest(value, precision)
    return [head, *parts(value - head, how_many - 1, precision)] if how_many else []


def show(name: str, doc: str, terms: Callable[[int], list[Real]]) -> None:
    print(f"\n/// {doc}\npub const {name}: Terms = Terms {{")
    for field, precision in PRECISIONS.items():
        digits = 8 if precision == 24 else 16
        literals = [f"{nearest(term, precision):.{digits}e}" for term in terms(precision)]
        print(f"{field}: &[{', '.join(literals)}],")
    print("};")


def main() -> None:
    print("""//! Written by `scripts/fit_maths.py`. Each polynomial is the shortest that Remez's exchange finds
//! within an eighth of a unit in the last place, unless it says otherwise, lowest power first.
//! Each constant is a sum of parts, largest first.

#![allow(clippy::approx_constant, clippy::excessive_precision)]

use super::number::Terms;""")
    for fit in FITS:
        doc = f"`{fit.formula}`, with the argument of `P` in [{fit.low:.3g}, {fit.high:.3g}]."
        show(fit.name, doc, partial(shortest, fit))
    for name, doc, value, how_many in CONSTANTS:
        show(name, f"`{doc}`", partial(parts, value, how_many))
    with mp.workprec(1400):
        bits = int(2 / mp.pi * 2 ** (64 * 19))
    words = ", ".join(f"0x{bits >> 64 * i & 2**64 - 1:016x}" for i in reversed(range(20)))
    print("\n/// `2 / π`, most significant word first. The point follows the first word.")
    print(f"pub const TWO_OVER_PI: [u64; 20] = [{words}];")


if __name__ == "__main__":
    main()
