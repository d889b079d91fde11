"""`log_mass_of` in each target language: the log of a normalising sum or integral, and its first two derivatives.

The rule is that of `numeric/mass_rule.py`, whose source the NumPy code carries. With l the log kernel, the derivatives
of the log mass are E[l_a] and E[l_ab] + Cov(l_a, l_b).
"""

from __future__ import annotations

import inspect
import re

from hsym.numeric import mass_rule

_NUMPY_ENTRY = '''\
def log_mass_of(functions, is_discrete, low, high, arguments):
    """The log mass of exp(l), or a derivative of it, for functions [l], [l, l_a] or [l, l_ab, l_a, l_b]."""
    columns = np.broadcast_arrays(low, high, *arguments)
    rows, inverse = np.unique(np.array(columns, dtype=float).reshape(len(columns), -1), axis=1, return_inverse=True)
    results = np.empty(rows.shape[1])
    for start in range(0, len(results), 1000):
        low, high, *arguments = rows[:, start : start + 1000]
        result, x, weights = compute_distribution(lambda x: functions[0](x, arguments), low, high, is_discrete)
        values = [np.where(abs(weights) < 1e-100, 0, function(x, arguments)) for function in functions[1:]]
        means = [(weights * value).sum(axis=0) for value in values]
        if len(values) == 3:
            means[0] += (weights * (values[1] - means[1]) * (values[2] - means[2])).sum(axis=0)
        results[start : start + 1000] = means[0] if means else result
    return results[inverse].reshape(columns[0].shape)'''


def build_numpy_code() -> str:
    """Return the functions of `mass_rule` without their type annotations, and `log_mass_of`."""
    source = inspect.getsource(mass_rule)
    source = re.sub(r": (Any|int|bool)\b| -> (Any|tuple\[.*\])", "", source[source.index("def map_to_range") :])
    return f"{source}\n\n{_NUMPY_ENTRY}"


R = """\
# x in (low, high) and dx/ds, for s on the real line.
map_to_range <- function(s, low, high) {
  if (is.finite(high - low)) {
    distance <- (high - low) * plogis(-abs(s))
    return(list(x = ifelse(s < 0, low + distance, high - distance), slope = distance * plogis(abs(s))))
  }
  if (is.finite(low)) return(list(x = low + exp(s), slope = exp(s)))
  if (is.finite(high)) list(x = high - exp(-s), slope = exp(-s)) else list(x = sinh(s), slope = cosh(s))
}

# The argmax of a function, a distance over which it falls by under 2, and its maximum.
locate_peak <- function(evaluate) {
  s <- sinh(seq(-6.5, 6.5, length.out = 53))
  for (iteration in 1:40) {
    values <- evaluate(s)
    best <- min(max(which.max(values), 2), length(s) - 1) + -1:1
    peak <- list(s = s[best[2]], width = diff(range(s[best])) / 2, top = values[best[2]])
    if (!is.finite(peak$top) || peak$top - min(values[best]) <= 2) break
    s <- peak$s + max(diff(s[best])) * seq(-1, 1, length.out = 9)
  }
  peak
}

# Nodes and weights, NaN unless the error is small beside the integral or beside exp(lowest).
build_integral_rule <- function(log_f, low, high, lowest = -Inf) {
  evaluate <- function(s) {
    point <- map_to_range(s, low, high)
    values <- log_f(point$x) + log(point$slope)
    ifelse(point$x > low & point$x < high & is.finite(values), values, -Inf)
  }
  peak <- locate_peak(evaluate)
  ladder <- seq(0.5, 30, 0.75)
  extents <- sapply(c(-1, 1), function(side) {
    max(0.5, ladder[evaluate(peak$s + side * peak$width * sinh(ladder)) + ladder > peak$top - 36]) + 0.75
  })
  for (count in 2^(6:13)) {
    t <- seq(-extents[1], extents[2], length.out = count + 1)
    s <- peak$s + peak$width * sinh(t)
    steps <- peak$width * cosh(t) * sum(extents) / count
    values <- evaluate(s)
    shift <- max(values, lowest, -1e300)
    terms <- exp(values - shift) * steps
    is_lost <- c(TRUE, values == -Inf, TRUE)
    lost <- sum(terms[is_lost[seq_along(terms)] | is_lost[-(1:2)]])
    total <- sum(terms) + exp(lowest - shift)
    is_converged <- abs(2 * sum(terms[c(TRUE, FALSE)]) - sum(terms)) <= 1e-6 * total + 2 * lost
    if (is_converged) break
  }
  point <- map_to_range(s, low, high)
  cbind(point$x, if (is_converged && lost <= 1e-6 * total) ifelse(values > -Inf, point$slope * steps, 0) else NaN)
}

# Nodes and weights for a sum: exact near the peak and the ends, and by the Euler-Maclaurin formula between.
build_sum_rule <- function(log_f, low, high) {
  list_terms <- function(first, last) if (first <= last) cbind(first:last, 1) else cbind(0, 0)
  if (high - low < 1500) return(list_terms(low, high))
  peak <- locate_peak(function(s) {
    x <- round(map_to_range(s, low, high)$x)
    values <- log_f(x)
    ifelse(is.finite(values) & abs(x) < 1e15, values, -Inf)
  })
  centre <- round(map_to_range(peak$s, low, high)$x)
  first <- max(centre - 512, low)
  last <- min(centre + 512, high)
  fill_gap <- function(a, b) {
    if (a > b) return(NULL)
    corrections <- cbind(c(a - 1, a, b, b + 1), c(-1, 1, 1, -1) / 24)
    rbind(build_integral_rule(log_f, a - 0.5, b + 0.5, peak$top), corrections[is.finite(corrections[, 1]), ])
  }
  rbind(
    list_terms(first, last), fill_gap(low + 128, first - 1), fill_gap(last + 1, high - 128),
    if (is.finite(low)) list_terms(low, min(low + 127, first - 1)),
    if (is.finite(high)) list_terms(max(high - 127, last + 1), high)
  )
}

# The log mass of exp(l), or a derivative of it, for functions list(l), list(l, l_a) or list(l, l_ab, l_a, l_b).
log_mass_of <- function(functions, is_discrete, low, high, arguments) {
  rows <- do.call(cbind, c(list(low, high), arguments))
  apply(rows, 1, function(row) {
    if (anyNA(row)) return(NaN)
    evaluate <- function(f, x) rep_len(f(x, row[-(1:2)]), length(x))
    log_f <- function(x) evaluate(functions[[1]], x)
    rule <- (if (is_discrete) build_sum_rule else build_integral_rule)(log_f, row[1], row[2])
    values <- ifelse(rule[, 2] == 0, -Inf, log_f(rule[, 1]) + log(abs(rule[, 2])))
    if (anyNA(values)) return(NaN)
    shift <- max(values, -1e300)
    terms <- sign(rule[, 2]) * exp(values - shift)
    if (length(functions) == 1) return(shift + log(sum(terms)))
    is_kept <- abs(terms) >= 1e-100
    weights <- terms[is_kept] / sum(terms)
    values <- lapply(functions[-1], evaluate, rule[is_kept, 1])
    centred <- lapply(values[-1], function(value) value - sum(weights * value))
    sum(weights * values[[1]]) + if (length(centred)) sum(weights * centred[[1]] * centred[[2]]) else 0
  })
}"""

C = """\
typedef double (*kernel_of)(double, const double *);

// A sum or integral under way. sums holds the mass over exp(shift), and its products with four functions.
struct mass_of {
    const kernel_of *functions;
    const double *arguments;
    double shift, centres[2], sums[5];
};

// x in (low, high) and dx/ds, for s on the real line.
static double map_to_range(double s, double low, double high, double *slope) {
    if (isfinite(high - low)) {
        double share = 1 / (1 + exp(fabs(s))), distance = (high - low) * share;
        *slope = distance * (1 - share);
        return s < 0 ? low + distance : high - distance;
    }
    *slope = isfinite(low) ? exp(s) : isfinite(high) ? exp(-s) : cosh(s);
    return isfinite(low) ? low + *slope : isfinite(high) ? high - *slope : sinh(s);
}

// The log of the integrand in s, or of the nearest term of the sum.
static double evaluate_mapped(const struct mass_of *mass, double s, double low, double high, int is_discrete) {
    double slope, x = map_to_range(s, low, high, &slope);
    if (is_discrete ? !(fabs(x) < 1e15) : !(x > low && x < high)) return -INFINITY;
    double value = mass->functions[0](is_discrete ? round(x) : x, mass->arguments) + (is_discrete ? 0 : log(slope));
    return isfinite(value) ? value : -INFINITY;
}

// The argmax in s, and a distance over which the function falls by under 2.
static double locate_peak(const struct mass_of *mass, double low, double high, int is_discrete, double *width) {
    double s[53], values[53], peak = 0;
    for (int j = 0; j < 53; j++) s[j] = sinh((j - 26) / 4.0);
    for (int iteration = 0, count = 53; iteration < 40; iteration++, count = 9) {
        int best = 0;
        for (int j = 0; j < count; j++) {
            values[j] = evaluate_mapped(mass, s[j], low, high, is_discrete);
            if (values[j] > values[best]) best = j;
        }
        best = best < 1 ? 1 : best > count - 2 ? count - 2 : best;
        peak = s[best], *width = (s[best + 1] - s[best - 1]) / 2;
        if (!(values[best] - fmin(values[best - 1], values[best + 1]) > 2)) break;
        double radius = fmax(s[best + 1] - peak, peak - s[best - 1]);
        for (int j = 0; j < 9; j++) s[j] = peak + radius * (j - 4) / 4;
    }
    return peak;
}

// Adds one node. The sums are rescaled, and centred again, whenever a node is far larger than all before it.
static void add_node(struct mass_of *mass, double x, double weight) {
    const kernel_of *f = mass->functions;
    double value = f[0](x, mass->arguments) + log(fabs(weight)), *sums = mass->sums;
    if (value < mass->shift - 230) return;
    double a = f[2] ? f[2](x, mass->arguments) : 0, b = f[2] ? f[3](x, mass->arguments) : 0;
    if (value > mass->shift + 1) {
        double da = a - mass->centres[0], db = b - mass->centres[1], scale = exp(mass->shift - value);
        sums[4] += da * db * sums[0] - da * sums[3] - db * sums[2];
        sums[2] -= da * sums[0], sums[3] -= db * sums[0];
        for (int j = 0; j < 5; j++) sums[j] *= scale;
        mass->shift = value, mass->centres[0] = a, mass->centres[1] = b;
    }
    double term = copysign(exp(value - mass->shift), weight);
    a -= mass->centres[0], b -= mass->centres[1];
    sums[0] += term, sums[1] += f[1] ? term * f[1](x, mass->arguments) : 0;
    sums[2] += term * a, sums[3] += term * b, sums[4] += term * a * b;
}

// Adds an integral by the trapezoid rule in t, where s = peak + width sinh(t), or NaN if that does not converge.
static void add_integral(struct mass_of *mass, double low, double high) {
    double width = 1, peak = locate_peak(mass, low, high, 0, &width), top = evaluate_mapped(mass, peak, low, high, 0);
    double extents[2] = {1.25, 1.25}, shift = fmax(top, mass->shift), slope;
    for (int side = 0; side < 2; side++) {
        for (double t = 0.5; t < 30; t += 0.75) {
            double s = peak + (2 * side - 1) * width * sinh(t);
            if (evaluate_mapped(mass, s, low, high, 0) + t > top - 36) extents[side] = t + 0.75;
        }
    }
    for (int count = 64; count <= 8192; count *= 2) {
        double step = (extents[0] + extents[1]) / count, halves[2] = {0, 0}, lost = 0, last = -1;
        for (int j = 0; j <= count + 1; j++) {
            double t = j * step - extents[0], value = evaluate_mapped(mass, peak + width * sinh(t), low, high, 0);
            double term = j > count || value == -INFINITY ? -1 : exp(value - shift) * width * cosh(t) * step;
            if ((term < 0) != (last < 0)) lost += fmax(term, last);
            halves[j % 2] += fmax(last = term, 0);
        }
        double total = halves[0] + halves[1] + mass->sums[0] * exp(mass->shift - shift);
        if (fabs(halves[0] - halves[1]) > 1e-6 * total + 2 * lost) continue;
        if (!(lost <= 1e-6 * total)) break;
        for (int j = 0; j <= count; j++) {
            double t = j * step - extents[0], s = peak + width * sinh(t), x = map_to_range(s, low, high, &slope);
            if (evaluate_mapped(mass, s, low, high, 0) > -INFINITY) add_node(mass, x, slope * width * cosh(t) * step);
        }
        return;
    }
    mass->sums[0] = NAN;
}

// Adds a sum: exact near the peak and the ends, and by the Euler-Maclaurin formula between.
static void add_sum(struct mass_of *mass, double low, double high) {
    double first = low, last = high, width, slope;
    if (high - low >= 1500) {
        double centre = round(map_to_range(locate_peak(mass, low, high, 1, &width), low, high, &slope));
        first = fmax(centre - 512, low), last = fmin(centre + 512, high);
    }
    for (double j = 0; j <= last - first; j++) add_node(mass, first + j, 1);
    for (int j = 0; j < 128; j++) {
        if (isfinite(low) && low + j < first) add_node(mass, low + j, 1);
        if (isfinite(high) && high - j > last) add_node(mass, high - j, 1);
    }
    for (int side = 0; side < 2; side++) {
        double a = side ? last + 1 : low + 128, b = side ? high - 128 : first - 1;
        if (!(a <= b)) continue;
        add_integral(mass, a - 0.5, b + 0.5);
        if (isfinite(a)) add_node(mass, a - 1, -1.0 / 24), add_node(mass, a, 1.0 / 24);
        if (isfinite(b)) add_node(mass, b + 1, -1.0 / 24), add_node(mass, b, 1.0 / 24);
    }
}

// The log mass of exp(l), or a derivative of it, for functions {l}, {l, l_a} or {l, l_ab, l_a, l_b}.
static double log_mass_of(const kernel_of *functions, int is_discrete, double low, double high,
                          const double *arguments) {
    struct mass_of mass = {functions, arguments, -1e300, {0, 0}, {0, 0, 0, 0, 0}};
    (is_discrete ? add_sum : add_integral)(&mass, low, high);
    const double *sums = mass.sums;
    if (!functions[1]) return mass.shift + log(sums[0]);
    return sums[0] == 0 ? 0 : (sums[1] + sums[4] - sums[2] * sums[3] / sums[0]) / sums[0];
}"""
