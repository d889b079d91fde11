"""Nodes and weights for the integral or the sum of exp(log_f) over a range, for many functions at once.

Nodes run along axis 0 and functions along axis 1. An integral is mapped to the real line, its peak is located by a
scan and a zoom, and the trapezoid rule is applied in t, where s = peak + width sinh(t). A long sum is exact near its
peak and its ends, and the gaps between take the Euler-Maclaurin formula. Exported NumPy code carries these functions,
so they use nothing but NumPy.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def map_to_range(s: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Return x in (low, high) and dx/ds, for s on the real line."""
    if np.isfinite(high - low).all():
        share = 1 / (1 + np.exp(np.abs(s)))
        distance = (high - low) * share
        return np.where(s < 0, low + distance, high - distance), distance * (1 - share)
    if np.isfinite(low).all():
        return low + np.exp(s), np.exp(s)
    if np.isfinite(high).all():
        return high - np.exp(-s), np.exp(-s)
    return np.sinh(s), np.cosh(s)


def locate_peak(evaluate: Any, count: int) -> tuple[Any, Any, Any]:
    """Return the argmax of each of `count` functions, a distance over which it falls by under 2, and its maximum."""
    s, columns = np.sinh(np.linspace(-6.5, 6.5, 53))[:, None] + np.zeros(count), np.arange(count)
    for _ in range(40):
        values = evaluate(s)
        best = values.argmax(axis=0).clip(1, len(s) - 2)
        low, peak, high, top = s[best - 1, columns], s[best, columns], s[best + 1, columns], values[best, columns]
        drop = top - np.minimum(values[best - 1, columns], values[best + 1, columns])
        is_sharp = (drop > 2) & np.isfinite(top)
        if not is_sharp.any():
            break
        s = peak + np.maximum(high - peak, peak - low) * np.linspace(-1, 1, 9)[:, None] * np.where(is_sharp, 1, 4)
    return peak, (high - low) / 2, top


def build_integral_rule(log_f: Any, low: Any, high: Any, floor: Any = -np.inf) -> tuple[Any, Any]:
    """Return nodes and weights, NaN unless the error is small beside the integral or beside exp(`floor`)."""

    def evaluate(s: Any) -> Any:
        x, slope = map_to_range(s, low, high)
        values = log_f(x) + np.log(slope)
        return np.where((x > low) & (x < high) & (values < np.inf), values, -np.inf)

    peak, width, top = locate_peak(evaluate, len(low))
    ladder = np.arange(0.5, 30, 0.75)[:, None]
    extents = []
    for side in (-1, 1):
        is_heavy = evaluate(peak + side * width * np.sinh(ladder)) + ladder > top - 36
        extents.append(np.where(is_heavy, ladder, 0.5).max(axis=0) + 0.75)
    for count in 2 ** np.arange(6, 14):
        t = (extents[0] + extents[1]) * np.arange(count + 1)[:, None] / count - extents[0]
        s, steps = peak + width * np.sinh(t), width * np.cosh(t) * (extents[0] + extents[1]) / count
        values = evaluate(s)
        shift = np.maximum(np.maximum(values.max(axis=0), floor), -1e300)
        terms = np.exp(values - shift) * steps
        # A term beside a node with no value stands for the mass that floats cannot reach.
        is_lost = np.pad(np.isneginf(values), [(1, 1), (0, 0)], constant_values=True)
        lost = (terms * (is_lost[:-2] | is_lost[2:])).sum(axis=0)
        total = terms.sum(axis=0) + np.exp(floor - shift)
        is_converged = np.abs(2 * terms[::2].sum(axis=0) - terms.sum(axis=0)) <= 1e-6 * total + 2 * lost
        if is_converged.all():
            break
    x, slope = map_to_range(s, low, high)
    weights = np.where(values > -np.inf, slope * steps, 0.0)
    return x, np.where(is_converged & (lost <= 1e-6 * total), weights, np.nan)


def build_sum_rule(log_f: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """Return nodes and weights for the sum over the integers from `low` to `high`."""
    if not (high - low).max() >= 1500:
        x = low[: 1 if (low == low[0]).all() else None] + np.arange(np.nanmax(high - low, initial=0) + 1)[:, None]
        return x, np.where(x <= high, 1.0, 0.0)

    def round_to_range(s: Any) -> Any:
        return np.round(map_to_range(s, low, high)[0])

    def evaluate(s: Any) -> Any:
        values = log_f(x := round_to_range(s))
        return np.where((values < np.inf) & (np.abs(x) < 1e15), values, -np.inf)

    peak, _, top = locate_peak(evaluate, len(low))
    centre = round_to_range(peak)
    survey = np.linspace(-20, 20, 161)[:, None] + np.zeros(len(low))
    distances = np.where(evaluate(survey) > top - 45, np.abs(round_to_range(survey) - centre), 0).max(axis=0)
    for radius in (32, 128, 512):
        first, last = np.maximum(centre - radius, low), np.minimum(centre + radius, high)
        is_open = ((first > low) & (log_f(first[None]) > top - 45)) | ((last < high) & (log_f(last[None]) > top - 45))
        if not (has_gaps := (is_open | (distances > radius)).any()):
            break
    x = first + np.arange(np.max(last - first) + 1)[:, None]
    rules = [(x, np.where(x <= last, 1.0, 0.0))]
    if has_gaps:
        for start, end, side in ((low, first - 1, 1), (high, last + 1, -1)):
            if np.isfinite(start).all():
                x = start + side * np.arange(128)[:, None]
                rules.append((x, np.where(side * (end - x) >= 0, 1.0, 0.0)))
            a, b = (start + 128, end) if side > 0 else (end, start - 128)
            b = np.maximum(b, a - 1)
            rules.append(build_integral_rule(log_f, a - 0.5, b + 0.5, top))
            x = np.array([a - 1, a, b, b + 1])
            rules.append((x, np.where(np.isfinite(x) & (b >= a), np.array([[-1], [1], [1], [-1]]) / 24, 0.0)))
    return np.concatenate([x for x, _ in rules]), np.concatenate([weights for _, weights in rules])


def compute_distribution(log_f: Any, low: Any, high: Any, is_discrete: bool) -> tuple[Any, Any, Any]:
    """Return the log of the mass of exp(log_f), the nodes, and the probability that each node stands for."""
    x, weights = (build_sum_rule if is_discrete else build_integral_rule)(log_f, low, high)
    values = np.where(weights == 0, -np.inf, log_f(x) + np.log(np.abs(weights)))
    shift = np.maximum(values.max(axis=0), -1e300)
    terms = np.sign(weights) * np.exp(values - shift)
    return shift + np.log(terms.sum(axis=0)), x, terms / np.maximum(terms.sum(axis=0), 1e-300)
