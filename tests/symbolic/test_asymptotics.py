import pytest
import sympy as sp

from hsym.errors import Unable
from hsym.language.reader import parse, read_expression
from hsym.model.model import Bounds
from hsym.symbolic.asymptotics import integrable, integrable_at, leading_term, limit
from hsym.symbolic.pieces import break_points, direction, zeros
from hsym.symbolic.signs import implies

MODEL = parse("parameter a > 0, b > 0, m\nlatent x ~ Normal(mean=0, sd=1)\nlatent u ~ Exponential(rate=1)")
GIVEN = MODEL.domain


def read(text):
    return read_expression(text, MODEL)


def variable(text):
    return read("u" if read(text).has(read("u")) else "x")


def at(cases, **values):
    point = {read(name): sp.Rational(value) for name, value in values.items()}
    (value,) = (value for condition, value in cases if condition.subs(point))
    return value if isinstance(value, int) else sp.Tuple(value).subs(point)[0]


def same(found, expected):
    return found == expected or abs(sp.N(found - expected)) < 1e-12


@pytest.mark.parametrize(
    ("text", "point", "side", "expected"),
    [
        ("(1 + 1/u)^u", "oo", 1, "exp(1)"),
        ("(sin(u) - u + u^3/6)/u^5", "0", 1, "1/120"),
        ("(tan(x) - sinh(x))/x^3", "0", -1, "1/6"),
        ("exp(u + exp(-u)) - exp(u)", "oo", 1, "1"),
        ("exp(exp(u + exp(-u)))/exp(exp(u))", "oo", 1, "exp(1)"),
        ("log(log(u + exp(u)))/log(u)", "oo", 1, "1"),
        ("u*(sqrt(u^2 + 1) - u)", "oo", 1, "1/2"),
        ("u^u", "0", 1, "1"),
        ("abs(x)/x", "0", -1, "-1"),
        ("if(x > 0, exp(-x), 0)", "0", 1, "1"),
        ("u*exp(u^2)*erfc(u)", "oo", 1, "1/sqrt(pi)"),
        ("u^2*(u*exp(u^2/2)*Phi(-u)*sqrt(2*pi) - 1)", "oo", 1, "-1"),
        ("probit(u)^2 + 2*log(u) + log(-log(u))", "0", 1, "-log(4*pi)"),
        ("probit(u)", "1", -1, "oo"),
        ("Phi(probit(u) + 1/probit(u))/u", "0", 1, "exp(-1)"),
        ("gamma(u + 1/2)/(gamma(u)*sqrt(u))", "oo", 1, "1"),
        ("u*(loggamma(u + 1) - (u + 1/2)*log(u) + u - log(2*pi)/2)", "oo", 1, "1/12"),
        ("gamma(u) - 1/u", "0", 1, "-euler_gamma"),
        ("u*(digamma(u) - log(u))", "oo", 1, "-1/2"),
        ("digamma(u) + 1/u", "0", 1, "-euler_gamma"),
        ("u^2*(polygamma(1, u) - 1/u)", "oo", 1, "1/2"),
        ("besselk(0, u) + log(u)", "0", 1, "log(2) - euler_gamma"),
        ("(u*besselk(1, u) - 1)/(u^2*log(u))", "0", 1, "1/2"),
        ("(u^2*besselk(2, u) - 2)/u^2", "0", 1, "-1/2"),
        ("(sqrt(u)*besselk(1/2, u) - sqrt(pi/2))/u", "0", 1, "-sqrt(pi/2)"),
        ("u*(besseli(1, u)/besseli(0, u) - 1)", "oo", 1, "-1/2"),
        ("u*besseli(2, u)*besselk(2, u)", "oo", 1, "1/2"),
        ("besseli(1, x)/x", "0", -1, "1/2"),
        ("lambertw(u) - log(u) + log(log(u))", "oo", 1, "0"),
        ("(lambertw(u) - u)/u^2", "0", 1, "-1"),
        ("lambertw(-u, -1)/log(u)", "0", 1, "1"),
        ("acos(u)/sqrt(1 - u)", "1", -1, "sqrt(2)"),
        ("x*(atan(x) + pi/2)", "-oo", 1, "-1"),
        ("asinh(x) + log(-x)", "-oo", 1, "-log(2)"),
        ("acosh(u)/sqrt(u - 1)", "1", 1, "sqrt(2)"),
        ("atanh(u) + log(1 - u)/2", "1", -1, "log(2)/2"),
        ("exp(-x)*softplus(x)", "-oo", 1, "1"),
        ("u*sin(1/u)", "0", 1, "0"),
        ("u*(2 + cos(u))", "oo", 1, "oo"),
    ],
)
def test_limit(text, point, side, expected):
    assert same(at(limit(read(text), variable(text), read(point), side, GIVEN)), read(expected))


@pytest.mark.parametrize("text", ["sin(u)", "u*cos(u^2)"])
def test_an_oscillation_has_no_limit(text):
    assert at(limit(read(text), read("u"), sp.oo)) is sp.nan


@pytest.mark.parametrize(
    ("text", "point", "values", "expected"),
    [
        *(
            ("((a - 1)/u - 1)*u^(a - 1)*exp(-u)/gamma(a)", "0", {"a": a}, value)
            for a, value in [("1/2", "-oo"), ("1", "-1"), ("3/2", "oo"), ("2", "1"), ("3", "0")]
        ),
        *(
            ("(a*exp(-a*u) + b*exp(-b*u))*exp(b*u)", "oo", {"a": a, "b": 2}, value)
            for a, value in [(3, "2"), (2, "4"), (1, "oo")]
        ),
        ("u^a*besselk(a, u)", "0", {"a": "7/3"}, "2^(4/3)*gamma(7/3)"),
        ("u*(1 + u^2/a)^(-(a + 1)/2)", "oo", {"a": "1/9"}, "0"),
        ("(sqrt(1 + u^a) - 1)/u^a", "0", {"a": 5}, "1/2"),
        *(("exp(-u^m)", "0", {"m": m}, value) for m, value in [(-1, "0"), (0, "exp(-1)"), (1, "1")]),
    ],
)
def test_limit_by_cases(text, point, values, expected):
    assert same(at(limit(read(text), read("u"), read(point), 1, GIVEN), **values), read(expected))


@pytest.mark.parametrize(
    ("text", "point", "side", "expected"),
    [
        ("erfc(1/u)", "0", 1, "u*exp(-1/u^2)/sqrt(pi)"),
        ("(1 - u^2)^a", "1", -1, "2^a*(1 - u)^a"),
        ("u^a/(1 - log(u))", "0", 1, "-u^a/log(u)"),
        ("(2 + sin(3*u))/(1 + u^2)", "oo", 1, "(2 + sin(3*u))/u^2"),
    ],
)
def test_leading_term(text, point, side, expected):
    ((_, found),) = leading_term(read(text), read("u"), read(point), side, GIVEN)
    assert found == read(expected)


@pytest.mark.parametrize(
    ("text", "bounds", "expected"),
    [
        ("u^m*exp(-u)", "0, oo", "m > -1"),
        ("u^(a - 1)/(1 + u)^b", "0, oo", "b > a"),
        ("exp(m*u)/(1 + u)^a", "0, oo", "m < 0 or (m == 0 and a > 1)"),
        ("1/(u^a*log(u)^b)", "2, oo", "a > 1 or (a == 1 and b > 1)"),
        ("1/(u*log(u)*log(log(u))^a)", "3, oo", "a > 1"),
        ("1/(x - m)^2", "0, 1", "m < 0 or m > 1"),
        ("abs(x - 1)^m*exp(-x^2)", "-oo, oo", "m > -1"),
        ("x/(1 + x^2)", "-oo, oo", "false"),
        ("sin(u)/u^a", "0, oo", "a > 1 and a < 2"),
        ("(a - 1)/u", "0, 1", "a == 1"),
        ("exp(u^a - u^b)", "1, oo", "b > a"),
    ],
)
def test_integrable(text, bounds, expected):
    found = integrable(read(text), variable(text), Bounds(*map(read, bounds.split(","))), GIVEN)
    assert implies(GIVEN, sp.Or(sp.And(found, read(expected)), sp.And(~found, ~read(expected))))


def test_integrable_against_a_weight():
    u, a = read("u"), read("a")
    assert integrable(1 / u, u, Bounds(sp.S.Zero, sp.oo), GIVEN, sp.S.Half, read("(a - 1)*log(u) - u")) == (
        a > sp.S.Half
    )
    assert integrable_at(u**-a, u, sp.S.Zero, 1, GIVEN) == (a < 1)


@pytest.mark.parametrize(
    ("find", "text", "bounds", "values", "expected"),
    [
        (break_points, "abs(abs(x) - a)", "-oo, oo", {"a": 2}, "-2, 0, 2"),
        (break_points, "max(x, m)", "0, 1", {"m": "1/2"}, "1/2"),
        (break_points, "max(x, m)", "0, 1", {"m": 2}, ""),
        (break_points, "log(x^2 - 2*x + 1) + 1/(2 + sin(x))", "-oo, oo", {}, "1"),
        (break_points, "tan(x)", "0, 5", {}, "pi/2, 3*pi/2"),
        (zeros, "x^2 - x - 1", "-oo, oo", {}, "(1 - sqrt(5))/2, (1 + sqrt(5))/2"),
        (zeros, "exp(x) - 1 - x", "-oo, oo", {}, "0"),
        (zeros, "u^a - 2", "0, oo", {"a": 3}, "2^(1/3)"),
        (zeros, "u^2 + u - atan(u)", "0, oo", {}, ""),
    ],
)
def test_points(find, text, bounds, values, expected):
    found = at(find(read(text), variable(text), Bounds(*map(read, bounds.split(","))), GIVEN), **values)
    wanted = [read(point) for point in expected.split(", ") if point]
    assert all(same(*pair) for pair in zip(found, wanted, strict=True))


def test_a_zero_without_a_closed_form_is_not_missed():
    with pytest.raises(Unable):
        zeros(read("u - exp(-u)"), read("u"), Bounds(sp.S.Zero, sp.oo))


@pytest.mark.parametrize(
    ("text", "bounds", "expected"),
    [
        ("x^3", "-oo, oo", 1),
        ("x^2", "-oo, oo", 0),
        ("1/x", "-oo, oo", 0),
        ("sign(x)*abs(x)^a", "-oo, oo", 1),
        ("log(-log(u))", "0, 1", -1),
        ("tan(x)", "-pi/2, pi/2", 1),
        ("u + sin(u)/2", "0, oo", 1),
    ],
)
def test_direction(text, bounds, expected):
    assert at(direction(read(text), variable(text), Bounds(*map(read, bounds.split(","))), GIVEN)) == expected
