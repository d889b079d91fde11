"""Base R."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from hsym.model.model import Loop
from hsym.report.export import mode_search, quadrature
from hsym.report.export.code import Add, Assign, Element, Field, Routine, Zeros
from hsym.report.export.language import ELEMENTARY, Language

_USAGE = """\
parameters and latents are numeric vectors, and data is a list. An array in it may be a flat vector, or a matrix or
array with one dimension for each index. score and hessian return named lists."""

_PREAMBLE = """\
# The elements of an array, with the last index running fastest.
flat <- function(x) {
  if (is.null(x)) stop(deparse(substitute(x)), " is missing")
  as.numeric(if (is.array(x)) aperm(x) else x)
}

# ifelse, for a test that may be shorter than the values.
pick <- function(test, yes, no) ifelse(rep_len(test, max(length(test), length(yes), length(no))), yes, no)

# An inner index that runs from low to high for each of n outer rows, and the outer row of each of its values.
nest <- function(low, high, n) {
  counts <- pmax(rep_len(high - low + 1, n), 0)
  outer <- rep(seq_len(n), counts)
  list(outer = outer, inner = sequence(counts) - 1 + rep_len(low, n)[outer])
}

# The array, with one term for each row added at its place.
add <- function(array, place, terms, rows) {
  position <- 0
  for (axis in rev(seq_along(place))) position <- position * c(dim(array), 0)[axis] + place[[axis]] - 1
  position <- rep_len(position + 1, length(rows))
  array[unique(position)] <- array[unique(position)] + rowsum(rep_len(terms, length(rows)), position, reorder = FALSE)
  array
}"""

_ADJUSTED = """\
# h - log det(D / 2 pi) / 2 at the mode of the latents, where D is minus their Hessian.
adjusted_profile <- function(parameters, data) {
  latents <- latent_mode(parameters, data)
  if (anyNA(latents)) return(NaN)
  information <- -hessian(parameters, latents, data)$latent_blocks / (2 * pi)
  log_determinants <- apply(information, 1, function(block) determinant(as.matrix(block))$modulus)
  h(parameters, latents, data) - sum(log_determinants) / 2
}"""

_KEYWORDS = "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA pi T F"


class R(Language):
    comment, indent, usage, newton, adjusted = "#", "  ", _USAGE, mode_search.R, _ADJUSTED
    reserved = frozenset([*_KEYWORDS.split(), *(f"NA_{kind}_" for kind in ("integer", "real", "complex", "character"))])
    log_mass = quadrature.R
    forms = {  # noqa: RUF012
        **{name: f"{name}({{}})" for name in (*ELEMENTARY, "sign", "ceiling", "gamma")},
        "Abs": "abs({})", "loggamma": "lgamma({})", "polygamma": "psigamma({1}, {0})", "beta": "beta({}, {})",
        "expit": "plogis({})", "logit": "qlogis({})", "Phi": "pnorm({})", "probit": "qnorm({})",
        "log_phi": "pnorm({}, log.p = TRUE)", "erf": "(2*pnorm(sqrt(2)*({})) - 1)", "erfc": "(2*pnorm(-sqrt(2)*({})))",
        "besseli": "besselI({1}, {0})", "besselk": "besselK({1}, {0})",
        "RestrictToSupport": "if (isTRUE({1} > 0) || isTRUE({2} > 0) && is.na({0})) -Inf else {0}",
        "LogMass": "log_mass_of(list({}), {}, {}, {}, list({}))",
        "Max": "pmax({}, {})", "Min": "pmin({}, {})", "Pow": "{}^{}", "if": "pick({}, {}, {})",
        "And": "({} & {})", "Or": "({} | {})", "Not": "(!({}))",
        "Pi": "pi", "Infinity": "Inf", "NaN": "NaN", "BooleanTrue": "TRUE", "BooleanFalse": "FALSE", "AsReal": "{}",
    }  # fmt: skip

    def _print_Element(self, expr: Element) -> str:
        return f"{expr.args[0]}[{self._print(expr.args[1] + 1)}]"

    def preamble(self, fields: Sequence[Field], parameter_count: int) -> str:
        return _PREAMBLE

    def routine(self, routine: Routine) -> Iterator[str]:
        names = [str(array.symbol) for array in routine.outputs]
        named = ", ".join(f"{name} = {name}" for name in names)
        result = f"list({named})" if len(names) > 1 else names[0] if names else self._print(routine.result)
        body = [f"{name} <- as.numeric({name})" for name in routine.arguments if name in ("parameters", "latents")]
        body += self.lines([*routine.prelude, *map(Zeros, routine.outputs), *routine.body])
        yield f"# {routine.about}"
        # Both branches of a choice are evaluated, and R warns of a NaN in the one that is not taken.
        yield (f"{routine.name} <- function({', '.join(routine.arguments)}) suppressWarnings({{")
        yield from (*self.indented([*body, result]), "})")

    def field(self, statement: Field) -> str:
        key = "".join(letter if letter.isascii() else f"\\U{{{ord(letter):x}}}" for letter in statement.key)
        return f'{statement.symbol} <- flat(data[["{key}"]])'

    def zeros(self, statement: Zeros) -> str:
        symbol, shape = statement.array
        sizes = self.stringify(shape, ", ")
        return f"{symbol} <- numeric({sizes})" if len(shape) == 1 else f"{symbol} <- array(0, c({sizes}))"

    def assign(self, statement: Assign) -> str:
        return f"{statement.symbol} <- {self._print(statement.value)}"

    def add(self, statement: Add, rows: sp.Symbol | None) -> str:
        target, value = str(statement.target.symbol), self._print(statement.value)
        place = self.stringify([index + 1 for index in statement.place], ", ")
        if rows is not None and any(index.free_symbols for index in statement.place):
            return f"{target} <- add({target}, list({place}), {value}, {rows})"
        target += f"[{place}]" * bool(place)
        return f"{target} <- {target} + " + (f"({value})" if rows is None else f"sum(rep_len({value}, length({rows})))")

    def _range(self, loop: Loop) -> str:
        if loop.low == 1:
            return f"seq_len({self._print(loop.high)})"
        return f"seq({self._print(loop.low)}, length.out = max({self._print(loop.size)}, 0))"

    def one_by_one(self, loop: Loop, body: list[str]) -> list[str]:
        return [f"for ({loop.symbol} in {self._range(loop)}) {{", *body, "}"]

    def at_once(self, loops: Sequence[Loop]) -> list[str]:
        lines = [f"{loops[0].symbol} <- {self._range(loops[0])}"]
        for depth, (index, *ends) in list(enumerate(loops))[1:]:
            lines.append(f"rows <- nest({self.stringify(ends, ', ')}, length({loops[0].symbol}))")
            lines += [f"{outer.symbol} <- {outer.symbol}[rows$outer]" for outer in loops[:depth]]
            lines.append(f"{index} <- rows$inner")
        return lines
