"""C99 and its standard library."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import sympy as sp

from hsym.model.model import Loop
from hsym.report.export import mode_search, quadrature
from hsym.report.export.code import Add, Assign, Field, Routine, Zeros
from hsym.report.export.language import ELEMENTARY, Language

_USAGE = """\
Link with -lm. parameters and latents are arrays of doubles, and data points to a `struct data`. The arrays that a
function gives are its last arguments: the caller provides them, and they are filled in row-major order."""

_CHOLESKY = """\
// The Cholesky factor of ridge * I - block. Returns the log determinant, or NaN if that is not positive definite.
static inline double cholesky(const double *block, long k, double ridge, double *factor) {
    double log_determinant = 0;
    for (long a = 0; a < k; a++) {
        for (long b = 0; b <= a; b++) {
            double rest = ridge * (a == b) - block[a * k + b];
            for (long c = 0; c < b; c++) rest -= factor[a * k + c] * factor[b * k + c];
            factor[a * k + b] = a > b ? rest / factor[b * k + b] : rest > 0 ? sqrt(rest) : NAN;
        }
        log_determinant += 2 * log(factor[a * k + a]);
    }
    return log_determinant;
}"""

_ADJUSTED = """\
// h - log det(D / 2 pi) / 2 at the mode of the latents, where D is minus their Hessian.
double adjusted_profile(const double *parameters, const struct data *data) {
    const long size = latent_count(data), groups = group_count(data), k = size / groups, p = PARAMETER_COUNT;
    double *latents = malloc((size + size * k + k * k + p * (p + size)) * sizeof(double));
    if (!latents) return NAN;
    double *blocks = latents + size, *factor = blocks + size * k, *unused = factor + k * k;
    latent_mode(parameters, data, latents);
    hessian(parameters, latents, data, unused, unused + p * p, blocks);
    double total = h(parameters, latents, data) + size * log(2 * PI) / 2;
    for (long g = 0; g < groups; g++) total -= cholesky(blocks + g * k * k, k, 0, factor) / 2;
    free(latents);
    return total;
}"""

_RESERVED = """
alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern false float
for goto if inline int long nullptr register restrict return short signed sizeof static static_assert struct switch
thread_local true typedef typeof typeof_unqual union unsigned void volatile while calloc free memset pow fabs ceil fmax
fmin lgamma tgamma erf erfc linux unix i386 errno math_errhandling PI
"""
_MACRO = re.compile(r"[A-Z][A-Z\d]+[A-Z\d]|[A-Z]+_\w*[^_]")
_ARGUMENTS = dict.fromkeys(("parameters", "latents", "arguments"), "const double *") | {"data": "const struct data *"}


class C(Language):
    comment, usage, newton, adjusted = "//", _USAGE, mode_search.C, _ADJUSTED
    reserved = frozenset(_RESERVED.split())
    log_mass = quadrature.C
    forms = {  # noqa: RUF012
        **{name: f"{name}({{}})" for name in (*ELEMENTARY, "erf", "erfc")},
        "Abs": "fabs({})", "ceiling": "ceil({})", "loggamma": "lgamma({})", "gamma": "tgamma({})",
        "Max": "fmax({}, {})", "Min": "fmin({}, {})", "Pow": "pow({}, {})", "if": "(double)({} ? {} : {})",
        "And": "({} && {})", "Or": "({} || {})", "Not": "!({})",
        "Pi": "PI", "Infinity": "INFINITY", "NaN": "NAN", "BooleanTrue": "1", "BooleanFalse": "0",
        "LogMass": "log_mass_of((kernel_of[4]){{{}}}, {}, {}, {}, (double[]){{{}}})",
        "Element": "{}[{}]", "RestrictToSupport": "{1} || ({2} && isnan({0})) ? -INFINITY : {0}",
        "AsReal": "(double){}",
    }  # fmt: skip

    def is_reserved(self, name: str) -> bool:
        """Any name in capitals may be a macro of some library's headers."""
        return super().is_reserved(name) or bool(_MACRO.fullmatch(name))

    def preamble(self, fields: Sequence[Field], parameter_count: int) -> str:
        members = self.indented([f"{_declared(field)};" for field in fields] or ["char nothing;"])
        lines = [f"#include <{header}.h>" for header in ("math", "stdlib", "string")]
        lines += ["", "#define PI 3.141592653589793", f"#define PARAMETER_COUNT {parameter_count}", ""]
        return "\n".join([*lines, "struct data {", *members, "};", "", _CHOLESKY])

    def routine(self, routine: Routine) -> Iterator[str]:
        arguments = [_ARGUMENTS.get(name, "double ") + name for name in routine.arguments]
        arguments += [f"double *{array.symbol}" for array in routine.outputs]
        kind = "void" if routine.outputs else "long" if routine.arguments == ("data",) else "double"
        body = list(self.lines(routine.prelude))
        for symbol, shape in routine.outputs:
            body.append(f"memset({symbol}, 0, ({self._print(sp.Mul(*shape))}) * sizeof(double));")
        body += self.lines(routine.body)
        body += (
            [f"const {kind} result_of = {self._print(routine.result)};"]
            if (own := [statement.array.symbol for statement in routine.prelude if isinstance(statement, Zeros)])
            and not routine.outputs
            else []
        )
        body += [f"free({symbol});" for symbol in own]
        body += [] if routine.outputs else [f"return {'result_of' if own else self._print(routine.result)};"]
        is_carried = "data" not in routine.arguments
        yield from (
            f"// {routine.about}",
            f"{'static ' * is_carried}{kind} {routine.name}({', '.join(arguments) or 'void'}) {{",
        )
        yield from (*self.indented(body), "}")

    def field(self, statement: Field) -> str:
        return f"{_declared(statement)} = data->{statement.symbol};"

    def zeros(self, statement: Zeros) -> str:
        symbol, (size,) = statement.array
        return f"long *{symbol} = calloc({self._print(size)}, sizeof(long));"

    def assign(self, statement: Assign) -> str:
        return f"{'double ' * (not statement.again)}{statement.symbol} = {self._print(statement.value)};"

    def add(self, statement: Add, rows: sp.Symbol | None) -> str:
        (symbol, shape), position = statement.target, sp.S.Zero
        for size, index in zip(shape, statement.place, strict=True):
            position = position * size + index
        return f"{symbol}{f'[{self._print(position)}]' * bool(shape)} += {self._print(statement.value)};"

    def one_by_one(self, loop: Loop, body: list[str]) -> list[str]:
        index, low, high = map(self._print, loop)
        return [f"for (long {index} = {low}; {index} <= {high}; {index}++) {{", *body, "}"]


def _declared(field: Field) -> str:
    kind = "long" if field.symbol.is_integer else "double"
    return f"const {kind} *{field.symbol}" if field.is_array else f"{kind} {field.symbol}"
